! Sends and receives on one row at once, and never waits. Given an argument, it is the corrected twin.
program exchange
  use mpi
  implicit none
  double precision, save :: e(4, 100) = 0
  integer :: rank, send, receive, error

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  if (command_argument_count() == 0) then
    call MPI_Isend(e(1, :), 100, MPI_DOUBLE_PRECISION, 1 - rank, 0, MPI_COMM_WORLD, send, error)
    call MPI_Irecv(e(1, :), 100, MPI_DOUBLE_PRECISION, 1 - rank, 0, MPI_COMM_WORLD, receive, error)
  else
    call MPI_Isend(e(1, :), 100, MPI_DOUBLE_PRECISION, 1 - rank, 0, MPI_COMM_WORLD, send, error)
    call MPI_Irecv(e(2, :), 100, MPI_DOUBLE_PRECISION, 1 - rank, 0, MPI_COMM_WORLD, receive, error)
    call MPI_Wait(send, MPI_STATUS_IGNORE, error)
    call MPI_Wait(receive, MPI_STATUS_IGNORE, error)
  end if
  call MPI_Finalize(error)
end program
