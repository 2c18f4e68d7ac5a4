/* ranks: 2. Rank 0 works on mpi://SELF before rank 1 has made any call, and then they meet.
 * Usage: lone_session FOLDER. */
#include "check.h"
#include <unistd.h>

static int errors;
static void count_error(MPI_Comm *comm, int *code, ...) { errors += *comm == MPI_COMM_NULL; }

static int sum_over(MPI_Session session, const char *set) {
    MPI_Group group;
    MPI_Comm comm;
    MPI_Errhandler handler;
    int sum = 1, before = errors;
    MPI_Group_from_session_pset(session, set, &group);
    MPI_Comm_create_errhandler(count_error, &handler);
    CHECK_ERROR(MPI_Comm_create_from_group(group, set, MPI_INFO_NULL, handler, NULL), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Intercomm_create_from_groups(group, 0, group, 0, NULL, MPI_INFO_NULL, handler, &comm), MPI_ERR_ARG);
    CHECK_EQ(errors, before + 2);
    MPI_Comm_create_from_group(group, set, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm);
    int me;
    MPI_Comm_rank(comm, &me);
    MPI_Sendrecv_replace(&sum, 1, MPI_INT, me, 0, me, 0, comm, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    MPI_Errhandler_free(&handler);
    return sum;
}

int main(int argc, char **argv) {
    MPI_Session session;
    CHECK(chdir(argv[1]) == 0);
    int is_late = atoi(getenv("OMPI_COMM_WORLD_RANK"));
    while (is_late && unlink("done") != 0) usleep(10000);
    CHECK_ERROR(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, NULL), MPI_ERR_ARG);
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    CHECK_EQ(sum_over(session, "mpi://SELF"), 1);
    if (!is_late) fclose(fopen("done", "w"));
    CHECK_EQ(sum_over(session, "mpi://WORLD"), 2);
    return MPI_Session_finalize(&session);
}
