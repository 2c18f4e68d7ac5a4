! A message that is never received, sent from a module. With an argument, it crashes instead.
module grid
  use mpi_f08
contains
  subroutine post()
    integer, pointer :: nowhere => null()
    if (command_argument_count() > 0) nowhere = 1
    call MPI_Send(7, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD)
  end subroutine
end module

program names
  use grid
  call MPI_Init()
  call post()
  call MPI_Finalize()
end program
