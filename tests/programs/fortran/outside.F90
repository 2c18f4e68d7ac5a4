! Files and new processes: sections in I/O, data representations, and lists of strings. It takes a file's name.
#include "either.h"

module representation
  use MPI_MODULE
  implicit none
contains
  ! Stores each integer's negative.
#ifdef F08
  subroutine negate(user, datatype, n, file, position, state, e)
    use iso_c_binding
    type(c_ptr), value :: user, file
    integer, pointer :: values(:), stored(:)
#else
  subroutine negate(values, datatype, n, stored, position, state, e)
    integer :: values(*), stored(*)
#endif
    HANDLE(MPI_Datatype) :: datatype
    integer :: n, e
    integer(MPI_OFFSET_KIND) :: position
    integer(MPI_ADDRESS_KIND) :: state
#ifdef F08
    call c_f_pointer(user, values, [position + n])
    call c_f_pointer(file, stored, [n])
#endif
    stored(:n) = -values(position + 1:position + n)
    e = merge(MPI_SUCCESS, MPI_ERR_OTHER, datatype == MPI_INTEGER .and. state == 9)
  end subroutine

  subroutine measure(datatype, extent, state, e)
    HANDLE(MPI_Datatype) :: datatype
    integer(MPI_ADDRESS_KIND) :: extent, state
    integer :: e
    extent = storage_size(e) / 8
    e = merge(MPI_SUCCESS, MPI_ERR_OTHER, datatype == MPI_INTEGER .and. state == 9)
  end subroutine
end module

program outside
  use checking
  use representation
  implicit none
  character(1000) :: self, words(2)
  integer :: e
  HANDLE(MPI_Comm) :: parent

  call MPI_Init(e)
  call get_command_argument(0, self)
  call get_command_argument(1, words(1))
  call get_command_argument(2, words(2))
  call MPI_Comm_get_parent(parent, e)
  if (parent == MPI_COMM_NULL) then
    call files()
    call children()
  else
    call MPI_Send(words(:)(:3), 6, MPI_CHARACTER, 0, 0, parent, e)
    call MPI_Comm_disconnect(parent, e)
  end if
  call MPI_Finalize(e)

contains
  subroutine files()
    integer, asynchronous :: a(2, 4)
    HANDLE(MPI_File) :: file
    HANDLE(MPI_Request) :: request
    a = reshape([1, 0, 2, 0, 3, 0, 4, 0], shape(a))
    call MPI_File_open(WORLD, words(1), MPI_MODE_RDWR + MPI_MODE_CREATE, MPI_INFO_NULL, file, e)
    call MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL, e)
    call MPI_File_set_view(file, 0_8, MPI_INTEGER, MPI_INTEGER, 'external32', MPI_INFO_NULL, e)
    call MPI_File_iwrite_at(file, 0_8, a(1, :), 4, MPI_INTEGER, request, e)
    call MPI_Wait(request, MPI_STATUS_IGNORE, e)
    call MPI_File_read_all_begin(file, a(2, 4:1:-1), 4, MPI_INTEGER, e)
    call MPI_File_read_all_end(file, a(2, 4:1:-1), MPI_STATUS_IGNORE, e)
    CHECK(all(a(2, :) == [4, 3, 2, 1]))

    call MPI_Register_datarep('negative', MPI_CONVERSION_FN_NULL, negate, measure, 9_8, e)
    call MPI_File_set_view(file, 0_8, MPI_INTEGER, MPI_INTEGER, 'negative', MPI_INFO_NULL, e)
    call MPI_File_write_at(file, 0_8, a(:, 1), 2, MPI_INTEGER, MPI_STATUS_IGNORE, e)
    call MPI_File_read_at(file, 0_8, a(:, 2), 2, MPI_INTEGER, MPI_STATUS_IGNORE, e)
    CHECK(all(a(:, 2) == [-1, -4]))
    call MPI_File_close(file, e)
  end subroutine

  subroutine children()
    character(5) :: lists(2, 3)
    integer :: codes(3)
    HANDLE(MPI_Comm) :: others
    lists(1, :) = [' a b ', 'c    ', '     ']
    lists(2, :) = ['d    ', '     ', 'junk ']
    codes = -1
    call MPI_Comm_spawn_multiple(2, [self, self], lists, [1, 2], [MPI_INFO_NULL, MPI_INFO_NULL], 0, WORLD, others, codes, e)
    CHECK(all(codes == MPI_SUCCESS))
    call hear(others, ['a bc  ', 'd     ', 'd     '])
    call MPI_Comm_spawn(self, ['x', 'y', ' '], 1, MPI_INFO_NULL, 0, WORLD, others, MPI_ERRCODES_IGNORE, e)
    call hear(others, ['x  y  '])
    call MPI_Comm_spawn(self, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, others, MPI_ERRCODES_IGNORE, e)
    call hear(others, ['      '])
  end subroutine

  subroutine hear(others, wanted)
    HANDLE(MPI_Comm) :: others
    character(6) :: wanted(:), heard
    integer :: i
    do i = 1, size(wanted)
      call MPI_Recv(heard, 6, MPI_CHARACTER, i - 1, 0, others, MPI_STATUS_IGNORE, e)
      CHECK(heard == wanted(i))
    end do
    call MPI_Comm_disconnect(others, e)
  end subroutine
end program
