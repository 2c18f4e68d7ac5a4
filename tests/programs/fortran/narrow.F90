! ranks: 2. It gives MPI integers of 4 bytes, whatever the default is.
program narrow
#ifdef MODULE
  use mpi
  implicit none
#else
  implicit none
  include 'mpif.h'
#endif
  integer(4) :: e, rank, ranks, total
  call MPI_Init(e)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, e)
  call MPI_Allreduce(rank, total, 1_4, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, e)
  print '(3(i0, 1x))', ranks, total, kind(1)
  call MPI_Finalize(e)
end program
