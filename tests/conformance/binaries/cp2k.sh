# Two steps of a water molecule's dynamics. CP2K calls mpi_f08, and its libraries mpif.h and C.
export CP2K_DATA_DIR=$ROOT/share/cp2k/data
cat >water.inp <<'END'
&GLOBAL
  RUN_TYPE MD
&END
&MOTION
  &MD
    STEPS 2
  &END
&END
&FORCE_EVAL
  &DFT
    BASIS_SET_FILE_NAME BASIS_MOLOPT
    POTENTIAL_FILE_NAME GTH_POTENTIALS
    &MGRID
      CUTOFF 150
    &END
    &XC
      &XC_FUNCTIONAL PADE
      &END
    &END
  &END
  &SUBSYS
    &CELL
      ABC 5 5 5
    &END
    &COORD
      O 0 0 -0.066
      H 0 -0.757 0.521
      H 0 0.757 0.521
    &END
    &KIND O
      BASIS_SET DZVP-MOLOPT-SR-GTH
      POTENTIAL GTH-PADE-q6
    &END
    &KIND H
      BASIS_SET DZVP-MOLOPT-SR-GTH
      POTENTIAL GTH-PADE-q1
    &END
  &END
&END
END
# These builds need glibc 2.38, so conda-forge's own loader starts them.
glibc=$(echo "$ROOT"/*-conda-linux-gnu/sysroot/lib64)
"$MPIRUN" -n 2 "$glibc"/ld-linux-*.so.? --library-path "$glibc" "$ROOT/bin/cp2k.psmp" -i water.inp >log
grep 'message passing processes *2$' log
grep 'ENERGY| Total' log
