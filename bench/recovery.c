/* Prints the milliseconds from a rank's death, in a loop of reductions, until every survivor has a shrunk communicator.
 * Usage: recovery VICTIM */
#include <mpi.h>

#include <mpi-ext.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec * 1e-9;
}

int main(int argc, char **argv) {
    MPI_Comm comm, fewer;
    int rank, size, left, one = 1, count;
    MPI_Init(&argc, &argv);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);

    double death = now() + 0.2;
    MPI_Bcast(&death, 1, MPI_DOUBLE, 0, comm);
    if (rank == atoi(argv[1])) {
        timer_t timer;
        struct itimerspec moment = {.it_value = {(time_t)death, (death - (time_t)death) * 1e9}};
        timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL}, &timer);
        timer_settime(timer, TIMER_ABSTIME, &moment, NULL);
    }
    while (MPI_Allreduce(&one, &count, 1, MPI_INT, MPI_SUM, comm) == MPI_SUCCESS) {}
    MPIX_Comm_revoke(comm);
    MPIX_Comm_shrink(comm, &fewer);
    double took = now() - death;

    MPI_Comm_size(fewer, &left);
    MPI_Comm_rank(fewer, &rank);
    MPI_Allreduce(MPI_IN_PLACE, &took, 1, MPI_DOUBLE, MPI_MAX, fewer);
    if (rank == 0 && left == size - 1) printf("took %f\n", took * 1e3), fflush(stdout);
    return MPI_Finalize();
}
