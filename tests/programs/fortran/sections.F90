! Array sections in every kind of call. The compiler's own copy of a section is the model.
#include "either.h"

module operations
  use checking
  use MPI_MODULE
  implicit none
contains
#ifdef F08
  subroutine append(from, to, n, datatype)
    use iso_c_binding
    type(c_ptr), value :: from, to
    integer, pointer :: left(:), right(:)
#else
  subroutine append(left, right, n, datatype)
    integer :: left(*), right(*)
#endif
    integer :: n
    HANDLE(MPI_Datatype) :: datatype
#ifdef F08
    call c_f_pointer(from, left, [n])
    call c_f_pointer(to, right, [n])
#endif
    CHECK(datatype == MPI_INTEGER)
    right(:n) = 10 * left(:n) + right(:n)
  end subroutine
end module

program sections
  use operations
  implicit none
  integer, parameter :: BYTES = storage_size(0) / 8
  integer :: rank, ranks, next, previous, e, i
  integer :: seed = 1
  HANDLE(MPI_Request) :: requests(2)

  call MPI_Init(e)
  CHECK(MPI_SUBARRAYS_SUPPORTED .and. MPI_ASYNC_PROTECTS_NONBLOCKING)
  call MPI_Comm_rank(WORLD, rank, e)
  call MPI_Comm_size(WORLD, ranks, e)
  CHECK(ranks == 3)
  next = modulo(rank + 1, 3)
  previous = modulo(rank - 1, 3)
  do i = 1, 1500
    call random_section()
  end do
  call halos()
  call components()
  call collectives()
  call reductions()
  call in_place()
  call partitions()
  call one_sided()
  call bad_input()
  call MPI_Finalize(e)

