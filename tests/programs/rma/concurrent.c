/* Operations that overlap in time: long updates, locks that others hold, threads, and many windows. */
#include "check.h"
#include <pthread.h>

#define WORLD MPI_COMM_WORLD
/* An update of this many pairs is several pieces. */
enum { PAIRS = 70001, THREADS = 3, TIMES = 60, WINDOWS = 1100 };
typedef struct { double value; int index; } Pair;

static int rank, size;
static MPI_Win win;

/* Every rank combines scattered pairs into rank 0's, with a type and a request that it frees at once. */
static void long_updates(Pair *memory) {
    static Pair mine[2 * PAIRS], seen[2 * PAIRS];
    MPI_Datatype alternate;
    MPI_Request request;
    for (int i = 0; i < PAIRS; i++) memory[i] = (Pair){-1, -1}, mine[2 * i] = (Pair){(i + rank) % size, rank};
    MPI_Barrier(WORLD);
    MPI_Type_vector(PAIRS, 1, 2, MPI_DOUBLE_INT, &alternate);
    MPI_Type_commit(&alternate);
    MPI_Win_lock_all(0, win);
    MPI_Raccumulate(mine, 1, alternate, 0, 0, PAIRS, MPI_DOUBLE_INT, MPI_MAXLOC, win, &request);
    MPI_Request_free(&request);
    MPI_Get_accumulate(NULL, 0, MPI_DATATYPE_NULL, seen, 1, alternate, 0, 0, PAIRS, MPI_DOUBLE_INT, MPI_NO_OP, win);
    MPI_Type_free(&alternate);
    MPI_Win_unlock_all(win);
    /* The fetch follows this rank's own update, and sees no half of another's. */
    for (int i = 0; i < PAIRS; i++) {
        Pair pair = seen[2 * i];
        CHECK(pair.value >= mine[2 * i].value && pair.value == (i + pair.index) % size && seen[2 * i + 1].index == 0);
    }
    MPI_Barrier(WORLD);
    MPI_Win_sync(win);
    for (int i = 0; rank == 0 && i < PAIRS; i++) CHECK(memory[i].value == size - 1 && memory[i].index == size - 1 - i % size);
    MPI_Barrier(WORLD);
}

/* A writer makes two words differ for a while. No reader under MPI_Win_lock_all may see that. */
static void exclusion(long *memory) {
    memory[0] = memory[1] = 0;
    MPI_Barrier(WORLD);
    for (long turn = 1; turn <= TIMES; turn++) {
        long words[2], value = turn * size + rank;
        int target = turn % size;
        if ((turn / size + rank) % 2) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win);
            MPI_Put(&value, 1, MPI_LONG, target, 0, 1, MPI_LONG, win);
            MPI_Win_flush(target, win);
            MPI_Put(&value, 1, MPI_LONG, target, sizeof value, 1, MPI_LONG, win);
            MPI_Win_unlock(target, win);
        } else {
            MPI_Win_lock_all(0, win);
            MPI_Get(words, 2, MPI_LONG, target, 0, 2, MPI_LONG, win);
            MPI_Win_unlock_all(win);
            CHECK_EQ(words[0], words[1]);
        }
    }
    MPI_Barrier(WORLD);
}

/* Rank 2 has long updates for ranks 0 and 1. Rank 0 keeps its own lock until it has had rank 1's, which
   rank 2 gives up only after that update. With messages, MPI_Win_lock_all does not wait for rank 0. */
static void long_updates_behind_a_lock(void) {
    enum { INTS = 200000 };
    static int memory[INTS], ones[INTS];
    MPI_Win created;
    for (int i = 0; i < INTS; i++) ones[i] = 1;
    MPI_Win_create(memory, sizeof memory, 1, MPI_INFO_NULL, WORLD, &created);
    if (rank == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, created);
    MPI_Barrier(WORLD);
    if (rank == 2) {
        MPI_Win_lock_all(0, created);
        for (int target = 0; target < 2; target++) MPI_Accumulate(ones, INTS, MPI_INT, target, 0, INTS, MPI_INT, MPI_SUM, created);
        MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
        MPI_Win_unlock_all(created);
    } else if (rank == 1) {
        MPI_Recv(NULL, 0, MPI_INT, 2, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
    } else if (rank == 0) {
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, created);
        MPI_Win_unlock(1, created);
        MPI_Win_unlock(0, created);
    }
    MPI_Win_free(&created);
    for (int i = 0; i < INTS; i++) CHECK_EQ(memory[i], rank < 2);
}

