/* ranks: 2. Behaviour under load and while idle. Usage: load CASE [MESSAGES]. */
#include "p2p.h"
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum { MILLION = 1000000 };
static int values[MILLION];
static MPI_Request requests[MILLION];

static long peak_mib(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss / 1024;
}

/* A long wait costs under 5% of a core. */
static void idle(void) {
    clock_t before = clock();
    if (rank == 0) sleep(2);
    MPI_Barrier(WORLD);
    CHECK(clock() - before < 2 * CLOCKS_PER_SEC / 20);
}

/* A receiver that is busy polling for something else grows by less than 64 MiB, and loses nothing. */
static void flood(void) {
    int message[256] = {0}, found;
    long before = peak_mib();
    for (double end = MPI_Wtime() + 1; rank == 1 && MPI_Wtime() < end;)
        MPI_Iprobe(1, 1, WORLD, &found, MPI_STATUS_IGNORE);
    for (int i = 0; i < 200000; i++) {
        if (rank == 0) message[255] = i, MPI_Send(message, 256, MPI_INT, 1, 0, WORLD);
        else MPI_Recv(message, 256, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(message[255], i);
    }
    CHECK(peak_mib() - before < 64);
}

/* Flow control never holds back the one message that the receiver is waiting for. */
static void backlog(int messages) {
    if (rank == 0) {
        for (int i = 0; i < messages; i++) values[i] = i, MPI_Isend(&values[i], 1, MPI_INT, 1, 0, WORLD, &requests[i]);
        MPI_Send(NULL, 0, MPI_INT, 1, 1, WORLD);
        MPI_Waitall(messages, requests, MPI_STATUSES_IGNORE);
        return;
    }
    MPI_Recv(NULL, 0, MPI_INT, 0, 1, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < messages; i++) {
        MPI_Recv(&values[i], 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(values[i], i);
    }
}

/* All the receives are live at once, and are matched last first. In quadratic time a million would never end. */
static void live(int messages) {
    for (int i = 0; rank == 1 && i < messages; i++) MPI_Irecv(&values[i], 1, MPI_INT, 0, i, WORLD, &requests[i]);
    MPI_Barrier(WORLD);
    for (int i = messages - 1; rank == 0 && i >= 0; i--) values[i] = i, MPI_Isend(&values[i], 1, MPI_INT, 1, i, WORLD, &requests[i]);
    MPI_Waitall(messages, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < messages; i++) CHECK_EQ(values[i], i);
}

/* Small messages never overtake large ones. */
static void ordering(void) {
    for (int i = 0; i < 200000; i++) {
        int count = i % 100 ? 1 + i % 7 : 40000;
        if (rank == 0) {
            values[0] = values[count - 1] = i;
            MPI_Send(values, count, MPI_INT, 1, 3, WORLD);
            continue;
        }
        MPI_Status status;
        MPI_Probe(MPI_ANY_SOURCE, 3, WORLD, &status);
        CHECK_EQ(count_in(&status, MPI_INT), count);
        MPI_Recv(values, count, MPI_INT, status.MPI_SOURCE, 3, WORLD, MPI_STATUS_IGNORE);
        CHECK(values[0] == i && values[count - 1] == i);
    }
}

/* What a rank has sent still arrives after it has entered MPI_Finalize. */
static void parting(void) {
    if (rank == 0) {
        for (int i = 0; i < 20000; i++) MPI_Send(&i, 1, MPI_INT, 1, 0, WORLD);
        static char buffer[sizeof values + MPI_BSEND_OVERHEAD];
        MPI_Buffer_attach(buffer, sizeof buffer);
        MPI_Bsend(fill((void *)values, sizeof values, 1), MILLION, MPI_INT, 1, 0, WORLD);
        return;
    }
    for (int i = 0; i < 20000; i++) {
        if (i % 10000 == 9999) usleep(100000);
        MPI_Recv(values, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(values[0], i);
    }
    MPI_Recv(values, MILLION, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(holds((void *)values, sizeof values, 1));
}

int main(int argc, char **argv) {
    start();
    int messages = argc > 2 ? atoi(argv[2]) : MILLION;
    CHECK(argc >= 2 && messages <= MILLION);
    if (!strcmp(argv[1], "idle")) idle();
    else if (!strcmp(argv[1], "flood")) flood();
    else if (!strcmp(argv[1], "backlog")) backlog(messages);
    else if (!strcmp(argv[1], "live")) live(messages);
    else if (!strcmp(argv[1], "ordering")) ordering();
    else if (!strcmp(argv[1], "parting")) parting();
    else CHECK(!"the case is known");
    return MPI_Finalize();
}
