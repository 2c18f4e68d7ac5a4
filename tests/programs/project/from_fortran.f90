program from_fortran
  use mpi_f08
  implicit none
  integer :: ranks
  call MPI_Init()
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  print '(i0, " ranks")', ranks
  call MPI_Finalize()
end program
