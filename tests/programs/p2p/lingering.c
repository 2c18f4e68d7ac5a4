/* ranks: 2. The last of a tight loop of blocking sends arrives while its sender stays out of MPI.
 * Usage: lingering FILE, which the receiver makes once it has them all. */
#include "check.h"
#include <fcntl.h>
#include <unistd.h>

int main(int argc, char **argv) {
    /* The last two loops fill the sockets, since their receiver starts late. */
    static const int COUNTS[] = {9, 10, 31, 33, 5003, 20005, 701, 903}, LENGTHS[] = {1, 1, 1, 50, 1, 1, 2000, 2000};
    static int words[2000];
    MPI_Init(&argc, &argv);
    for (int loop = 0; loop < 8; loop++) {
        int count = COUNTS[loop], length = LENGTHS[loop];
        /* A transport holds sends back only while that has paid, so each loop follows one that nothing interrupts. */
        for (int i = 0; i < 3000; i++) {
            if (world_rank() == 0) MPI_Send(NULL, 0, MPI_INT, 1, 1, MPI_COMM_WORLD);
            else MPI_Recv(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        MPI_Barrier(MPI_COMM_WORLD);
        if (world_rank() == 1 && length > 1) usleep(50000);
        for (int i = 0; i < count; i++) {
            if (world_rank() == 0) {
                words[0] = words[length - 1] = i;
                MPI_Send(words, length, MPI_INT, 1, 0, MPI_COMM_WORLD);
            } else {
                MPI_Recv(words, length, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
                CHECK(words[0] == i && words[length - 1] == i);
            }
        }
        if (world_rank() == 1) CHECK(!close(creat(argv[1], 0600)));
        else while (unlink(argv[1])) usleep(1000);
    }
    return MPI_Finalize();
}
