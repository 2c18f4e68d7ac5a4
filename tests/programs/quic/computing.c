/* Rank 1 stays out of MPI for SECONDS at a time: before its first connection, and then with it
 * open. Rank 0 finishes first, with its last message still unread. Usage: computing SECONDS */
#include "check.h"
#include <unistd.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    for (int round = 0; round < 2; round++) {
        int value = round;
        if (world_rank() == 0) {
            MPI_Send(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
            continue;
        }
        sleep(atoi(argv[1]));
        value = -1;
        MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(value, round);
    }
    return MPI_Finalize();
}
