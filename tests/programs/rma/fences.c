/* Each epoch overwrites or reads what other ranks moved in the one before, so none may overtake a long transfer. */
#include "windows.h"

enum { LONGEST = 200000 };

int main(int argc, char **argv) {
    static long given[LONGEST], got[LONGEST];
    MPI_Init(&argc, &argv);
    int rank = world_rank(), size = world_size();
    for (flavor = 0; flavor < FLAVORS; flavor++) {
        make_window(2 * LONGEST, MPI_INFO_NULL);
        MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
        for (long round = 0; round < 40; round++) {
            int writer = round % size, keeper = (round + 1) % size, reader = (round + 2) % size;
            int count = (int[]){1, 700, 9000, 40000, LONGEST}[round % 5];
            for (int i = 0; i < count; i++) given[i] = round << 32 | i, got[i] = -1;
            if (rank == writer) MPI_Put(given, count, MPI_LONG, keeper, at(keeper, 0), count, MPI_LONG, win);
            MPI_Win_fence(0, win);
            if (rank == reader) MPI_Get(got, count, MPI_LONG, keeper, at(keeper, 0), count, MPI_LONG, win);
            if (rank == keeper) MPI_Put(memory, count, MPI_LONG, writer, at(writer, LONGEST), count, MPI_LONG, win);
            MPI_Win_fence(0, win);
            if (rank == reader) CHECK(!memcmp(got, given, count * sizeof *got));
            if (rank == writer) CHECK(!memcmp(memory + LONGEST, given, count * sizeof *got));
            if (rank == reader) MPI_Put(got, 1, MPI_LONG, keeper, at(keeper, count - 1), 1, MPI_LONG, win);
            MPI_Win_fence(0, win);
            if (rank == keeper) CHECK(memory[count - 1] == given[0]);
            MPI_Win_fence(0, win);
        }
        free_window();
    }
    return MPI_Finalize();
}
