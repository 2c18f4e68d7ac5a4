/* What the programs that outlive their ranks share. */
#include <signal.h>

#include "check.h"
#if __has_include(<mpi-ext.h>) && !defined(MPICH)
#include <mpi-ext.h>
#endif

static inline int rank_in(MPI_Comm comm) {
    int rank;
    MPI_Comm_rank(comm, &rank);
    return rank;
}

static inline int size_of(MPI_Comm comm) {
    int size;
    MPI_Comm_size(comm, &size);
    return size;
}

/* Whether a call has succeeded. Nothing but a failure or a revocation may keep it from that. */
#define WORKS(call) works((call), #call, __FILE__, __LINE__)

static inline int works(int code, const char *text, const char *file, int line) {
    int class = error_class(code);
    if (class == MPIX_ERR_PROC_FAILED || class == MPIX_ERR_REVOKED) return 0;
    check_equal(class, MPI_SUCCESS, text, file, line);
    return 1;
}

/* Whether all are alive and have set `flag`. Every survivor gets the same answer. */
static inline int all_agree(MPI_Comm comm, int flag) {
    return WORKS(MPIX_Comm_agree(comm, &flag)) && flag;
}

static inline void shrink(MPI_Comm *comm) {
    MPI_Comm fewer;
    CHECK_ERROR(MPIX_Comm_shrink(*comm, &fewer), MPI_SUCCESS);
    CHECK_ERROR(MPI_Comm_free(comm), MPI_SUCCESS);
    *comm = fewer;
}
