/* ranks: 2. While the main thread, at MPI_THREAD_FUNNELED, is inside a call, another opens a session and
 * communicates, and makes a mistake in a call that any thread may make. */
#include "check.h"
#include <pthread.h>
#include <unistd.h>

static void *library(void *unused) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    usleep(20000);
    for (int i = 0; i < 20000; i++) CHECK_ERROR(MPI_Info_set(MPI_INFO_NULL, "key", "value"), MPI_ERR_INFO);
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "library", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    int rank;
    MPI_Comm_rank(comm, &rank);
    for (int i = 0, got; i < 200000; i++) {
        MPI_Sendrecv(&i, 1, MPI_INT, rank, 0, &got, 1, MPI_INT, rank, 0, comm, MPI_STATUS_IGNORE);
        CHECK_EQ(got, i);
    }
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
    __atomic_store_n((int *)unused, 1, __ATOMIC_RELAXED);
    return NULL;
}

int main(int argc, char **argv) {
    int level, done = 0, all_done = 0;
    pthread_t thread;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    return_errors();
    pthread_create(&thread, NULL, library, &done);
    while (!all_done) {
        int mine = __atomic_load_n(&done, __ATOMIC_RELAXED);
        MPI_Allreduce(&mine, &all_done, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    }
    pthread_join(thread, NULL);
    return MPI_Finalize();
}
