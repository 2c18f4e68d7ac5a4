! Every kind of argument that is converted on its way to C: strings, logicals, sentinels, statuses,
! indices, arrays and callbacks.
#include "either.h"

module callbacks
  use checking
  use MPI_MODULE
  implicit none
  integer :: heard = 0
contains
  subroutine note_error(comm, code)
    HANDLE(MPI_Comm) :: comm
    integer :: code
    CHECK(comm == MPI_COMM_SELF)
    heard = code
  end subroutine

  subroutine query(state, status, e)
    integer(MPI_ADDRESS_KIND) :: state
    STATUS(status)
    integer :: e
    FIELD(status, MPI_TAG) = int(state / 2_8**33)
    call MPI_Status_set_elements(status, MPI_INTEGER, 7, e)
  end subroutine

  subroutine release(state, e)
    integer(MPI_ADDRESS_KIND) :: state
    integer :: e
    heard = heard + int(state / 2_8**33)
    e = MPI_SUCCESS
  end subroutine

  subroutine cancel(state, complete, e)
    integer(MPI_ADDRESS_KIND) :: state
    logical :: complete
    integer :: e
    heard = merge(-1, 100, complete .or. state == 0)
    e = MPI_SUCCESS
  end subroutine

  subroutine add_state(comm, key, state, old, new, flag, e)
    HANDLE(MPI_Comm) :: comm
    integer :: key, e
    integer(MPI_ADDRESS_KIND) :: state, old, new
    logical :: flag
    flag = comm == WORLD .and. key /= MPI_KEYVAL_INVALID
    new = old + state
    e = MPI_SUCCESS
  end subroutine
end module

program arguments
  use callbacks
  use iso_c_binding
  implicit none
  integer :: rank, other, e, n
  logical :: flag

  call MPI_Initialized(flag, e)
  CHECK(.not. flag)
  call MPI_Init_thread(MPI_THREAD_FUNNELED, n, e)
  CHECK(n == MPI_THREAD_FUNNELED .and. e == MPI_SUCCESS)
  call PMPI_Comm_rank(WORLD, rank, e)
  other = 1 - rank
  call strings()
  call requests()
  call memory()
  call topologies()
  call datatypes()
  call calling_back()
  call MPI_Pcontrol(1)
  call MPI_Finalize(e)

contains
  subroutine strings()
    character(MPI_MAX_OBJECT_NAME) :: name
    character(8) :: text
    character(3) :: short
    HANDLE(MPI_Info) :: info
    call MPI_Comm_set_name(WORLD, ' the world  ', e)
    call MPI_Comm_get_name(WORLD, name, n, e)
    CHECK(name == ' the world' .and. n == 10)
    call MPI_Comm_get_name(WORLD, short, n, e)
    CHECK(short == ' th' .and. n == 3)
    call MPI_Info_create_env(info, e)
    call MPI_Info_set(info, '  key ', ' a value  ', e)
    call MPI_Info_get_valuelen(info, 'key', n, flag, e)
    CHECK(flag .and. n == 7)
    call MPI_Info_get(info, 'key', 4, text, flag, e)
    CHECK(text == 'a va')
    n = 0
    call MPI_Info_get_string(info, 'key', n, text, flag, e)
    CHECK(flag .and. n == 7)
    call MPI_Info_get_string(info, 'key', n, text, flag, e)
    CHECK(text == 'a value' .and. n == 7)
    call MPI_Info_get_string(info, 'none', n, text, flag, e)
    CHECK(.not. flag .and. n == 7)
    call MPI_Info_free(info, e)
    CHECK(info == MPI_INFO_NULL)
  end subroutine

  subroutine requests()
    integer, parameter :: MANY = 200
    HANDLE(MPI_Request) :: pending(MANY)
    STATUS(status)
    STATUSES(statuses, MANY)
    integer :: got(MANY), indices(3), i, plain(MPI_STATUS_SIZE)
    type(MPI_Status) :: typed
    pending = MPI_REQUEST_NULL
    call MPI_Waitany(3, pending, n, status, e)
    CHECK(n == MPI_UNDEFINED)
    do i = 1, MANY
      call MPI_Irecv(got(i), 1, MPI_INTEGER, MPI_ANY_SOURCE, i, WORLD, pending(i), e)
    end do
    call MPI_Send(2, 1, MPI_INTEGER, other, 2, WORLD, e)
    call MPI_Waitany(3, pending, n, status, e)
    CHECK(n == 2 .and. FIELD(status, MPI_SOURCE) == other .and. pending(2) == MPI_REQUEST_NULL)
    call MPI_Barrier(WORLD, e)
    call MPI_Send(3, 1, MPI_INTEGER, other, 3, WORLD, e)
    call MPI_Waitsome(3, pending, n, indices, statuses, e)
    CHECK(n == 1 .and. indices(1) == 3 .and. FIELD_OF(statuses, 1, MPI_TAG) == 3)
    call MPI_Barrier(WORLD, e)
    do i = 1, MANY
      if (i < 2 .or. i > 3) call MPI_Send(i, 1, MPI_INTEGER, other, i, WORLD, e)
    end do
    call MPI_Waitall(MANY, pending, statuses, e)
    CHECK(all(got == [(i, i=1, MANY)]) .and. FIELD_OF(statuses, MANY, MPI_TAG) == MANY)
    CHECK(.not. any(pending /= MPI_REQUEST_NULL))
    typed%MPI_TAG = 42
    call MPI_Status_f082f(typed, plain, e)
    CHECK(plain(MPI_TAG) == 42)
  end subroutine

  subroutine memory()
    type(c_ptr) :: address
    integer, pointer :: block(:)
    integer(MPI_ADDRESS_KIND) :: first, last
    HANDLE(MPI_Datatype) :: absolute
    call MPI_Alloc_mem(80_MPI_ADDRESS_KIND, MPI_INFO_NULL, address, e)
    call c_f_pointer(address, block, [10])
    block = rank
    call MPI_Get_address(block(3), first, e)
    call MPI_Get_address(block(4:), last, e)
    CHECK(MPI_Aint_diff(last, first) == storage_size(n) / 8 .and. MPI_Aint_add(first, last - first) == last)
    call MPI_Type_create_hindexed(1, [2], [first], MPI_INTEGER, absolute, e)
    call MPI_Type_commit(absolute, e)
    call MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0, e)
    call MPI_Bsend(MPI_BOTTOM, 1, absolute, other, 0, WORLD, e)
    call MPI_Recv(MPI_BOTTOM, 1, absolute, other, 0, WORLD, MPI_STATUS_IGNORE, e)
    call MPI_F_sync_reg(block)
    CHECK(all(block(2:5) == [rank, other, other, rank]))
    call MPI_Buffer_detach(address, n, e)
