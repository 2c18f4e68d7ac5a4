# HPC Challenge on a grid of 1 by 2. The seeds of its other checks vary from run to run.
sed 's/^2 *Ps/1 Ps/' "$ROOT/usr/share/doc/hpcc/examples/_hpccinf.txt" >hpccinf.txt
"$MPIRUN" -n 2 hpcc
grep -x Success=1 hpccoutf.txt
grep '^\(CommWorldProcs\|HPL_[RAXB]norm.\|PTRANS_residual\|MPIRandomAccess_\(LCG_\)\?Errors\)=' hpccoutf.txt
