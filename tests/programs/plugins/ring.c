/* Passes messages of many sizes around a ring, in each way that a messaging layer must serve. */
#include "check.h"

static unsigned char byte_of(int rank, int len, int at) { return (unsigned char)(rank * 31 + len + at + at / 251); }

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank = world_rank(), size = world_size(), next = (rank + 1) % size, previous = (rank + size - 1) % size;
    static unsigned char out[300000], in[300000];
    const int lengths[] = {0, 1, 8, 1000, 40000, sizeof out};
    for (int round = 0; round < 3 * COUNT_OF(lengths); round++) {
        int len = lengths[round / 3], count;
        for (int at = 0; at < len; at++) out[at] = byte_of(rank, len, at);
        MPI_Request request;
        MPI_Status status;
        MPI_Message message;
        (round % 2 ? MPI_Issend : MPI_Isend)(out, len, MPI_BYTE, next, round, MPI_COMM_WORLD, &request);
        if (round % 3 == 0) {
            MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &message, &status);
            MPI_Mrecv(in, sizeof in, MPI_BYTE, &message, &status);
        } else {
            MPI_Recv(in, sizeof in, MPI_BYTE, previous, round, MPI_COMM_WORLD, &status);
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Get_count(&status, MPI_BYTE, &count);
        CHECK(status.MPI_SOURCE == previous && status.MPI_TAG == round && count == len);
        for (int at = 0; at < len; at++) CHECK_EQ(in[at], byte_of(previous, len, at));
    }

    MPI_Request never;
    MPI_Status status;
    int cancelled;
    MPI_Irecv(in, 1, MPI_BYTE, previous, 999, MPI_COMM_WORLD, &never);
    MPI_Cancel(&never);
    MPI_Wait(&never, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(cancelled);

    if (rank == 0) puts("the ring is whole");
    MPI_Finalize();
    return 0;
}
