/* Collectives beside one another and beside other traffic. Usage: together CASE */
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD

static int rank, size;

static void sum(MPI_Comm comm, int term) {
    int total = term + rank;
    MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_INT, MPI_SUM, comm);
    CHECK_EQ(total, size * term + size * (size - 1) / 2);
}

/* Gives a communicator its shared memory. */
static void warm_up(MPI_Comm comm) {
    for (int i = 0; i < 20; i++) sum(comm, i);
}

/* Many calls are under way at once, and the persistent ones start in a different order on each rank. */
static void overlap(void) {
    enum { CALLS = 60 };
    int in[CALLS], out[CALLS];
    MPI_Request requests[CALLS];
    for (int i = 0; i < CALLS / 2; i++) MPI_Scan_init(&in[i], &out[i], 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[i]);
    for (int round = 0; round < 12; round++) {
        for (int i = 0; i < CALLS; i++) in[i] = 100 * round + i;
        for (int i = 0; i < CALLS / 2; i++) {
            MPI_Start(&requests[(i + 7 * rank) % (CALLS / 2)]);
            MPI_Iscan(&in[CALLS / 2 + i], &out[CALLS / 2 + i], 1, MPI_INT, MPI_SUM, WORLD, &requests[CALLS / 2 + i]);
        }
        sum(WORLD, round);
        MPI_Waitall(CALLS, requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < CALLS; i++) CHECK_EQ(out[i], (rank + 1) * in[i]);
    }
    for (int i = 0; i < CALLS / 2; i++) MPI_Request_free(&requests[i]);
}

/* Rank 1 reaches the barrier only if rank 0, which is in it, answers a synchronous send. */
static void progress(void) {
    static char bytes[1 << 20];
    MPI_Request request;
    warm_up(WORLD);
    if (rank == 0) MPI_Irecv(bytes, sizeof bytes, MPI_BYTE, 1, 0, WORLD, &request);
    if (rank == 1) usleep(50000), MPI_Ssend(bytes, sizeof bytes, MPI_BYTE, 0, 0, WORLD);
    MPI_Barrier(WORLD);
    if (rank == 0) MPI_Wait(&request, MPI_STATUS_IGNORE);

    /* The same when rank 0 is always the last to arrive, and so never waits. */
    MPI_Barrier(WORLD);
    if (rank == 0) MPI_Irecv(bytes, 1, MPI_BYTE, 1, 0, WORLD, &request);
    if (rank == 1) usleep(2000), MPI_Issend(bytes, 1, MPI_BYTE, 0, 0, WORLD, &request);
    for (int done = 0; !done;) {
        if (rank == 0) usleep(5000);
        if (rank == 1) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        MPI_Bcast(&done, 1, MPI_INT, 1, WORLD);
    }
    if (rank == 0) MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static double cpu_seconds(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_utime.tv_sec + usage.ru_stime.tv_sec + (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

static void barriers(void) {
    MPI_Request requests[20];
    for (int i = 0; i < COUNT_OF(requests); i++) MPI_Ibarrier(WORLD, &requests[i]);
    MPI_Waitall(COUNT_OF(requests), requests, MPI_STATUSES_IGNORE);
}

/* Ranks wait for a late writer, then the root for a late reader, and then nonblocking calls for one another. */
static void idle(void) {
    static char bytes[4 << 20];
    warm_up(WORLD);
    barriers();
    MPI_Bcast(bytes, sizeof bytes, MPI_BYTE, 0, WORLD);
    double start = cpu_seconds();
    if (rank == 1) usleep(500000);
    sum(WORLD, 1);
    if (rank == 1) usleep(500000);
    MPI_Bcast(bytes, sizeof bytes, MPI_BYTE, 0, WORLD);
    if (rank == 1) usleep(500000);
    barriers();
    CHECK(cpu_seconds() - start < 0.25);
}

static void add_calling_mpi(void *in, void *inout, int *len, MPI_Datatype *type) {
    MPI_Reduce_local(in, inout, *len, *type, MPI_SUM);
}

static void *one_thread(void *argument) {
    MPI_Comm comm = *(MPI_Comm *)argument;
    MPI_Op op;
    MPI_Op_create(add_calling_mpi, 1, &op);
    for (int i = 0, id = MPI_Comm_toint(comm) % 100; i < 100; i++) {
        int one = 1, count = 0;
        MPI_Request request;
        MPI_Iallreduce(&one, &count, 1, MPI_INT, op, comm, &request);
        MPI_Bcast(&id, 1, MPI_INT, i % size, comm);
        if (i % 25 == rank) usleep(10000);
        sum(comm, id + i);
        MPI_Allreduce(MPI_IN_PLACE, &one, 0, MPI_INT, op, comm);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, op, comm);
        CHECK_EQ(count, size * size);
    }
    MPI_Op_free(&op);
    return NULL;
}

static void threads(void) {
    pthread_t threads[4];
    MPI_Comm comms[4];
    for (int i = 0; i < 4; i++) MPI_Comm_dup(WORLD, &comms[i]);
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, one_thread, &comms[i]);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
}

/* More communicators than may have shared memory, and then more again once those are freed. */
static void many(void) {
    MPI_Comm comms[70];
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < COUNT_OF(comms); i++) MPI_Comm_dup(WORLD, &comms[i]), warm_up(comms[i]);
        for (int i = 0; i < COUNT_OF(comms); i++) MPI_Comm_free(&comms[i]);
    }
}

/* No rank may open the descriptors of a process that is not dumpable, unless it is root's. */
static void denied(void) {
    for (int i = 0; i < 2; i++) sum(WORLD, i);
    CHECK(geteuid() != 0 || setuid(65534) == 0);
    prctl(PR_SET_DUMPABLE, 0);
    warm_up(WORLD);
}

int main(int argc, char **argv) {
    const struct { const char *name; void (*run)(void); } cases[] = {
        {"overlap", overlap}, {"progress", progress}, {"idle", idle}, {"threads", threads}, {"many", many}, {"denied", denied}};
    int provided, chosen = 0;
    while (strcmp(cases[chosen].name, argv[1])) CHECK(++chosen < COUNT_OF(cases));
    MPI_Init_thread(&argc, &argv, cases[chosen].run == threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    rank = world_rank(), size = world_size();
    cases[chosen].run();
    return MPI_Finalize();
}
