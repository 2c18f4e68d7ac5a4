! Receives that name more room than their arrays have. On 1 rank.
#include "either.h"
program room
  use MPI_MODULE
  use checking
  implicit none
  integer, asynchronous :: a(6, 6), given(8) = [1, 2, 3, 4, 5, 6, 7, 8]
  integer :: e, code, count, length, way
  HANDLE(MPI_Datatype) :: triple, spaced
  HANDLE(MPI_Request) :: send, request
  HANDLE(MPI_Message) :: message
  STATUS(status)

  call MPI_Init(e)
  call MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN, e)
  call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN, e)
  call MPI_Type_contiguous(3, MPI_INTEGER, triple, e)
  call MPI_Type_vector(2, 1, 2, MPI_INTEGER, spaced, e)
  call MPI_Type_commit(triple, e)
  call MPI_Type_commit(spaced, e)

  do length = 3, 5
    do way = 1, 6
      a = 0
      call receive(a(1:4, 2))
      CHECK(all(a(1:min(length, 4), 2) == given(1:min(length, 4))) .and. sum(a) == sum(given(1:min(length, 4))))
      a = 0
      call receive(a(2, 1:4))
      CHECK(all(a(2, 1:min(length, 4)) == given(1:min(length, 4))) .and. sum(a) == sum(given(1:min(length, 4))))
    end do
  end do

  ! Two instances with gaps fit in six elements.
  a = 0
  call MPI_Sendrecv(given, 4, MPI_INTEGER, 0, 0, a(:, 1), 9, spaced, 0, 0, WORLD, status, e)
  CHECK(e == MPI_SUCCESS .and. all(a(:, 1) == [1, 0, 2, 3, 0, 4]))
  call MPI_Sendrecv(given, 5, MPI_INTEGER, 0, 0, a(:, 1), 3, spaced, 0, 0, WORLD, status, e)
  CHECK(e == MPI_ERR_TRUNCATE .and. all(a(:, 2:) == 0))
  call MPI_Finalize(e)

contains
  subroutine receive(four)
    integer, asynchronous :: four(:)
    if (way < 6) call MPI_Isend(given, length, MPI_INTEGER, 0, 0, WORLD, send, e)
    select case (way)
    case (1)
      call MPI_Recv(four, 100, MPI_INTEGER, 0, 0, WORLD, status, code)
    case (2)
      call MPI_Recv(four, 100, triple, 0, 0, WORLD, status, code)
    case (3)
      call MPI_Irecv(four, 100, MPI_INTEGER, 0, 0, WORLD, request, e)
      call MPI_Wait(request, status, code)
    case (4)
      call MPI_Recv_init(four, 100, MPI_INTEGER, 0, 0, WORLD, request, e)
      call MPI_Start(request, e)
      call MPI_Wait(request, status, code)
      call MPI_Request_free(request, e)
    case (5)
      call MPI_Mprobe(0, 0, WORLD, message, status, e)
      call MPI_Mrecv(four, 100, MPI_INTEGER, message, status, code)
    case (6)
      call MPI_Scatterv(given, [length], [0], MPI_INTEGER, four, 100, MPI_INTEGER, 0, WORLD, code)
    end select
    CHECK(code == merge(MPI_ERR_TRUNCATE, MPI_SUCCESS, length > 4))
    if (way == 6) return
    call MPI_Get_count(status, MPI_INTEGER, count, e)
    CHECK(length > 4 .or. count == length)
    call MPI_Wait(send, MPI_STATUS_IGNORE, e)
  end subroutine
end program
