! Lets a program use mpi_f08 (with -DF08) or mpi, and check its results.
#ifdef F08
#define MPI_MODULE mpi_f08
#define HANDLE(name) type(name)
#define STATUS(name) type(MPI_Status) :: name
#define STATUSES(name, n) type(MPI_Status) :: name(n)
#define FIELD(status, field) status%field
#define FIELD_OF(statuses, i, field) statuses(i)%field
#else
#define MPI_MODULE mpi
#define HANDLE(name) integer
#define STATUS(name) integer :: name(MPI_STATUS_SIZE)
#define STATUSES(name, n) integer :: name(MPI_STATUS_SIZE, n)
#define FIELD(status, field) status(field)
#define FIELD_OF(statuses, i, field) statuses(field, i)
#endif
#define CHECK(condition) call require(condition, __LINE__)
#define WORLD MPI_COMM_WORLD

module checking
  implicit none
contains
  subroutine require(holds, line)
    logical, intent(in) :: holds
    integer, intent(in) :: line
    if (holds) return
    write (0, '(a, i0)') 'failed at line ', line
    error stop 1
  end subroutine
end module
