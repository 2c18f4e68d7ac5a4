/* ranks: 2. A send that has returned arrives while its sender stays out of MPI, even behind a burst that filled the transport.
 * Usage: left_behind FILE, which the receiver makes once it has the message. */
#include "check.h"
#include <fcntl.h>
#include <unistd.h>

enum { LONGEST_BURST = 2500, LENGTH = 200 };

int main(int argc, char **argv) {
    static char bytes[LENGTH];
    static MPI_Request requests[LONGEST_BURST];
    MPI_Init(&argc, &argv);
    for (int count = 0; count < LONGEST_BURST; count += 13) {
        int word = world_rank() == 0 ? count : 0;
        MPI_Barrier(MPI_COMM_WORLD);
        if (world_rank() == 0) {
            for (int i = 0; i < count; i++) MPI_Isend(bytes, LENGTH, MPI_CHAR, 1, 0, MPI_COMM_WORLD, &requests[i]);
            MPI_Send(&word, 1, MPI_INT, 1, 1, MPI_COMM_WORLD);
            while (unlink(argv[1])) usleep(1000);
            MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
        } else {
            usleep(3000);
            MPI_Recv(&word, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            CHECK(word == count && !close(creat(argv[1], 0600)));
            for (int i = 0; i < count; i++) MPI_Recv(bytes, LENGTH, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    }
    return MPI_Finalize();
}
