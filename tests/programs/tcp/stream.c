/* Every rank sends checked messages of many sizes to every other, all at once.
 * Usage: stream ROUNDS | stream FOLDER
 * With a folder, it makes FOLDER/running after one round, and goes on until FOLDER/stop exists. */
#include "check.h"
#include <unistd.h>

enum { MOST_RANKS = 16 };
static const int WORDS[] = {1, 3, 0, 200, 5, 2048, 7, 8192, 9000, 11, 40000, 400000, 2, 1};
enum { KINDS = COUNT_OF(WORDS) };

static uint64_t word(int round, int from, int kind, int index) {
    return ((uint64_t)round << 40 | (uint64_t)from << 32 | kind << 24 | index) * 0x9e3779b97f4a7c15;
}

static uint64_t *out[KINDS], *in[MOST_RANKS][KINDS];

/* One tag serves all, so a lost, repeated or reordered message shows as a wrong length or word. */
static void exchange(int round) {
    MPI_Request requests[2 * MOST_RANKS * KINDS];
    MPI_Status statuses[2 * MOST_RANKS * KINDS], *status = statuses;
    int me = world_rank(), ranks = world_size(), posted = 0, count;
    for (int kind = 0; kind < KINDS; kind++)
        for (int i = 0; i < WORDS[kind]; i++) out[kind][i] = word(round, me, kind, i);
    for (int peer = 0; peer < ranks; peer++)
        for (int kind = 0; kind < KINDS && peer != me; kind++) {
            MPI_Irecv(in[peer][kind], WORDS[kind], MPI_UINT64_T, peer, 0, MPI_COMM_WORLD, &requests[posted++]);
            MPI_Isend(out[kind], WORDS[kind], MPI_UINT64_T, peer, 0, MPI_COMM_WORLD, &requests[posted++]);
        }
    MPI_Waitall(posted, requests, statuses);
    for (int peer = 0; peer < ranks; peer++)
        for (int kind = 0; kind < KINDS && peer != me; kind++, status += 2) {
            MPI_Get_count(status, MPI_UINT64_T, &count);
            CHECK_EQ(count, WORDS[kind]);
            for (int i = 0; i < count; i++) CHECK(in[peer][kind][i] == word(round, peer, kind, i));
        }
}

/* Rank 0 decides for all. */
static int agree(int stop) {
    if (world_rank() != 0) MPI_Recv(&stop, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else
        for (int peer = 1; peer < world_size(); peer++) MPI_Send(&stop, 1, MPI_INT, peer, 0, MPI_COMM_WORLD);
    return stop;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rounds = atoi(argv[1]), round = 0;
    CHECK(world_size() <= MOST_RANKS && (rounds || chdir(argv[1]) == 0));
    for (int kind = 0; kind < KINDS; kind++) {
        out[kind] = calloc(WORDS[kind] + 1, 8);
        for (int peer = 0; peer < world_size(); peer++) in[peer][kind] = calloc(WORDS[kind] + 1, 8);
    }
    do {
        exchange(round++);
        if (!rounds && round == 1 && world_rank() == 0) fclose(fopen("running", "w"));
    } while (!agree(rounds ? round == rounds : access("stop", F_OK) == 0));
    if (world_rank() == 0) printf("%d rounds were intact\n", round);
    return MPI_Finalize();
}
