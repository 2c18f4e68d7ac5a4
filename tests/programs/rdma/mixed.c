/* All ranks add to one word, which an adapter can do. In the middle of that one of them adds to a block that has the
 * word, which it cannot. Nothing may be lost, and no two fetches may give the same. Usage: mixed WINDOWS. */
#include "check.h"

enum { BLOCK = 3000, STEPS = 24 };

int main(int argc, char **argv) {
    static long ones[BLOCK], fetched[STEPS], all[64 * STEPS];
    MPI_Init(&argc, &argv);
    int rank = world_rank(), size = world_size();
    for (int i = 0; i < BLOCK; i++) ones[i] = 1;
    for (int round = 0; round < atoi(argv[1]); round++) {
        long *memory;
        int target = round % size, odd_one = round / size % size;
        MPI_Win win;
        MPI_Win_allocate(sizeof ones, sizeof *ones, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
        memset(memory, 0, sizeof ones);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Win_lock_all(0, win);
        for (int step = 0; step < STEPS; step++) {
            if (rank == odd_one && step == round % STEPS)
                MPI_Accumulate(ones, BLOCK, MPI_LONG, target, 0, BLOCK, MPI_LONG, MPI_SUM, win);
            MPI_Accumulate(ones, 1, MPI_LONG, target, 0, 1, MPI_LONG, MPI_SUM, win);
            MPI_Fetch_and_op(ones, fetched + step, MPI_LONG, target, 0, MPI_SUM, win);
            if (step % 3 == 0) MPI_Win_flush(target, win);
        }
        MPI_Win_unlock_all(win);
        for (int step = 1; step < STEPS; step++) CHECK(fetched[step] >= fetched[step - 1] + 2);
        MPI_Allgather(fetched, STEPS, MPI_LONG, all, STEPS, MPI_LONG, MPI_COMM_WORLD);
        for (int i = 0; i < size * STEPS; i++)
            for (int j = 0; j < i; j++) CHECK(all[i] != all[j]);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win);
        if (rank == target) CHECK_EQ(memory[0], 2 * STEPS * size + 1);
        if (rank == target) CHECK_EQ(memory[BLOCK - 1], 1);
        MPI_Win_unlock(rank, win);
        MPI_Win_free(&win);
    }
    return MPI_Finalize();
}
