/* A signal that the program blocks, in order to wait for it, reaches none of the library's threads.
 * A process that is alone first spawns another. */
#include "check.h"
#include <signal.h>
#include <unistd.h>

int main(int argc, char **argv) {
    MPI_Comm other;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&other);
    if (other == MPI_COMM_NULL && world_size() == 1)
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
    MPI_Barrier(other == MPI_COMM_NULL ? MPI_COMM_WORLD : other);

    sigset_t wanted;
    int taken;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    CHECK_EQ(pthread_sigmask(SIG_BLOCK, &wanted, NULL), 0);
    CHECK_EQ(kill(getpid(), SIGUSR1), 0);
    CHECK_EQ(sigwait(&wanted, &taken), 0);
    CHECK_EQ(taken, SIGUSR1);

    if (other != MPI_COMM_NULL) MPI_Comm_disconnect(&other);
    return MPI_Finalize();
}
