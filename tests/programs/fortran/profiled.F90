! A profiler as the standard's example has it, which replaces a procedure by its specific name.
#include "either.h"
#ifdef F08
#define SPECIFIC MPI_Isend_f08ts
#define OPTIONAL , optional
#else
#define SPECIFIC MPI_Isend_fts
#define OPTIONAL
#endif

module seen
  integer :: calls = 0, elements = 0
end module

subroutine SPECIFIC(buf, count, datatype, dest, tag, comm, request, ierror)
  use MPI_MODULE, replaced => SPECIFIC
  use seen
  implicit none
  type(*), dimension(..), asynchronous :: buf
  integer :: count, dest, tag
  HANDLE(MPI_Datatype) :: datatype
  HANDLE(MPI_Comm) :: comm
  HANDLE(MPI_Request) :: request
  integer OPTIONAL :: ierror
  calls = calls + 1
  elements = elements + size(buf)
  call PMPI_Isend(buf, count, datatype, dest, tag, comm, request, ierror)
end subroutine

program profiled
  use checking
  use MPI_MODULE
  use seen
  implicit none
  type triple
    character(2) :: text
    character :: letter
  end type
  type(triple), asynchronous :: triples(3) = [triple('ab', '-'), triple('cd', '-'), triple('ef', '-')]
  character(6) :: letters
  integer, asynchronous :: a(2, 3) = reshape([1, 2, 3, 4, 5, 6], [2, 3])
  integer :: b(3), e
  HANDLE(MPI_Request) :: requests(2)
  call MPI_Init(e)
  call MPI_Isend(a(2, 3:1:-1), 3, MPI_INTEGER, 0, 0, WORLD, requests(1), e)
  call MPI_Isend(triples%text, 6, MPI_CHARACTER, 0, 0, WORLD, requests(2), e)
  call MPI_Recv(b, 3, MPI_INTEGER, 0, 0, WORLD, MPI_STATUS_IGNORE, e)
  call MPI_Recv(letters, 6, MPI_CHARACTER, 0, 0, WORLD, MPI_STATUS_IGNORE, e)
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, e)
  CHECK(all(b == [6, 4, 2]) .and. letters == 'abcdef')
  CHECK(calls == 2 .and. elements == 6)
  call MPI_Finalize(e)
end program
