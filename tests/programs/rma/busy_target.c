/* ranks: 2. With no parameter set, a passive epoch on the program's own memory ends while its target sleeps. */
#include "check.h"
#include <unistd.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    volatile long *memory = calloc(512, sizeof *memory);
    long seven = 7, before;
    MPI_Win win;
    MPI_Win_create((void *)memory, 512 * sizeof *memory, sizeof *memory, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Barrier(MPI_COMM_WORLD);
    /* The third word shows that the first epoch is over. */
    while (world_rank() == 1 && !memory[2]) usleep(1000);
    for (int word = 1; world_rank() == 0 && word <= 2; word++) {
        usleep(50000);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
        MPI_Put(&seven, 1, MPI_LONG, 1, 0, 1, MPI_LONG, win);
        MPI_Fetch_and_op(&seven, &before, MPI_LONG, 1, word, MPI_SUM, win);
        MPI_Win_unlock(1, win);
        CHECK_EQ(before, 0);
    }
    MPI_Win_free(&win);
    CHECK(world_rank() == 0 || (memory[0] == 7 && memory[1] == 7));
    return MPI_Finalize();
}
