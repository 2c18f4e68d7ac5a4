/* Works the rings of the shared-memory transport. The argument names the case. */
#define _GNU_SOURCE
#include <dirent.h>
#include <sys/wait.h>
#include <unistd.h>

#include "pattern.h"

static int rank, size;

/* Every length around the size of a cell, and then ever longer ones, there and back. */
static void lengths(void) {
    for (int len = 0; len < 6 << 20; len += len < 300 ? 1 : len / 3) {
        if (rank == 0) send_pattern(len, len, 1);
        receive_pattern(len + !rank, len, !rank);
        if (rank == 1) send_pattern(len + 1, len, 0);
    }
}

/* The receiver keeps pausing, so the cells and the data area each fill up, on many laps. */
static void full(void) {
    unsigned random = 1;
    for (int i = 0; i < 30000; i++) {
        random = random * 1103515245 + 12345;
        int len = (random >> 8) % (i / 3000 % 2 ? 33 : i % 50 ? 700 : 40000);
        if (rank == 0) send_pattern(i, len, 1);
        if (rank == 1 && i % 1500 == 0) usleep(10000);
        if (rank == 1) receive_pattern(i, len, 0);
    }
}

/* A counter goes round the ranks, and each pause lets the others fall asleep. */
static void relay(void) {
    for (int lap = 0; lap < 3000; lap++) {
        if (rank == 0) send_pattern(lap, 8, 1);
        receive_pattern(lap, 8, (rank + size - 1) % size);
        if (lap % 500 == rank) usleep(12000);
        if (rank != 0) send_pattern(lap, 8, (rank + 1) % size);
    }
}

/* Rank 0 polls, never sleeping, until its lanes have gone cold, and then hears on each again. */
static void cold(void) {
    for (int round = 0; round < 4; round++) {
        if (rank != 0) {
            send_pattern(round + rank, 100, 0);
            receive_pattern(round, 0, 0);
            continue;
        }
        for (int from = 1; from < size; from++) receive_pattern(round + from, 100, from);
        int found;
        for (double end = MPI_Wtime() + 0.02 * round; MPI_Wtime() < end;) {
            MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
            CHECK(!found);
        }
        for (int to = 1; to < size; to++) send_pattern(round, 0, to);
    }
}

static int open_descriptors(void) {
    DIR *folder = opendir("/proc/self/fd");
    int count = 0;
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

/* Every rank talks to every other, and that takes no descriptors. */
static void everyone(void) {
    int before = open_descriptors();
    for (int step = 1; step < size; step++) {
        int to = (rank + step) % size, from = (rank + size - step) % size;
        unsigned char *out = patterned(rank * size + to, 200), *in = malloc(200);
        MPI_Sendrecv(out, 200, MPI_BYTE, to, 0, in, 200, MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        check_pattern(in, from * size + rank, 200);
        free(out);
    }
    CHECK_EQ(open_descriptors(), before);
}

/* Children come and go while messages are in flight, and one that execs inherits nothing. */
static void children(void) {
    enum { LEN = 8 << 20 };
    unsigned char *bytes = rank == 0 ? patterned(5, LEN) : calloc(LEN, 1);
    MPI_Request request;
    shift_patterns(1, 1 << 20);
    if (rank == 0) MPI_Isend(bytes, LEN, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
    else MPI_Irecv(bytes, LEN, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
    for (int done = 0; !done; MPI_Test(&request, &done, MPI_STATUS_IGNORE)) {
        pid_t child = fork();
        if (child == 0) {
            memset(bytes, 0xee, LEN);
            _exit(0);
        }
        CHECK_EQ(waitpid(child, NULL, 0), child);
    }
    check_pattern(bytes, 5, LEN);
    CHECK_EQ(system("! ls -l /proc/self/fd/ | grep memfd"), 0);
}

int main(int argc, char **argv) {
    const struct { const char *name; void (*run)(void); } cases[] = {
        {"lengths", lengths}, {"full", full},         {"relay", relay},
        {"cold", cold},       {"everyone", everyone}, {"children", children},
    };
    MPI_Init(&argc, &argv);
    rank = world_rank();
    size = world_size();
    int index = 0;
    while (strcmp(cases[index].name, argv[1])) CHECK(++index < COUNT_OF(cases));
    cases[index].run();
    return MPI_Finalize();
}
