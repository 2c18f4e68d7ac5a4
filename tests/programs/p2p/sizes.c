/* ranks: 2. Messages of every size near any likely protocol boundary, expected and unexpected. */
#include "p2p.h"

enum { GUARD = 64, MOST = 4 << 20, SEEDS = 251 };
static unsigned char *source, *target;

/* Messages are windows on one patterned array, at shifting alignments. */
static void transfer(int bytes, int expected, int to) {
    static int serial;
    const unsigned char *message = source + ++serial % SEEDS;
    unsigned char *into = target + GUARD + serial % 13;
    MPI_Request receive = MPI_REQUEST_NULL, send = MPI_REQUEST_NULL;
    MPI_Status status;
    memset(into - GUARD, 0xEE, bytes + 2 * GUARD);
    if (rank == to && expected) MPI_Irecv(into, bytes + GUARD, MPI_BYTE, 0, 1, WORLD, &receive);
    if (expected) MPI_Barrier(WORLD);
    if (rank == 0) MPI_Isend(message, bytes, MPI_BYTE, to, 1, WORLD, &send);
    if (rank == to) {
        if (!expected) {
            MPI_Probe(0, 1, WORLD, &status);
            CHECK_STATUS(status, 0, 1, bytes);
            MPI_Irecv(into, bytes, MPI_BYTE, 0, 1, WORLD, &receive);
        }
        MPI_Wait(&receive, &status);
        CHECK_STATUS(status, 0, 1, bytes);
        CHECK_EQ(memcmp(into, message, bytes) ? bytes : -1, -1);
        for (int i = 0; i < GUARD; i++) CHECK(into[-1 - i] == 0xEE && into[bytes + i] == 0xEE);
    }
    MPI_Wait(&send, MPI_STATUS_IGNORE);
}

static void every_way(int bytes) {
    for (int way = 0; way < 4; way++) transfer(bytes, way % 2, way / 2);
}

/* Many sizes are in flight in both directions at once, and are received in the opposite order. */
static void crossing(void) {
    enum { MESSAGES = 200 };
    MPI_Request requests[2 * MESSAGES];
    unsigned char *in[MESSAGES];
    int sizes[MESSAGES];
    for (int i = 0; i < MESSAGES; i++) {
        sizes[i] = (1 << i % 20) + i;
        MPI_Isend(source + i, sizes[i], MPI_BYTE, 1 - rank, i, WORLD, &requests[i]);
    }
    for (int i = MESSAGES - 1; i >= 0; i--)
        MPI_Irecv(in[i] = malloc(sizes[i]), sizes[i], MPI_BYTE, 1 - rank, i, WORLD, &requests[MESSAGES + i]);
    MPI_Waitall(2 * MESSAGES, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < MESSAGES; i++) {
        CHECK(!memcmp(in[i], source + i, sizes[i]));
        free(in[i]);
    }
}

int main(void) {
    start();
    source = filled(MOST + 1024, 0);
    target = malloc(MOST + 1024);
    for (int bytes = 0; bytes < 300; bytes++) every_way(bytes);
    /* A limit is a round number, less the room that headers take. */
    for (int round = 512; round <= 128 << 10; round *= 2)
        for (int header = 0; header <= 96; header += 8)
            for (int bytes = round - header; bytes <= round - header + 1; bytes++) every_way(bytes);
    for (int round = 256 << 10; round <= MOST; round *= 2)
        for (int bytes = round - 1; bytes <= round + 1; bytes++) every_way(bytes);
    RUN(crossing());
    return MPI_Finalize();
}
