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

/* Two synchronous messages each way at once. With a stride of 2 they are packed, and with `swapping` their sender has receives posted. */
static void synchronous(int bytes, int stride, int swapping) {
    enum { RUN_LENGTH = 1000 };
    MPI_Datatype runs;
    MPI_Request requests[4];
    int count = bytes / RUN_LENGTH, length = count * RUN_LENGTH;
    MPI_Type_vector(count, RUN_LENGTH, stride * RUN_LENGTH, MPI_BYTE, &runs);
    MPI_Type_commit(&runs);
    memset(target, 0, 2 * length);
    for (int step = 0; step < 2; step++)
        for (int i = 0; i < 2; i++)
            if (step == swapping) MPI_Issend(source + i, 1, runs, 1 - rank, i, WORLD, &requests[i]);
            else MPI_Irecv(target + i * length, length, MPI_BYTE, 1 - rank, i, WORLD, &requests[2 + i]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < 2; i++)
        for (int at = 0; at < length; at += RUN_LENGTH)
            CHECK(!memcmp(target + i * length + at, source + i + stride * at, RUN_LENGTH));
    MPI_Type_free(&runs);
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
    for (int bytes = 20000; bytes < 1500000; bytes += bytes / 3)
        for (int way = 0; way < 4; way++) synchronous(bytes, 1 + way % 2, way / 2);
    RUN(crossing());
    return MPI_Finalize();
}