contains
  integer function below(limit)
    integer, intent(in) :: limit
    seed = modulo(seed * 75 + 74, 65537)
    below = modulo(seed, limit)
  end function

  subroutine random_section()
    integer, target :: a(6, 5, 4)
    integer :: low(3), high(3), step(3), d, j
    a = reshape([(j, j=1, size(a))], shape(a))
    do d = 1, 3
      step(d) = merge(1, 2, below(3) > 0) * merge(1, -1, below(4) > 0)
      low(d) = 1 + below(2) * below(2)
      high(d) = size(a, d) - below(2) * below(2)
    end do
    where (step < 0)
      high = low
      low = shape(a)
    end where
    call there_and_back(a, a(low(1):high(1):step(1), low(2):high(2):step(2), low(3):high(3):step(3)))
  end subroutine

  ! Sends from the section, and then receives into it, with a random datatype and count.
  subroutine there_and_back(whole, section)
    integer, target :: whole(:, :, :), section(:, :, :)
    integer :: copy(size(section)), got(120), wanted(120), n, total, j
    integer(MPI_ADDRESS_KIND) :: low, extent
    HANDLE(MPI_Datatype) :: datatype, part
    select case (below(6))
    case (0)
      call MPI_Type_dup(MPI_INTEGER, datatype, e)
    case (1)
      call MPI_Type_contiguous(1 + below(7), MPI_INTEGER, datatype, e)
    case (2)
      call MPI_Type_vector(1 + below(3), 1 + below(2), 2 + below(3), MPI_INTEGER, datatype, e)
    case (3)
      call MPI_Type_indexed(2, [1, 2], [4 + below(2), below(2)], MPI_INTEGER, datatype, e)
    case (4)
      call MPI_Type_dup(MPI_2INTEGER, datatype, e)
    case default
      call MPI_Type_create_hindexed(1, [1], [int(BYTES * below(2), MPI_ADDRESS_KIND)], MPI_INTEGER, part, e)
      call MPI_Type_create_resized(part, 0_MPI_ADDRESS_KIND, int(BYTES * (2 + below(2)), MPI_ADDRESS_KIND), datatype, e)
      call MPI_Type_free(part, e)
    end select
    call MPI_Type_commit(datatype, e)
    call MPI_Type_get_extent(datatype, low, extent, e)
    n = below(1 + max(0, int((size(section) * BYTES - low) / extent)))

    copy = pack(section, .true.)
    got = 0
    wanted = 0
    call MPI_Sendrecv(copy(1), n, datatype, 0, 0, wanted, 120, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE, e)
    call MPI_Isend(section, n, datatype, next, 0, WORLD, requests(1), e)
    call MPI_Recv(got, 120, MPI_INTEGER, previous, 0, WORLD, MPI_STATUS_IGNORE, e)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE, e)
    CHECK(all(got == wanted))

    call MPI_Type_size(datatype, j, e)
    j = j * n / BYTES
    total = sum(whole) - sum(section)
    got = -got
    call MPI_Sendrecv(got, j, MPI_INTEGER, 0, 0, copy(1), n, datatype, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE, e)
    call MPI_Irecv(section, n, datatype, previous, 0, WORLD, requests(1), e)
    call MPI_Type_free(datatype, e)
    call MPI_Send(got, j, MPI_INTEGER, next, 0, WORLD, e)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE, e)
    CHECK(all(pack(section, .true.) == copy))
    CHECK(sum(whole) - sum(section) == total)
  end subroutine

  ! The same shapes come again at other addresses, and with other counts and datatypes.
  subroutine halos()
    integer :: a(4, 6), wanted(4, 6), flat(6), n, row, j
    do row = 1, 3
      do n = 6, 2, -2
        a = reshape([(100 * rank + j, j=1, 24)], shape(a))
        wanted = a
        wanted(row + 1, :n) = a(row, :n) + 100 * (previous - rank)
        call MPI_Sendrecv(a(row, :), n, MPI_INTEGER, next, 0, a(row + 1, :), n, MPI_INTEGER, previous, 0, WORLD, &
                          MPI_STATUS_IGNORE, e)
        CHECK(all(a == wanted))
        flat = 0
        call MPI_Sendrecv(a(row, :), n, MPI_INTEGER, 0, 0, flat, 6, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE, e)
        CHECK(all(flat(:n) == a(row, :n)) .and. all(flat(n + 1:) == 0))
        call MPI_Sendrecv(a(row, :), n, MPI_INTEGER, 0, 0, a(4, 6:1:-1), n * BYTES, MPI_BYTE, 0, 0, MPI_COMM_SELF, &
                          MPI_STATUS_IGNORE, e)
        wanted(4, 6:7 - n:-1) = wanted(row, :n)
        CHECK(all(a == wanted))
      end do
    end do
  end subroutine

  subroutine components()
    type particle
      integer :: id
      character(5) :: name
      real(8) :: mass
    end type
    type(particle), asynchronous :: p(4), q(4)
    STATUS(status)
    integer :: n, j
    p = [(particle(j + rank, 'abcde', j), j=1, 4)]
    q = particle(0, '-----', 0)
    call MPI_Recv_init(q%id, 4, MPI_INTEGER, previous, 0, WORLD, requests(1), e)
    do j = 1, 2
      call MPI_Start(requests(1), e)
      call MPI_Send(p(4:1:-1)%id, 1 + j, MPI_INTEGER, next, 0, WORLD, e)
      call MPI_Wait(requests(1), status, e)
    end do
    call MPI_Request_free(requests(1), e)
    call MPI_Get_count(status, MPI_INTEGER, n, e)
    CHECK(n == 3 .and. all(q%id == [4 + previous, 3 + previous, 2 + previous, 0]))
    call MPI_Irecv(q(:)%name(2:3), 8, MPI_CHARACTER, previous, 0, WORLD, requests(1), e)
    call MPI_Send('12345678', 8, MPI_CHARACTER, next, 0, WORLD, e)
    call MPI_Wait(requests(1), status, e)
    CHECK(all(q%name == ['-12--', '-34--', '-56--', '-78--']) .and. all(q%mass < 0.5))
  end subroutine

  subroutine collectives()
    integer, asynchronous :: a(3, 6), b(4, 3, 2)
    integer :: j
    HANDLE(MPI_Comm) :: ring
    a = reshape([(100 * rank + j, j=1, 18)], shape(a))
    b = 0
    call MPI_Iallgather(a(2, :), 4, MPI_INTEGER, b(2:3, :, :), 4, MPI_INTEGER, WORLD, requests(1), e)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE, e)
    CHECK(all(pack(b(2:3, :, :), .true.) == [(100 * j + [2, 5, 8, 11], j=0, 2)]) .and. all(b(1::3, :, :) == 0))
    call MPI_Alltoall(a(1, :), 2, MPI_INTEGER, b(1, :, :), 2, MPI_INTEGER, WORLD, e)
    CHECK(all(pack(b(1, :, :), .true.) == [(100 * j + 6 * rank + [1, 4], j=0, 2)]))
    b = 0
    call MPI_Gatherv(a(3, :), rank + 1, MPI_INTEGER, b(4, :, :), [1, 2, 3], [5, 3, 0], MPI_INTEGER, 1, WORLD, e)
    CHECK(all(pack(b(4, :, :), .true.) == merge([203, 206, 209, 103, 106, 3], 0, rank == 1)))
    call MPI_Scatter(a(1, 6:1:-1), 2, MPI_INTEGER, b(1, 1, :), 2, MPI_INTEGER, 2, WORLD, e)
    CHECK(all(b(1, 1, :) == [216, 213] - 6 * rank))
    call MPI_Alltoallw(a(1, :), [1, 1, 1], [4, 2, 0] * BYTES, [(MPI_INTEGER, j=1, 3)], &
                       b(2, :, 1), [1, 1, 1], [0, 1, 2] * BYTES, [(MPI_INTEGER, j=1, 3)], WORLD, e)
    CHECK(all(b(2, :, 1) == [13, 113, 213] - 6 * rank))
    call MPI_Cart_create(WORLD, 1, [3], [.true.], .false., ring, e)
    call MPI_Neighbor_alltoall(a(1, 1:2), 1, MPI_INTEGER, b(3, 3, :), 1, MPI_INTEGER, ring, e)
    CHECK(all(b(3, 3, :) == [100 * previous + 4, 100 * next + 1]))
    call MPI_Comm_free(ring, e)
    call MPI_Bcast(a(2, ::2), 3, MPI_INTEGER, 2, WORLD, e)
    CHECK(all(a(2, :4) == [202, 100 * rank + 5, 208, 100 * rank + 11]))
  end subroutine

  subroutine reductions()
    integer, asynchronous :: a(2, 6), b(3, 6), big(2, 50000)
    integer :: j
    HANDLE(MPI_Op) :: op
    a(1, :) = [(rank + j, j=1, 6)]
    b = 0
    call MPI_Allreduce_init(a(1, :), b(2, 6:1:-1), 6, MPI_INTEGER, MPI_SUM, WORLD, MPI_INFO_NULL, requests(1), e)
    do j = 1, 2
      a(1, :) = a(1, :) + 1
      call MPI_Start(requests(1), e)
      call MPI_Wait(requests(1), MPI_STATUS_IGNORE, e)
    end do
    call MPI_Request_free(requests(1), e)
    CHECK(all(b(2, :) == [(3 * j + 9, j=6, 1, -1)]) .and. all(b(1::2, :) == 0))
    call MPI_Reduce_scatter(a(1, :), b(1, :), [3, 2, 1], MPI_INTEGER, MPI_MAX, WORLD, e)
    CHECK(b(1, 1) == merge(5, 6 + 2 * rank, rank == 0))
    call MPI_Reduce_scatter_block(a(1, :), b(:, 1), 2, MPI_INTEGER, MPI_MIN, WORLD, e)
    CHECK(all(b(:2, 1) == [3, 4] + 2 * rank))
    a(2, :2) = [-abs(rank - 1), rank]
    call MPI_Allreduce(MPI_IN_PLACE, a(2, :), 1, MPI_2INTEGER, MPI_MAXLOC, WORLD, e)
    CHECK(all(a(2, :2) == [0, 1]))
    big = rank
    call MPI_Iallreduce(MPI_IN_PLACE, big(1, :), 50000, MPI_INTEGER, MPI_SUM, WORLD, requests(1), e)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE, e)
    CHECK(all(big(1, :) == 3) .and. all(big(2, :) == rank))

    call MPI_Op_create(append, .false., op, e)
    a = rank + 1
    call MPI_Scan(a(1, :), b(3, :), 6, MPI_INTEGER, op, WORLD, e)
    if (rank < 2) CHECK(all(b(3, :) == merge(1, 12, rank == 0)))
    b = 7
    call MPI_Reduce_local(a(2, :), b(1, :), 5, MPI_INTEGER, op, e)
    call MPI_Reduce_local(a(:, 1), b(2, :), 2, MPI_INTEGER, MPI_PROD, e)
    CHECK(all(b(1, :5) == 10 * rank + 17) .and. all(b(2, :2) == 7 * rank + 7) .and. count(b == 7) >= 11)
    call MPI_Op_free(op, e)
  end subroutine

  subroutine in_place()
    integer :: a(2, 6), j
    a = rank
    call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, a(1, :), 2, MPI_INTEGER, WORLD, e)
    CHECK(all(a(1, :) == [0, 0, 1, 1, 2, 2]) .and. all(a(2, :) == rank))
    a(2, :) = [(10 * rank + j, j=1, 6)]
    call MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, a(2, :), 2, MPI_INTEGER, WORLD, e)
    CHECK(all(a(2, :) == [(10 * j + 2 * rank + [1, 2], j=0, 2)]))
    call MPI_Reduce_scatter_block(MPI_IN_PLACE, a(1, 6:1:-1), 2, MPI_INTEGER, MPI_SUM, WORLD, e)
    CHECK(all(a(1, 5:) == 6 - 3 * rank))
  end subroutine

  subroutine partitions()
    integer, asynchronous :: a(2, 6)
    integer :: j
    a(1, :) = [(j + rank, j=1, 6)]
    call MPI_Precv_init(a(2, :), 2, 3_MPI_COUNT_KIND, MPI_INTEGER, previous, 0, WORLD, MPI_INFO_NULL, requests(1), e)
    call MPI_Psend_init(a(1, :), 3, 2_MPI_COUNT_KIND, MPI_INTEGER, next, 0, WORLD, MPI_INFO_NULL, requests(2), e)
    call MPI_Startall(2, requests, e)
    call MPI_Pready_list(3, [2, 0, 1], requests(2), e)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, e)
    CHECK(all(a(2, :) == [(j + previous, j=1, 6)]))
    call MPI_Request_free(requests(1), e)
    call MPI_Request_free(requests(2), e)
  end subroutine

  subroutine one_sided()
    integer, asynchronous :: a(2, 4), memory(4)
    integer :: j, position
    HANDLE(MPI_Win) :: win
    a(1, :) = [(j + rank, j=1, 4)]
    memory = 100
    call MPI_Win_create(memory, int(4 * BYTES, MPI_ADDRESS_KIND), BYTES, MPI_INFO_NULL, WORLD, win, e)
    call MPI_Win_fence(0, win, e)
    call MPI_Get_accumulate(a(1, :), 4, MPI_INTEGER, a(2, :), 4, MPI_INTEGER, next, 0_MPI_ADDRESS_KIND, 4, MPI_INTEGER, &
                            MPI_SUM, win, e)
    call MPI_Win_fence(0, win, e)
    CHECK(all(memory == [(100 + j + previous, j=1, 4)]) .and. all(a(2, :) == 100))
    call MPI_Win_free(win, e)

    position = 0
    call MPI_Pack(a(1, 4:1:-1), 4, MPI_INTEGER, a(2, :), 4 * BYTES, position, WORLD, e)
    CHECK(position == 4 * BYTES .and. all(a(2, :) == a(1, 4:1:-1)))
  end subroutine

  subroutine bad_input()
    integer :: a(4, 4), b(4, 4), small(2)
    HANDLE(MPI_Win) :: win
    a = 1
    b = 2
    small = 0
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN, e)
    call MPI_Isend(b(1, :), 5, MPI_INTEGER, 0, 0, MPI_COMM_SELF, requests(1), e)
    CHECK(e == MPI_ERR_COUNT)
    call MPI_Isend(a(:, 1), 5, MPI_INTEGER, 0, 0, MPI_COMM_SELF, requests(1), e)
    CHECK(e == MPI_ERR_COUNT)
    call MPI_Isend(a(1, 3:2), 1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, requests(1), e)
    CHECK(e == MPI_ERR_COUNT)
    call MPI_Isend(a(1, :), -1, MPI_INTEGER, 0, 0, MPI_COMM_SELF, requests(1), e)
    CHECK(e == MPI_ERR_COUNT)
    call MPI_Isend(a(1, :), 1, MPI_DATATYPE_NULL, 0, 0, MPI_COMM_SELF, requests(1), e)
    CHECK(e == MPI_ERR_TYPE)
    call MPI_Isend(a(1, :), 1, MPI_INTEGER16, 0, 0, MPI_COMM_SELF, requests(1), e)
    CHECK(e == MPI_ERR_TYPE)
    call MPI_Allreduce(a, b(1, :), 5, MPI_INTEGER, MPI_SUM, MPI_COMM_SELF, e)
    CHECK(e == MPI_ERR_COUNT)
    call MPI_Gather(a, 5, MPI_INTEGER, b(:, 1), 5, MPI_INTEGER, 0, MPI_COMM_SELF, e)
    CHECK(e == MPI_ERR_COUNT)
    call MPI_Allgatherv(a, 2, MPI_INTEGER, b(:, 1), [2], [3], MPI_INTEGER, MPI_COMM_SELF, e)
    CHECK(e == MPI_ERR_COUNT)
    call MPI_Win_create(b(1, :), 4_MPI_ADDRESS_KIND, 1, MPI_INFO_NULL, MPI_COMM_SELF, win, e)
    CHECK(e == MPI_ERR_BUFFER)
    call send_polymorphic(a)
    CHECK(e == MPI_ERR_BUFFER .and. all(b == 2))

    ! A buffer that the call does not use may be of any size, and an element stands for all that follows it.
    call MPI_Sendrecv(small, 9, MPI_INTEGER, MPI_PROC_NULL, 0, small(2:1), 9, MPI_INTEGER, MPI_PROC_NULL, 0, WORLD, &
                      MPI_STATUS_IGNORE, e)
    if (rank == 0) call MPI_Gather(a(1, 1), 5, MPI_INTEGER, b(1:1, 1), 5, MPI_INTEGER, 0, WORLD, e)
    if (rank /= 0) call MPI_Gather(a, 5, MPI_INTEGER, small, 5, MPI_INTEGER, 0, WORLD, e)
    CHECK(count(b == 1) == merge(15, 0, rank == 0))
  end subroutine

  subroutine send_polymorphic(anything)
    class(*) :: anything(:, :)
    call MPI_Isend(anything, 4, MPI_INTEGER, 0, 0, MPI_COMM_SELF, requests(1), e)
  end subroutine
end program
