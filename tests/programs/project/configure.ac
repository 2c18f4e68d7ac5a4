AC_INIT([sizes], [1])
AX_PROG_CC_MPI([true], [], [AC_MSG_ERROR([no MPI for C])])
AX_PROG_CXX_MPI([true], [], [AC_MSG_ERROR([no MPI for C++])])
AX_PROG_FC_MPI([true], [], [AC_MSG_ERROR([no MPI for Fortran])])
AC_CONFIG_FILES([compile])
AC_OUTPUT
