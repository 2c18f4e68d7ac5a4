! Times 8-byte messages from C and from each Fortran binding, in turns within one job of two ranks.
! Each figure is the median of many batches. Usage:
!
!   mpifort -O2 bench/fortran/latency.f90 bench/fortran/loops.c -o latency && mpirun -n 2 ./latency
program latency
  use mpi_f08
  implicit none
  abstract interface
    subroutine loop(rank, steps) bind(C)
      use iso_c_binding
      integer(c_int), value :: rank, steps
    end subroutine
  end interface
  procedure(loop) :: ping_pong_in_c, ping_pong_in_mpif, ping_pong_in_mpi, ping_pong_in_f08, ping_pong_of_a_row
  procedure(loop) :: ping_pong_of_a_vector, stream_in_c, stream_in_f08
  integer, parameter :: BATCHES = 201, STEPS = 2048
  real(8) :: seconds(BATCHES, 8)
  integer :: rank, ranks, batch

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  if (ranks /= 2) error stop 'latency needs 2 ranks'
  do batch = 1, BATCHES
    seconds(batch, 1) = timed(ping_pong_in_c) / 2
    seconds(batch, 2) = timed(ping_pong_in_mpif) / 2
    seconds(batch, 3) = timed(ping_pong_in_mpi) / 2
    seconds(batch, 4) = timed(ping_pong_in_f08) / 2
    seconds(batch, 5) = timed(ping_pong_of_a_row) / 2
    seconds(batch, 6) = timed(stream_in_c)
    seconds(batch, 7) = timed(stream_in_f08)
    seconds(batch, 8) = timed(ping_pong_of_a_vector) / 2
  end do
  call report('latency, C', 1, 1)
  call report('latency, mpif.h', 2, 1)
  call report('latency, mpi', 3, 1)
  call report('latency, mpi_f08', 4, 1)
  call report('latency, C, strided', 8, 8)
  call report('latency, mpi_f08, strided', 5, 8)
  call report('stream, C', 6, 6)
  call report('stream, mpi_f08', 7, 6)
  call MPI_Finalize()

contains
  real(8) function timed(body)
    procedure(loop) :: body
    call MPI_Barrier(MPI_COMM_WORLD)
    timed = MPI_Wtime()
    call body(rank, STEPS)
    timed = (MPI_Wtime() - timed) / STEPS
  end function

  subroutine report(name, column, of_c)
    character(*), intent(in) :: name
    integer, intent(in) :: column, of_c
    if (rank == 0) print '(a, t28, f8.1, " ns", f7.2, " of C''s")', &
      name, median(seconds(:, column)) * 1e9, median(seconds(:, column) / seconds(:, of_c))
  end subroutine

  real(8) function median(values)
    real(8), intent(in) :: values(:)
    integer :: i
    median = minval(values, mask=[(2 * count(values <= values(i)) > size(values), i=1, size(values))])
  end function
end program

subroutine ping_pong_in_mpif(rank, steps) bind(C)
  implicit none
  include 'mpif.h'
  integer, value :: rank, steps
  integer :: data(2) = 0, i, e
  do i = 1, steps
    if (rank == 0) call MPI_Send(data, 2, MPI_INTEGER, 1, 0, MPI_COMM_WORLD, e)
    call MPI_Recv(data, 2, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, e)
    if (rank == 1) call MPI_Send(data, 2, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, e)
  end do
end subroutine

subroutine ping_pong_in_mpi(rank, steps) bind(C)
  use mpi
  implicit none
  integer, value :: rank, steps
  integer :: data(2) = 0, i, e
  do i = 1, steps
    if (rank == 0) call MPI_Send(data, 2, MPI_INTEGER, 1, 0, MPI_COMM_WORLD, e)
    call MPI_Recv(data, 2, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, e)
    if (rank == 1) call MPI_Send(data, 2, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, e)
  end do
end subroutine

module with_f08
  use mpi_f08
  implicit none
contains
  subroutine ping_pong(rank, steps, data)
    integer, intent(in) :: rank, steps
    integer :: data(:), i
    do i = 1, steps
      if (rank == 0) call MPI_Send(data, 2, MPI_INTEGER, 1, 0, MPI_COMM_WORLD)
      call MPI_Recv(data, 2, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
      if (rank == 1) call MPI_Send(data, 2, MPI_INTEGER, 0, 0, MPI_COMM_WORLD)
    end do
  end subroutine

  subroutine ping_pong_in_f08(rank, steps) bind(C)
    integer, value :: rank, steps
    integer :: data(2) = 0
    call ping_pong(rank, steps, data)
  end subroutine

  subroutine ping_pong_of_a_row(rank, steps) bind(C)
    integer, value :: rank, steps
    integer :: data(2, 2) = 0
    call ping_pong(rank, steps, data(1, :))
  end subroutine

  subroutine stream_in_f08(rank, steps) bind(C)
    integer, value :: rank, steps
    integer, parameter :: WINDOW = 64
    integer, asynchronous :: data(2, WINDOW) = 0
    type(MPI_Request) :: requests(WINDOW)
    integer :: i, j
    do i = 1, steps / WINDOW
      do j = 1, WINDOW
        if (rank == 0) call MPI_Isend(data(:, j), 2, MPI_INTEGER, 1, 0, MPI_COMM_WORLD, requests(j))
        if (rank == 1) call MPI_Irecv(data(:, j), 2, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, requests(j))
      end do
      call MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE)
      call MPI_Barrier(MPI_COMM_WORLD)
    end do
  end subroutine
end module
