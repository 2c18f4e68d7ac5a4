! Default reals of 8 bytes, with datatypes that do and do not suit them. On 2 ranks.
! With an argument, it only sends them as twice as many MPI_REALs.
#include "either.h"
program promoted
  use MPI_MODULE
  use checking
  implicit none
  real :: x(4) = [1.5, 2.5, 3.5, 4.5], y(4), grid(4, 4) = 1
  real, asynchronous :: exposed(4) = 0
  real(4) :: dummy(2)
  complex :: z(2) = [(1.5, 2.5), (3.5, 4.5)]
  integer(8) :: long(2) = 2_8**40 + 1, longs(2)
  integer :: e, rank
  HANDLE(MPI_Datatype) :: halves
  HANDLE(MPI_Request) :: request
  HANDLE(MPI_Win) :: win

  call MPI_Init(e)
  call MPI_Comm_rank(WORLD, rank, e)
  if (command_argument_count() > 0) then
    if (rank == 0) call MPI_Send(x, 8, MPI_REAL, 1, 0, WORLD, e)
    if (rank == 1) call MPI_Recv(y(1), 8, MPI_REAL, 0, 0, WORLD, MPI_STATUS_IGNORE, e)
    call MPI_Bcast(y(1), 8, MPI_REAL, 1, WORLD, e)
    CHECK(all(y == x))
  else
    call MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN, e)
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN, e)
    call refused()
    call allowed()
  end if
  call MPI_Finalize(e)

contains
  subroutine assumed_size(values)
    real :: values(*)
    call MPI_Bcast(values, 4, MPI_REAL, 0, WORLD, e)
  end subroutine

  subroutine refused()
    y = 0
    call MPI_Allreduce(x, y, 4, MPI_REAL, MPI_SUM, WORLD, e)
    CHECK(e == MPI_ERR_TYPE)
    call MPI_Allreduce(MPI_IN_PLACE, y(1), 1, MPI_2REAL, MPI_MAXLOC, WORLD, e)
    CHECK(e == MPI_ERR_TYPE)
    call MPI_Reduce(x(1), dummy, 1, MPI_REAL, MPI_SUM, 0, WORLD, e)
    CHECK(e == MPI_ERR_TYPE)
    call MPI_Reduce_scatter(x, y, [1, 1], MPI_REAL, MPI_SUM, WORLD, e)
    CHECK(e == MPI_ERR_TYPE)
    call MPI_Reduce_local(x, y, 4, MPI_REAL, MPI_SUM, e)
    CHECK(e == MPI_ERR_TYPE)
    call MPI_Alltoallw(x, [1, 1], [0, 8], [MPI_REAL8, MPI_REAL], y, [1, 1], [0, 8], [MPI_REAL8, MPI_REAL8], WORLD, e)
    CHECK(e == MPI_ERR_TYPE)
    call MPI_Irecv(grid(1, :), 4, MPI_REAL, 0, 0, WORLD, request, e)
    CHECK(e == MPI_ERR_TYPE)
    call MPI_Send(z, 2, MPI_COMPLEX, 0, 0, WORLD, e)
    CHECK(e == MPI_ERR_TYPE)
    call MPI_Send(dummy, 1, MPI_DOUBLE_PRECISION, 0, 0, WORLD, e)
    CHECK(e == MPI_ERR_TYPE)
    call assumed_size(x)
    CHECK(e == MPI_ERR_TYPE)
    call MPI_Allreduce(long, longs, 2, MPI_INTEGER, MPI_SUM, WORLD, e)
    CHECK(e == MPI_ERR_TYPE)

    call MPI_Win_create(exposed, 32_MPI_ADDRESS_KIND, 8, MPI_INFO_NULL, WORLD, win, e)
    call MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN, e)
    call MPI_Win_fence(0, win, e)
    call MPI_Accumulate(x, 4, MPI_REAL, 0, 0_MPI_ADDRESS_KIND, 4, MPI_REAL, MPI_SUM, win, e)
    CHECK(e == MPI_ERR_TYPE)
    call MPI_Fetch_and_op(x(1), y(1), MPI_REAL, 0, 0_MPI_ADDRESS_KIND, MPI_SUM, win, e)
    CHECK(e == MPI_ERR_TYPE)
    call MPI_Fetch_and_op(dummy, y(1), MPI_REAL8, 0, 0_MPI_ADDRESS_KIND, MPI_NO_OP, win, e)
    CHECK(e == MPI_SUCCESS)
    call MPI_Win_fence(0, win, e)
    call MPI_Win_free(win, e)
    CHECK(all(y == 0) .and. all(exposed == 0))
  end subroutine

  subroutine allowed()
    call MPI_Type_contiguous(2, MPI_REAL, halves, e)
    call MPI_Type_commit(halves, e)
    call moves(32, MPI_BYTE)
    call moves(32, MPI_PACKED)
    call moves(8, MPI_INTEGER)
    call moves(2, MPI_DOUBLE_COMPLEX)
    call moves(4, halves)
    call MPI_Allreduce(z, y, 4, MPI_DOUBLE_PRECISION, MPI_SUM, WORLD, e)
    CHECK(e == MPI_SUCCESS .and. all(y == 2 * x))
    call MPI_Allreduce(long, longs, 4, MPI_INTEGER, MPI_BOR, WORLD, e)
    CHECK(e == MPI_SUCCESS .and. all(longs == long))
    call MPI_Bcast(long, 4, MPI_INTEGER, 0, WORLD, e)
    CHECK(e == MPI_SUCCESS)

    ! Buffers that are not used.
    y = 0
    if (rank == 0) call MPI_Reduce(x, y, 4, MPI_REAL8, MPI_SUM, 0, WORLD, e)
    if (rank == 1) call MPI_Reduce(x, dummy, 4, MPI_REAL8, MPI_SUM, 0, WORLD, e)
    CHECK(e == MPI_SUCCESS .and. all(y == merge(2, 0, rank == 0) * x))
    call MPI_Sendrecv(x, 4, MPI_REAL, MPI_PROC_NULL, 0, y, 4, MPI_REAL, MPI_PROC_NULL, 0, WORLD, MPI_STATUS_IGNORE, e)
    CHECK(e == MPI_SUCCESS)
    call MPI_Bcast(x, 0, MPI_REAL, 0, WORLD, e)
    CHECK(e == MPI_SUCCESS)
  end subroutine

  subroutine moves(count, datatype)
    integer, intent(in) :: count
    HANDLE(MPI_Datatype), intent(in) :: datatype
    y = merge(x, 0.0, rank == 0)
    call MPI_Bcast(y, count, datatype, 0, WORLD, e)
    CHECK(e == MPI_SUCCESS .and. all(y == x))
  end subroutine
end program
