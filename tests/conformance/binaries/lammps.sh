# A Lennard-Jones liquid of 4,000 atoms.
cat >melt.in <<'END'
lattice fcc 0.8442
region box block 0 10 0 10 0 10
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 3.0 4242 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0
fix 1 all nve
thermo 50
thermo_modify format float %.12g
run 250
END
"$MPIRUN" -n 2 lmp -in melt.in >log
grep 'by . MPI processor grid' log
sed -n '/Step/,/Loop time/p' log | grep -v Loop