/* A thread's flush completes its own operations, whatever the others flush meanwhile. */
static void *add_up(void *thread) {
    long one = 1, seen;
    MPI_Aint place = (rank * THREADS + (MPI_Aint)thread) * sizeof one;
    for (int turn = 1; turn <= TIMES; turn++) {
        MPI_Accumulate(&one, 1, MPI_LONG, 0, place, 1, MPI_LONG, MPI_SUM, win);
        turn % 2 ? MPI_Win_flush(0, win) : MPI_Win_flush_all(win);
        MPI_Get(&seen, 1, MPI_LONG, 0, place, 1, MPI_LONG, win);
        MPI_Win_flush_local(0, win);
        CHECK_EQ(seen, turn);
    }
    return NULL;
}

static void threads(long *memory) {
    pthread_t others[THREADS];
    memset(memory, 0, size * THREADS * sizeof *memory);
    MPI_Barrier(WORLD);
    MPI_Win_lock_all(0, win);
    for (MPI_Aint i = 0; i < THREADS; i++) CHECK(!pthread_create(&others[i], NULL, add_up, (void *)i));
    for (int i = 0; i < THREADS; i++) pthread_join(others[i], NULL);
    MPI_Win_unlock_all(win);
}

/* Each swap that says that it has won has counted, while its target turns between updating, waiting and computing. */
static void swaps(void) {
    enum { TRIES = 1000, BALLAST = 4096 };
    static long memory[1 + BALLAST], ones[BALLAST];
    long expected = 0, wins = 0, seen;
    MPI_Win created;
    MPI_Win_create(memory, sizeof memory, sizeof *memory, MPI_INFO_NULL, WORLD, &created);
    MPI_Win_lock_all(0, created);
    MPI_Request done = MPI_REQUEST_NULL;
    if (rank == 0) MPI_Ibarrier(WORLD, &done);
    for (int i = 0, is_done = 0; rank == 0 ? !is_done : i < TRIES; i++) {
        long next = expected + 1;
        MPI_Compare_and_swap(&next, &expected, &seen, MPI_LONG, 0, 0, created);
        MPI_Win_flush(0, created);
        wins += seen == expected;
        expected = seen == expected ? next : seen;
        if (rank != 0) continue;
        for (int turn = 0; turn < 8; turn++) MPI_Accumulate(ones, BALLAST, MPI_LONG, 0, 1, BALLAST, MPI_LONG, MPI_SUM, created);
        MPI_Win_flush(0, created);
        MPI_Test(&done, &is_done, MPI_STATUS_IGNORE);
    }
    if (rank != 0) MPI_Ibarrier(WORLD, &done);
    MPI_Wait(&done, MPI_STATUS_IGNORE);
    MPI_Win_unlock_all(created);
    MPI_Allreduce(MPI_IN_PLACE, &wins, 1, MPI_LONG, MPI_SUM, WORLD);
    MPI_Win_free(&created);
    if (rank == 0) CHECK_EQ(memory[0], wins);
}

/* There are more of them than a process may have descriptors by default. */
static void many_windows(void) {
    static MPI_Win windows[WINDOWS];
    static int *memories[WINDOWS];
    for (int i = 0; i < WINDOWS; i++) MPI_Win_allocate(sizeof i, 1, MPI_INFO_NULL, WORLD, &memories[i], &windows[i]);
    for (int i = 0; i < WINDOWS; i++) {
        MPI_Win_lock(MPI_LOCK_SHARED, (rank + 1) % size, MPI_MODE_NOCHECK, windows[i]);
        MPI_Put(&i, 1, MPI_INT, (rank + 1) % size, 0, 1, MPI_INT, windows[i]);
        MPI_Win_unlock((rank + 1) % size, windows[i]);
    }
    MPI_Barrier(WORLD);
    for (int i = 0; i < WINDOWS; i++) {
        MPI_Win_sync(windows[i]);
        CHECK_EQ(*memories[i], i);
        MPI_Win_free(&windows[i]);
    }
}

int main(int argc, char **argv) {
    int provided;
    void *memory;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    rank = world_rank(), size = world_size();
    MPI_Win_allocate(PAIRS * sizeof(Pair), 1, MPI_INFO_NULL, WORLD, &memory, &win);
    long_updates(memory);
    exclusion(memory);
    threads(memory);
    MPI_Win_free(&win);
    swaps();
    if (size > 2) long_updates_behind_a_lock();
    if (argc > 1) many_windows();
    return MPI_Finalize();
}
