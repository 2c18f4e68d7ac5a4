! Takes two columns from a section of one, as some old programs do.
program overrun
  use mpi_f08
  implicit none
  integer :: a(4, 2)
  integer :: b(4, 2) = reshape([1, 2, 3, 4, 5, 6, 7, 8], [4, 2])
  call MPI_Init()
  call MPI_Sendrecv(b(:, 1), 8, MPI_INTEGER, 0, 0, a(:, 1), 8, MPI_INTEGER, 0, 0, MPI_COMM_SELF, &
                    MPI_STATUS_IGNORE)
  print '(i0)', sum(a)
  call MPI_Finalize()
end program