#ifdef F08
    CHECK(c_associated(address, c_loc(MPI_BUFFER_AUTOMATIC)))
#endif
    call MPI_Free_mem(block, e)
    CHECK(MPI_Wtick() > 0 .and. MPI_Wtick() < 1)
  end subroutine

  subroutine topologies()
    HANDLE(MPI_Comm) :: grid, line, graph
    HANDLE(MPI_Group) :: group, last
    integer :: dims(2), coords(2), from(1), to(1), weights(1), degree
    logical :: periods(2)
    dims = 0
    call MPI_Dims_create(2, 2, dims, e)
    call MPI_Cart_create(WORLD, 2, dims, [.false., .true.], .false., grid, e)
    call MPI_Cart_get(grid, 2, dims, periods, coords, e)
    CHECK(all(dims == [2, 1]) .and. all(periods .eqv. [.false., .true.]) .and. all(coords == [rank, 0]))
    call MPI_Cart_rank(grid, [1, 5], n, e)
    CHECK(n == 1)
    call MPI_Cart_sub(grid, [.false., .true.], line, e)
    call MPI_Comm_size(line, n, e)
    CHECK(n == 1)
    call MPI_Graph_create(WORLD, 2, [1, 2], [1, 0], .false., graph, e)
    call MPI_Graph_neighbors(graph, rank, 1, to, e)
    CHECK(to(1) == other)
    call MPI_Dist_graph_create(WORLD, 1, [rank], [1], [other], [5 + rank], MPI_INFO_NULL, .false., graph, e)
    call MPI_Dist_graph_neighbors(graph, 1, from, weights, 1, to, MPI_UNWEIGHTED, e)
    CHECK(from(1) == other .and. weights(1) == 5 + other)
    call MPI_Dist_graph_create_adjacent(WORLD, 1, [other], MPI_UNWEIGHTED, 1, [other], MPI_UNWEIGHTED, MPI_INFO_NULL, &
                                        .false., graph, e)
    call MPI_Dist_graph_neighbors_count(graph, n, degree, flag, e)
    CHECK(degree == 1 .and. .not. flag)
    call MPI_Neighbor_alltoallw([rank], [1], [0_8], [MPI_INTEGER], from, [1], [0_8], [MPI_INTEGER], graph, e)
    CHECK(from(1) == other)
    call MPI_Comm_group(WORLD, group, e)
    call MPI_Group_range_incl(group, 1, reshape([1, 1, 1], [3, 1]), last, e)
    call MPI_Group_translate_ranks(group, 2, [0, 1], last, coords, e)
    CHECK(all(coords == [MPI_UNDEFINED, 0]))
    call MPI_Allreduce(rank == 0, flag, 1, MPI_LOGICAL, MPI_LXOR, WORLD, e)
    CHECK(flag)
  end subroutine

  subroutine datatypes()
    HANDLE(MPI_Datatype) :: datatype, parts(2)
    integer :: integers(3), addresses, types, combiner
    integer(MPI_ADDRESS_KIND) :: places(2)
    integer(MPI_COUNT_KIND) :: bytes
    character(8) :: packed
    call MPI_Sizeof(integers, n, e)
    call MPI_Type_size(MPI_INTEGER, types, e)
    CHECK(n == storage_size(n) / 8 .and. types == n .and. MPI_INTEGER_KIND == kind(n))
    call MPI_Type_create_struct(2, [1, 3], [0_8, 2_8**40], [MPI_REAL, MPI_LOGICAL], datatype, e)
    call MPI_Type_get_envelope(datatype, n, addresses, types, combiner, e)
    CHECK(n == 3 .and. addresses == 2 .and. types == 2 .and. combiner == MPI_COMBINER_STRUCT)
    call MPI_Type_get_contents(datatype, 3, 2, 2, integers, places, parts, e)
    CHECK(all(integers == [2, 1, 3]) .and. places(2) == 2_8**40 .and. parts(2) == MPI_LOGICAL)
    places = 0
    call MPI_Pack_external('external32 ', [1094861636_4], 1, MPI_INTEGER4, packed, 8_8, places(1), e)
    CHECK(packed(:4) == 'ABCD' .and. places(1) == 4)

    ! With 8-byte integers, a count may be too large for C's plain form.
    call MPI_Type_contiguous(ishft(huge(0), -2), MPI_BYTE, datatype, e)
    call MPI_Type_size(datatype, n, e)
    call MPI_Type_size_x(datatype, bytes, e)
    CHECK(n == ishft(huge(0), -2) .and. bytes == n)
