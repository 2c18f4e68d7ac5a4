/* Two ranks use a window that is larger than they may lock, and send all of its memory. */
#include "check.h"

enum { LEN = 128 << 20 };

int main(int argc, char **argv) {
    char *memory = calloc(LEN, 1), mark = 7;
    MPI_Win win;
    MPI_Init(&argc, &argv);
    MPI_Win_create(memory, LEN, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_fence(0, win);
    if (world_rank() == 1) MPI_Put(&mark, 1, MPI_CHAR, 0, LEN - 1, 1, MPI_CHAR, win);
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
    if (world_rank() == 0) MPI_Send(memory, LEN, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
    else MPI_Recv(memory, LEN, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_EQ(memory[LEN - 1], mark);
    return MPI_Finalize();
}
