# A box of water, with particle-mesh Ewald and domain decomposition.
export GMXLIB=$ROOT/usr/share/gromacs/top
printf '#include "oplsaa.ff/forcefield.itp"\n#include "oplsaa.ff/spce.itp"\n[ system ]\nwater\n[ molecules ]\nSOL 1728\n' >topol.top
printf '%s\n' nsteps=100 dt=0.002 coulombtype=pme nstcalcenergy=25 nstenergy=25 gen-vel=yes gen-seed=7 ld-seed=7 >md.mdp
{
    gmx_d genconf -f "$GMXLIB/spc216.gro" -nbox 2 2 2 -o water.gro
    gmx_d grompp -f md.mdp -c water.gro -p topol.top -o water.tpr
    "$MPIRUN" -n 2 gmx_mpi_d mdrun -deffnm water -reprod -notunepme -dlb no
    echo Potential Total-Energy Pressure | gmx_d energy -f water.edr -o energy.xvg
} >log 2>&1
grep 'Using 2 MPI' water.log
grep -v '^[#@]' energy.xvg
