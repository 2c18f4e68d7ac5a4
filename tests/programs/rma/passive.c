/* Rank 1 makes no MPI call until rank 0's put has reached its memory. */
#include "check.h"
#include <unistd.h>

int main(int argc, char **argv) {
    static volatile int flag;
    int one = 1;
    MPI_Win win;
    MPI_Init(&argc, &argv);
    MPI_Win_create((void *)&flag, sizeof flag, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    int rank = world_rank();
    if (rank == 0) {
        usleep(100000);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
        MPI_Put(&one, 1, MPI_INT, 1, 0, 1, MPI_INT, win);
        MPI_Win_unlock(1, win);
    }
    while (rank == 1 && !flag) usleep(1000);
    MPI_Win_free(&win);
    return MPI_Finalize();
}
