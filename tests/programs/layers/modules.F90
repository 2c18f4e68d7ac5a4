! ranks: 2. What a program takes from another library's modules beside the procedures, in the terms of MPI-3.1.
#include "fortran/either.h"

module callbacks
  use checking
  use MPI_MODULE
  use iso_c_binding
  implicit none
  integer :: heard = 0
contains
  subroutine note_error(comm, code)
    HANDLE(MPI_Comm) :: comm
    integer :: code
    CHECK(comm == MPI_COMM_SELF)
    heard = code
  end subroutine

#ifdef F08
  subroutine add(from, into, count, datatype)
    type(c_ptr), value :: from, into
    integer :: count
    type(MPI_Datatype) :: datatype
    integer, pointer :: a(:), b(:)
    call c_f_pointer(from, a, [count])
    call c_f_pointer(into, b, [count])
#else
  subroutine add(a, b, count, datatype)
    integer :: count, datatype, a(count), b(count)
#endif
    if (datatype == MPI_INTEGER) b = b + a
  end subroutine
end module

program modules
  use callbacks
  implicit none
  integer :: rank, other, e, n
  logical :: flag

  call MPI_Init(e)
  call PMPI_Comm_rank(WORLD, rank, e)
  other = 1 - rank
  call sizes()
  call messages()
  call sentinels()
  call calling_back()
#ifdef F08
  call polymorphism()
  call MPI_Finalize()
#else
  call MPI_Finalize(e)
#endif

contains
  subroutine sizes()
    integer :: found(5)
    real(8) :: reals(3)
    call MPI_Sizeof(n, found(1), e)
    call MPI_Sizeof(reals, found(2), e)
    call MPI_Sizeof(1_2, found(3), e)
    call MPI_Sizeof((1.0, 0.0), found(4), e)
    call MPI_Sizeof('c', found(5), e)
    CHECK(all(found == [4, 8, 2, 8, 1]) .and. e == MPI_SUCCESS)
  end subroutine

  subroutine messages()
    HANDLE(MPI_Request) :: pending(3)
    HANDLE(MPI_Datatype) :: pair, parts(2)
    STATUSES(statuses, 3)
    STATUS(status)
    integer, asynchronous :: got(2), sent(2)
    integer :: integers(3)
    integer(MPI_ADDRESS_KIND) :: places(2)
    character(MPI_MAX_OBJECT_NAME) :: name
    call MPI_Type_create_struct(2, [1, 1], [0_8, 4_8], [MPI_INTEGER, MPI_INTEGER4], pair, e)
    call MPI_Type_commit(pair, e)
    call MPI_Type_get_contents(pair, 3, 2, 2, integers, places, parts, e)
    CHECK(parts(1) == MPI_INTEGER .and. parts(2) /= MPI_INTEGER .and. parts(2) == MPI_INTEGER4)
    sent = [rank, 7]
    pending(2) = MPI_REQUEST_NULL
    call MPI_Irecv(got, 1, pair, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, pending(3), e)
    call MPI_Isend(sent, 1, pair, other, 4, WORLD, pending(1), e)
    call MPI_Waitall(3, pending, statuses, e)
    CHECK(all(got == [other, 7]) .and. pending(1) == MPI_REQUEST_NULL .and. pending(3) == MPI_REQUEST_NULL)
    CHECK(FIELD_OF(statuses, 3, MPI_SOURCE) == other .and. FIELD_OF(statuses, 3, MPI_TAG) == 4)
    call MPI_Sendrecv(sent, 1, MPI_INTEGER, other, 0, got, 2, MPI_INTEGER, other, 0, WORLD, status, e)
    call MPI_Get_count(status, MPI_INTEGER, n, e)
    CHECK(n == 1)
    call MPI_Type_free(pair, e)
    call MPI_Comm_get_name(WORLD, name, n, e)
    CHECK(pair == MPI_DATATYPE_NULL .and. name == 'MPI_COMM_WORLD' .and. MPI_Wtime() > 0)
  end subroutine

  subroutine sentinels()
    HANDLE(MPI_Comm) :: graph
    HANDLE(MPI_Datatype) :: absolute
    integer, volatile :: value
    integer(MPI_ADDRESS_KIND) :: address(1)
    value = rank + 1
    call MPI_Allreduce(MPI_IN_PLACE, value, 1, MPI_INTEGER, MPI_SUM, WORLD, e)
    CHECK(value == 3)
    value = 40 + rank
    call MPI_Get_address(value, address(1), e)
    call MPI_Type_create_hindexed(1, [1], address, MPI_INTEGER, absolute, e)
    call MPI_Type_commit(absolute, e)
    call MPI_Sendrecv_replace(MPI_BOTTOM, 1, absolute, other, 9, other, 9, WORLD, MPI_STATUS_IGNORE, e)
    CHECK(value == 40 + other .and. FIELD(MPI_STATUS_IGNORE, MPI_TAG) /= 9)
    call MPI_Dist_graph_create_adjacent(WORLD, 1, [other], MPI_UNWEIGHTED, 1, [other], MPI_UNWEIGHTED, MPI_INFO_NULL, .false., graph, e)
    call MPI_Dist_graph_neighbors_count(graph, n, value, flag, e)
    CHECK(value == 1 .and. .not. flag)
  end subroutine

  subroutine calling_back()
    HANDLE(MPI_Errhandler) :: handler
    HANDLE(MPI_Comm) :: copy
    HANDLE(MPI_Op) :: op
    integer :: keys(2), i
    integer(MPI_ADDRESS_KIND) :: value
    call MPI_Comm_create_errhandler(note_error, handler, e)
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, handler, e)
    call MPI_Send(n, 1, MPI_INTEGER, 1, 0, MPI_COMM_SELF, e)
    CHECK(e == MPI_ERR_RANK .and. heard == e)
    call MPI_Op_create(add, .true., op, e)
    call MPI_Allreduce(rank + 5, n, 1, MPI_INTEGER, op, WORLD, e)
    CHECK(n == 11)
    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, keys(1), 0_8, e)
    call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, keys(2), 0_8, e)
    do i = 1, 2
      call MPI_Comm_set_attr(WORLD, keys(i), 2_8**35, e)
    end do
    call MPI_Comm_dup(WORLD, copy, e)
    call MPI_Comm_get_attr(copy, keys(2), value, flag, e)
    CHECK(.not. flag)
    call MPI_Comm_get_attr(copy, keys(1), value, flag, e)
    CHECK(flag .and. value == 2_8**35)
    call MPI_Comm_get_attr(WORLD, MPI_TAG_UB, value, flag, e)
    CHECK(flag .and. value == huge(0))
  end subroutine

#ifdef F08
  subroutine polymorphism()
    class(*), allocatable :: held, copy
    type(MPI_Status) :: status
    allocate (held, source=MPI_COMM_SELF)
    allocate (copy, source=held)
    CHECK(same_type_as(held, copy) .and. storage_size(copy) == 32 .and. transfer(copy, 0) == MPI_COMM_SELF%MPI_VAL)
    status%MPI_ERROR = 77
    deallocate (held)
    allocate (held, source=status)
    status = transfer(held, status)
    CHECK(.not. same_type_as(held, copy) .and. status%MPI_ERROR == 77)
  end subroutine
#endif
end program