#ifdef F08
    call MPI_Type_contiguous(count=2_8**33, oldtype=MPI_BYTE, newtype=datatype)
    call PMPI_Type_size(datatype, bytes)
    CHECK(bytes == 2_8**33)
#endif
  end subroutine

  subroutine calling_back()
    HANDLE(MPI_Errhandler) :: handler
    HANDLE(MPI_Request) :: request
    HANDLE(MPI_Comm) :: copy
    STATUS(status)
    integer :: keys(3), i
    integer(MPI_ADDRESS_KIND) :: value
    call MPI_Comm_create_errhandler(note_error, handler, e)
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, handler, e)
    call MPI_Send(n, 1, MPI_INTEGER, 1, 0, MPI_COMM_SELF, e)
    CHECK(e == MPI_ERR_RANK .and. heard == e)
    call MPI_Send(n, 1, MPI_INTEGER, huge(0) - 2**30, 0, MPI_COMM_SELF, e)
    CHECK(e == merge(MPI_ERR_RANK, MPI_ERR_ARG, kind(n) == 4) .and. heard == e)

    call MPI_Grequest_start(query, release, cancel, 5 * 2_8**33, request, e)
    call MPI_Cancel(request, e)
    call MPI_Grequest_complete(request, e)
    call MPI_Wait(request, status, e)
    call MPI_Get_count(status, MPI_INTEGER, n, e)
    CHECK(n == 7 .and. FIELD(status, MPI_TAG) == 5 .and. heard == 105)

    call MPI_Comm_create_keyval(add_state, MPI_COMM_NULL_DELETE_FN, keys(1), 2_8**40, e)
    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, keys(2), 0_8, e)
    call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, keys(3), 0_8, e)
    do i = 1, 3
      call MPI_Comm_set_attr(WORLD, keys(i), 2_8**35, e)
    end do
    call MPI_Comm_dup(WORLD, copy, e)
    do i = 1, 3
      call MPI_Comm_get_attr(copy, keys(i), value, flag, e)
      CHECK(flag .eqv. i < 3)
      if (flag) CHECK(value == 2_8**35 + merge(2_8**40, 0_8, i == 1))
    end do
    call MPI_Comm_get_attr(copy, MPI_TAG_UB, value, flag, e)
    CHECK(flag .and. value == huge(0_4))
    call MPI_Comm_free(copy, e)
  end subroutine
end program
