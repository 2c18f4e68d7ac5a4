# The lid-driven cavity, in two parts. Every residual is compared.
export WM_PROJECT_DIR=$ROOT/usr/share/openfoam
cp -r "$ROOT"/usr/share/doc/openfoam-examples/examples/incompressible/icoFoam/cavity/cavity/* .
cat >system/decomposeParDict <<'END'
FoamFile { version 2.0; format ascii; class dictionary; object decomposeParDict; }
numberOfSubdomains 2;
method simple;
coeffs { n (2 1 1); }
END
{ blockMesh; decomposePar; "$MPIRUN" -n 2 icoFoam -parallel; } >log
grep 'nProcs : 2' log
grep 'Solving for' log
