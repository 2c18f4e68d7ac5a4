! ranks: 3. The last dies, and the others agree, revoke and shrink.
#include "../fortran/either.h"

program shrink
  use checking
  use MPI_MODULE
#ifdef F08
  use mpi_f08_ext, only: MPIX_Comm_revoke, MPIX_ERR_REVOKED
#else
  use mpi_ext, only: MPIX_Comm_revoke, MPIX_ERR_REVOKED
#endif
  implicit none
  HANDLE(MPI_Comm) :: fewer
  HANDLE(MPI_Group) :: failed
  HANDLE(MPI_Request) :: request
  integer, asynchronous :: flag
  integer :: rank, n, code, e
  logical :: revoked

  call MPI_Init(e)
  call MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN, e)
  call MPI_Comm_rank(WORLD, rank, e)
  if (rank == 2) call MPI_Abort(MPI_COMM_SELF, 1, e)
  call MPI_Recv(n, 1, MPI_INTEGER, 2, 0, WORLD, MPI_STATUS_IGNORE, code)
  call MPI_Error_class(code, n, e)
  CHECK(n == MPIX_ERR_PROC_FAILED)
  call MPIX_Comm_get_failed(WORLD, failed, e)
  call MPI_Group_size(failed, n, e)
  CHECK(n == 1)
  call MPIX_Comm_ack_failed(WORLD, 3, n, e)
  CHECK(n == 1)

  flag = merge(-2, 7, rank == 0)
  call MPIX_Comm_iagree(WORLD, flag, request, e)
  call MPI_Wait(request, MPI_STATUS_IGNORE, e)
  CHECK(e == MPI_SUCCESS .and. flag == 6)
  call MPIX_Comm_revoke(WORLD, e)
  call MPIX_Comm_is_revoked(WORLD, revoked, e)
  call MPI_Barrier(WORLD, code)
  call MPI_Error_class(code, n, e)
  CHECK(revoked .and. n == MPIX_ERR_REVOKED)

  call MPIX_Comm_ishrink(WORLD, fewer, request, e)
  call MPI_Wait(request, MPI_STATUS_IGNORE, e)
  flag = 5 + rank
  call MPIX_Comm_agree(fewer, flag, e)
  CHECK(e == MPI_SUCCESS .and. flag == 4)
  call MPI_Comm_size(fewer, n, e)
  print '(i0, a)', n, ' ranks'
  call MPI_Finalize(e)
end program
