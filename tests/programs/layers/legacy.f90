! ranks: 2. It suits the mpif.h of any ABI.
module binding
  implicit none
  include 'mpif.h'
  integer :: ierror, rank, copied_from, heard(2)
contains
  subroutine check(condition, what)
    logical :: condition
    character(*) :: what
    if (.not. condition) error stop what
  end subroutine

  subroutine messages()
    integer :: requests(2), status(MPI_STATUS_SIZE), got(3), count, which
    call MPI_Irecv(got, 3, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, requests(2), ierror)
    call MPI_Send([rank, 7], 2, MPI_INTEGER, 1 - rank, 9, MPI_COMM_WORLD, ierror)
    requests(1) = MPI_REQUEST_NULL
    call MPI_Waitany(2, requests, which, status, ierror)
    call MPI_Get_count(status, MPI_INTEGER, count, ierror)
    call check(which == 2 .and. count == 2 .and. requests(2) == MPI_REQUEST_NULL, 'Waitany')
    call check(status(MPI_SOURCE) == 1 - rank .and. status(MPI_TAG) == 9, 'status')
    call MPI_Irecv(got, 3, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_WORLD, requests(1), ierror)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, ierror)
    call MPI_Recv(got, 3, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierror)
    call check(all(MPI_STATUS_IGNORE >= 0) .and. all(MPI_STATUSES_IGNORE >= 0), 'ignored statuses')
  end subroutine

  subroutine add(from, into, count, datatype)
    integer :: count, datatype, from(count), into(count)
    if (datatype == MPI_INTEGER) into = into + from
  end subroutine

  subroutine reduction()
    integer :: op, values(2)
    values = [rank + 1, 10]
    call MPI_Op_create(add, .true., op, ierror)
    call MPI_Allreduce(MPI_IN_PLACE, values, 2, MPI_INTEGER, op, MPI_COMM_WORLD, ierror)
    call check(all(values == [3, 20]), 'Allreduce')
  end subroutine

  subroutine copy(comm, key, state, old, new, kept, code)
    integer :: comm, key, code
    integer(MPI_ADDRESS_KIND) :: state, old, new
    logical :: kept
    copied_from = comm
    new = old + state
    kept = .true.
    code = MPI_SUCCESS
  end subroutine

  subroutine attributes()
    integer(MPI_ADDRESS_KIND), parameter :: large = 2_8**40
    integer(MPI_ADDRESS_KIND) :: value
    integer :: key, comm, length
    character(MPI_MAX_OBJECT_NAME) :: name
    logical :: found
    call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_HOST, value, found, ierror)
    call check(found .and. value == MPI_PROC_NULL, 'MPI_HOST')
    call MPI_Comm_create_keyval(copy, MPI_COMM_NULL_DELETE_FN, key, large + 1, ierror)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, key, large, ierror)
    call MPI_Comm_dup(MPI_COMM_WORLD, comm, ierror)
    call MPI_Comm_get_attr(comm, key, value, found, ierror)
    call check(found .and. value == 2 * large + 1 .and. copied_from == MPI_COMM_WORLD, 'copied attribute')
    call MPI_Comm_set_name(comm, 'twin  ', ierror)
    call MPI_Comm_get_name(comm, name, length, ierror)
    call check(name == 'twin' .and. length == 4, 'name')
    call MPI_Comm_free(comm, ierror)
    call check(comm == MPI_COMM_NULL, 'freed')
  end subroutine

  subroutine listen(object, code)
    integer :: object, code
    heard = [object, code]
  end subroutine

  ! A file's handle has 8 bytes in C, and must not spill into its neighbour here.
  subroutine files()
    integer :: file(2), handler, mode
    integer, parameter :: wanted = MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE
    character(300) :: path
    call get_command_argument(1, path)
    file = 77
    call MPI_File_open(MPI_COMM_WORLD, path, wanted, MPI_INFO_NULL, file(1), ierror)
    call MPI_File_get_amode(file(1), mode, ierror)
    call MPI_File_create_errhandler(listen, handler, ierror)
    call MPI_File_set_errhandler(file(1), handler, ierror)
    call MPI_File_call_errhandler(file(1), MPI_ERR_IO, ierror)
    call check(mode == wanted .and. all(heard == [file(1), MPI_ERR_IO]), 'file')
    call MPI_File_close(file(1), ierror)
    call check(all(file == [MPI_FILE_NULL, 77]), 'closed file')
  end subroutine

  subroutine removed()
    integer :: datatype, extent, places(3), handler
    call MPI_Type_struct(2, [1, 1], [-4, 8], [MPI_INTEGER, MPI_REAL], datatype, ierror)
    call MPI_Type_extent(datatype, extent, ierror)
    call check(extent == 16, 'MPI_Type_struct')
    call MPI_Address(places(1), places(1), ierror)
    call MPI_Address(places(3), places(3), ierror)
    call MPI_Type_struct(2, [1, 1], [0, places(3) - places(1)], [MPI_INTEGER, MPI_UB], datatype, ierror)
    call MPI_Type_hvector(2, 1, 100, datatype, datatype, ierror)
    call MPI_Type_ub(datatype, extent, ierror)
    call check(extent == 108, 'MPI_UB')
    call MPI_Errhandler_create(listen, handler, ierror)
    call MPI_Errhandler_set(MPI_COMM_SELF, handler, ierror)
    call MPI_Comm_call_errhandler(MPI_COMM_SELF, MPI_ERR_OTHER, ierror)
    call check(all(heard == [MPI_COMM_SELF, MPI_ERR_OTHER]), 'MPI_Errhandler_create')
  end subroutine
end module

program legacy
  use binding
  call MPI_Init(ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
  call messages()
  call reduction()
  call attributes()
  call files()
  call removed()
  call MPI_Finalize(ierror)
end program
