! ranks: 2. Array sections in an mpi_f08 that passes descriptors.
program strided
  use mpi_f08
  implicit none
  type :: particle
    real(8) :: mass
    integer :: kind
  end type
  type(particle), target :: particles(4)
  real(8), pointer :: masses(:)
  integer, asynchronous :: grid(3, 4)
  integer :: rank, other, i, gathered(2, 4)
  integer(MPI_ADDRESS_KIND) :: position
  character(8) :: packed
  type(MPI_Request) :: pending(2)

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  other = 1 - rank
  grid = reshape([(100 * rank + i, i=1, 12)], [3, 4])
  call MPI_Irecv(grid(3, :), 4, MPI_INTEGER, other, 0, MPI_COMM_WORLD, pending(1))
  call MPI_Isend(grid(1, 4:1:-1), 4, MPI_INTEGER, other, 0, MPI_COMM_WORLD, pending(2))
  call MPI_Waitall(2, pending, MPI_STATUSES_IGNORE)
  if (any(grid(3, :) /= 100 * other + [10, 7, 4, 1]) .or. any(grid(2, :) /= 100 * rank + [2, 5, 8, 11])) error stop 'rows'

  ! The count means nothing here.
  call MPI_Recv(grid(3, :), 99, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)

  gathered = 0
  call MPI_Allgather(grid(2:2, 1:2), 2, MPI_INTEGER, gathered(2, :), 2, MPI_INTEGER, MPI_COMM_WORLD)
  if (any(gathered(2, :) /= [2, 5, 102, 105]) .or. any(gathered(1, :) /= 0)) error stop 'blocks'

  particles = particle(rank + 1, 7)
  masses => particles%mass
  call MPI_Allreduce(MPI_IN_PLACE, masses, 4, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD)
  if (any(particles%mass /= 3) .or. any(particles%kind /= 7)) error stop 'components'

  position = 0
  gathered(1, 1:2) = [1094861636, 1162233672]
  call MPI_Pack_external('external32', gathered(1, 1:2), 2, MPI_INTEGER, packed, 8_8, position)
  if (packed /= 'ABCDEFGH') error stop 'packed'
  call MPI_Finalize()
end program
