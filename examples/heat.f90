! Heat spreading through a square plate whose top edge is held at 100 degrees and the others at 0.
!
! Each rank owns a band of rows, and swaps its outer rows with its neighbours before every Jacobi
! step. A row is not contiguous in Fortran, and goes to the nonblocking calls as it is. The printed
! result is the same as that of heat.c, on any number of ranks.
!
! Usage: heat [SIDE [STEPS]]
program heat
  use, intrinsic :: iso_fortran_env, only: error_unit, int64, real64
  use mpi_f08
  implicit none

  ! Temperatures are summed as whole millionths, because a floating-point sum depends on its order.
  real(real64), parameter :: UNITS_PER_DEGREE = 1e6_real64

  ! A band has `rows` rows of its own, and a halo row above and below them.
  real(real64), allocatable, asynchronous :: now(:, :), next(:, :), spare(:, :)
  real(real64) :: change, largest_change
  integer(int64) :: total
  integer :: rank, ranks, side, steps, rows, above, below, step, status

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  side = argument(1, default=256, most=100000)
  steps = argument(2, default=1000, most=1000000000)
  if (ranks > side) call fail('there are more ranks than rows')

  rows = side / ranks + merge(1, 0, rank < mod(side, ranks))
  above = merge(rank - 1, MPI_PROC_NULL, rank > 0)
  below = merge(rank + 1, MPI_PROC_NULL, rank < ranks - 1)
  allocate (now(0:rows + 1, 0:side + 1), next(0:rows + 1, 0:side + 1), source=0.0_real64, stat=status)
  if (status /= 0) call fail('out of memory')
  if (rank == 0) now(0, :) = 100
  if (rank == 0) next(0, :) = 100

  do step = 1, steps
    call swap_halos()
    call relax()
    call move_alloc(now, spare)
    call move_alloc(next, now)
    call move_alloc(spare, next)
  end do

  call MPI_Reduce(sum(int(now(1:rows, :) * UNITS_PER_DEGREE, int64)), total, 1, MPI_INTEGER8, MPI_SUM, 0, MPI_COMM_WORLD)
  call MPI_Reduce(change, largest_change, 1, MPI_REAL8, MPI_MAX, 0, MPI_COMM_WORLD)
  if (rank == 0) print '(i0, " x ", i0, " plate after ", i0, " steps: mean temperature ", a, ", last change ", a)', &
    side, side, steps, decimal(total / UNITS_PER_DEGREE / side / side, '(f20.6)'), decimal(largest_change, '(f20.9)')
  call MPI_Finalize()

contains
  subroutine swap_halos()
    type(MPI_Request) :: requests(4)
    call MPI_Irecv(now(0, 1:side), side, MPI_REAL8, above, 0, MPI_COMM_WORLD, requests(1))
    call MPI_Irecv(now(rows + 1, 1:side), side, MPI_REAL8, below, 0, MPI_COMM_WORLD, requests(2))
    call MPI_Isend(now(1, 1:side), side, MPI_REAL8, above, 0, MPI_COMM_WORLD, requests(3))
    call MPI_Isend(now(rows, 1:side), side, MPI_REAL8, below, 0, MPI_COMM_WORLD, requests(4))
    call MPI_Waitall(4, requests, MPI_STATUSES_IGNORE)
  end subroutine

  ! Takes one step, and notes the largest change. The brackets fix the order of the additions.
  subroutine relax()
    integer :: i, j
    change = 0
    do j = 1, side
      do i = 1, rows
        next(i, j) = (((now(i, j - 1) + now(i, j + 1)) + now(i - 1, j)) + now(i + 1, j)) / 4
        change = max(change, abs(next(i, j) - now(i, j)))
      end do
    end do
  end subroutine

  integer function argument(position, default, most)
    integer, intent(in) :: position, default, most
    character(32) :: text
    integer :: status
    argument = default
    if (command_argument_count() < position) return
    call get_command_argument(position, text)
    read (text, '(i32)', iostat=status) argument
    if (status /= 0 .or. argument < 1 .or. argument > most) &
      call fail('usage: heat [SIDE (1 to 100000) [STEPS (1 to 1000000000)]]')
  end function

  function decimal(value, format)
    real(real64), intent(in) :: value
    character(*), intent(in) :: format
    character(:), allocatable :: decimal
    character(20) :: text
    write (text, format) value
    decimal = trim(adjustl(text))
  end function

  subroutine fail(message)
    character(*), intent(in) :: message
    write (error_unit, '(2a)') 'heat: ', message
    call MPI_Abort(MPI_COMM_WORLD, 2)
  end subroutine
end program
