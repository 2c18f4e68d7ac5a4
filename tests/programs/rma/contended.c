/* All ranks add to the same longs at once, by words, blocks and scattered types, while targets come and go. An
 * argument names a system call that the last rank loses in the middle of its first window. */
#include "windows.h"
#include "../deny.h"
#include <unistd.h>

enum { SLOTS = 40000, ROUNDS = 60, SWAPPED = SLOTS };
static long ones[2 * SLOTS], seen[2 * SLOTS], added[64][SLOTS + 1];
static int rank, size, longest = SLOTS / 2;

static void add_words(int target) {
    for (int i = 0, slot; i < 100; i++) {
        long before, guess = -1, more;
        MPI_Accumulate(ones, 1, MPI_LONG, target, at(target, slot = rand() % 3), 1, MPI_LONG, MPI_SUM, win);
        added[target][slot]++;
        if (i % 10) continue;
        MPI_Fetch_and_op(ones, &before, MPI_LONG, target, at(target, slot), MPI_SUM, win);
        MPI_Win_flush_local(target, win);
        CHECK(before >= added[target][slot]++);
        for (before = 0; guess != before;) {
            guess = before, more = guess + 1;
            MPI_Compare_and_swap(&more, &guess, &before, MPI_LONG, target, at(target, SWAPPED), win);
            MPI_Win_flush(target, win);
        }
        added[target][SWAPPED]++;
    }
}

/* What it fetches holds all that this rank has added before. */
static void add_block(int target) {
    int count = 1 + rand() % (2 << rand() % 15) % longest, here = 1 + rand() % 2, there = 1 + rand() % 2;
    MPI_Datatype local = spaced(count, here), remote = spaced(count, there);
    MPI_Request request;
    MPI_Accumulate(ones, 1, local, target, at(target, 0), 1, remote, MPI_SUM, win);
    MPI_Rget_accumulate(ones, 1, local, seen, 1, local, target, at(target, 0), 1, remote, MPI_SUM, win, &request);
    MPI_Type_free(&local), MPI_Type_free(&remote);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < count; i++) CHECK(seen[i * here] >= (added[target][i * there] += 2) - 1);
}

/* Words of each size, with an operation that no instruction does. */
static void raise_words(void) {
    struct { double real; float single; short half; signed char byte; } mine, *all = (void *)memory;
    memset(memory, 0, sizeof mine);
    MPI_Barrier(WORLD);
    MPI_Win_lock_all(0, win);
    for (int i = 1; i <= 100; i++) {
        mine.real = mine.single = mine.half = 1, mine.byte = i + rank;
        MPI_Accumulate(&mine.real, 1, MPI_DOUBLE, 0, at(0, 0), 1, MPI_DOUBLE, MPI_SUM, win);
        MPI_Accumulate(&mine.single, 1, MPI_FLOAT, 0, at(0, 1), 1, MPI_FLOAT, MPI_SUM, win);
        MPI_Accumulate(&mine.half, 1, MPI_SHORT, 0, at(0, 1) + 4, 1, MPI_SHORT, MPI_SUM, win);
        MPI_Accumulate(&mine.byte, 1, MPI_SIGNED_CHAR, 0, at(0, 1) + 6, 1, MPI_SIGNED_CHAR, MPI_MAX, win);
        MPI_Win_flush_local(0, win);
    }
    MPI_Win_unlock_all(win);
    MPI_Barrier(WORLD);
    CHECK(rank || (all->real == 100 * size && all->single == all->real && all->half == all->real && all->byte == 99 + size));
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    rank = world_rank(), size = world_size();
    srand(rank + 1);
    /* Losing the call between two pieces of one update would end the job. */
    if (argc > 1) longest = 16000;
    for (int i = 0; i < 2 * SLOTS; i++) ones[i] = 1;
    for (flavor = 0; flavor < FLAVORS; flavor++) {
        make_window(SLOTS + 1, MPI_INFO_NULL);
        memset(added, 0, size * sizeof *added);
        MPI_Win_lock_all(0, win);
        for (int round = 0; round < ROUNDS; round++) {
            if (argc > 1 && rank == size - 1 && flavor == 0 && round == ROUNDS / 2)
                deny(strstr(argv[1], "read") ? SYS_process_vm_readv : SYS_process_vm_writev);
            (rand() % 2 ? add_words : add_block)(rand() % size);
            if (rand() % 8 == 0) usleep(300);
        }
        MPI_Win_unlock_all(win);
        MPI_Reduce_scatter_block(added, seen, SLOTS + 1, MPI_LONG, MPI_SUM, WORLD);
        MPI_Barrier(WORLD);
        for (int i = 0; i < SLOTS + 1; i++) CHECK_EQ(memory[i], seen[i]);
        raise_words();
        free_window();
    }
    return MPI_Finalize();
}
