project('sizes', 'c', 'cpp', 'fortran')
executable('from_c', 'from_c.c', dependencies: dependency('mpi', language: 'c'))
executable('from_cxx', '../abi/hello.cpp', dependencies: dependency('mpi', language: 'cpp'))
executable('from_fortran', 'from_fortran.f90', dependencies: dependency('mpi', language: 'fortran'))
