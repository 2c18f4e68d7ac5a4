# The ground state of silicon, with its plane waves divided between the ranks.
cat >silicon.in <<END
&control pseudo_dir = '$ROOT/usr/share/espresso/pseudo', tstress = .true. /
&system ibrav = 2, celldm(1) = 10.2, nat = 2, ntyp = 1, ecutwfc = 20 /
&electrons conv_thr = 1e-10 /
ATOMIC_SPECIES
Si 28.086 Si.pz-vbc.UPF
ATOMIC_POSITIONS alat
Si 0 0 0
Si 0.25 0.25 0.25
K_POINTS automatic
4 4 4 1 1 1
END
"$MPIRUN" -n 2 pw.x -in silicon.in >log
grep 'running on *2 processors' log
grep 'total energy *=\|total *stress' log
