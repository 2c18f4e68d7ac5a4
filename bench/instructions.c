/* The calls whose instructions `instructions` counts. Rank 0 runs under callgrind, and writes one dump for each
 * batch, labelled with the case and its number of calls.
 *
 * A count must not depend on timing, so rank 1 does its part before rank 0 begins, and the two take turns through a
 * word of shared memory rather than through MPI. */
#include <mpi.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

#define WORLD MPI_COMM_WORLD
#define EACH(i) for (int i = 0; i < CALLS; i++)
enum { CALLS = 64, BATCHES = 12, MOST = 4096 };

static int rank, bytes;
static char out[CALLS][MOST], in[CALLS][MOST];
static MPI_Request requests[CALLS];
static MPI_Win win;
static MPI_Datatype vector;
static atomic_int *turns;

/* Returns once the other rank has got here as often as this one. */
static void meet(void) {
    int turn = ++turns[32 * rank];
    while (turns[32 * !rank] < turn) usleep(20);
}

static void dump(const char *name, int calls) {
    char label[64];
    snprintf(label, sizeof label, "%s %d %d", name, bytes, calls);
    CALLGRIND_DUMP_STATS_AT(label);
}
#define COUNT(name, calls, code) do { CALLGRIND_ZERO_STATS; code; dump(name, calls); } while (0)

static void give(void) { EACH(i) MPI_Send(out[i], bytes, MPI_CHAR, !rank, 0, WORLD); }
static void take(int from) { EACH(i) MPI_Recv(in[i], bytes, MPI_CHAR, from, 0, WORLD, MPI_STATUS_IGNORE); }
static void wait_all(void) { MPI_Waitall(CALLS, requests, MPI_STATUSES_IGNORE); }

static void sends(void) {
    if (rank == 0) COUNT("Send", CALLS, give());
    meet();
    if (rank == 1) take(0);
    meet();
    if (rank == 0) COUNT("Isend+Waitall", CALLS, {
        EACH(i) MPI_Isend(out[i], bytes, MPI_CHAR, 1, 0, WORLD, &requests[i]);
        wait_all();
    });
    meet();
    if (rank == 1) take(0);
}

/* Rank 1 has sent its messages when rank 0 begins. */
#define GIVEN(name, ...) do { if (rank == 1) give(); meet(); if (rank == 0) COUNT(name, CALLS, ({ __VA_ARGS__; })); meet(); } while (0)

/* The other ways to receive, each of a message that has come. */
static void other_receives(void) {
    MPI_Status status;
    int done;
    GIVEN("Probe+Recv", EACH(i) {
        MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
        MPI_Recv(in[i], bytes, MPI_CHAR, status.MPI_SOURCE, status.MPI_TAG, WORLD, MPI_STATUS_IGNORE);
    });
    GIVEN("Irecv+Test", EACH(i) {
        MPI_Irecv(in[i], bytes, MPI_CHAR, 1, 0, WORLD, requests);
        do MPI_Test(requests, &done, MPI_STATUS_IGNORE); while (!done);
    });
    MPI_Recv_init(in, bytes, MPI_CHAR, 1, 0, WORLD, requests);
    GIVEN("Start+Wait", EACH(i) MPI_Start(requests), MPI_Wait(requests, MPI_STATUS_IGNORE));
    MPI_Request_free(requests);
    GIVEN("Sendrecv", EACH(i) MPI_Sendrecv(out[i], bytes, MPI_CHAR, 1, 0, in[i], bytes, MPI_CHAR, 1, 0, WORLD, &status));
    if (rank == 1) take(0);
}

static void receives(void) {
    GIVEN("Recv", take(1));
    GIVEN("Recv-any-source", take(MPI_ANY_SOURCE));
    GIVEN("Irecv+Waitall", EACH(i) MPI_Irecv(in[i], bytes, MPI_CHAR, 1, 0, WORLD, &requests[i]); wait_all());
    if (bytes == 8) other_receives();
}

/* Rank 1 is waiting in the call when rank 0 makes it. */
#define LATE(name, call) do { meet(); if (rank == 0) { usleep(500); COUNT(name, 1, call); } else call; } while (0)

static void collectives(void) {
    LATE("Allreduce", MPI_Allreduce(out, in, bytes / 8, MPI_DOUBLE, MPI_SUM, WORLD));
    LATE("Bcast", MPI_Bcast(in, bytes, MPI_CHAR, 1, WORLD));
    if (bytes == 8) LATE("Barrier", MPI_Barrier(WORLD));
}

static void local(void) {
    if (rank == 1) return;
    COUNT("Put+Win_flush", CALLS, EACH(i) {
        MPI_Put(out, bytes, MPI_CHAR, 1, 0, bytes, MPI_CHAR, win);
        MPI_Win_flush(1, win);
    });
    if (bytes <= 64) COUNT("Pack", CALLS, EACH(i) MPI_Pack(out, bytes / 8, vector, in, MOST, &(int){0}, WORLD));
    if (bytes == 64) COUNT("Type_commit", CALLS, EACH(i) {
        MPI_Datatype once;
        MPI_Type_vector(bytes / 4, 1, 2, MPI_FLOAT, &once);
        MPI_Type_commit(&once);
        MPI_Type_free(&once);
    });
    if (bytes == 8) COUNT("Comm_rank", CALLS, EACH(i) MPI_Comm_rank(WORLD, &rank));
}

int main(int argc, char **argv) {
    void (*const groups[])(void) = {sends, receives, collectives, local};
    const int sizes[] = {8, 64, 1024};
    MPI_Win flags;
    MPI_Aint size;
    void *memory;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Win_allocate_shared(rank ? 0 : 256, 1, MPI_INFO_NULL, WORLD, &memory, &flags);
    MPI_Win_shared_query(flags, 0, &size, &(int){0}, &turns);
    MPI_Win_allocate(MOST, 1, MPI_INFO_NULL, WORLD, &memory, &win);
    MPI_Win_lock_all(0, win);
    MPI_Type_vector(2, 1, 2, MPI_FLOAT, &vector);
    MPI_Type_commit(&vector);
    for (int i = 0; i < 100; i++) MPI_Barrier(WORLD);
    for (int group = 0; group < 4; group++)
        for (int i = 0; i < 3 * BATCHES; i++) bytes = sizes[i / BATCHES], meet(), groups[group]();
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    MPI_Win_free(&flags);
    return MPI_Finalize();
}
