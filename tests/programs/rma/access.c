/* Every operation, in every kind of epoch, on every flavour of window. Each rank works on the next. */
#include "check.h"

#define WORLD MPI_COMM_WORLD
enum { SLOTS = 300000 };
enum { CREATE, ALLOCATE, SHARED, DYNAMIC, FLAVORS };
enum { FENCE, PSCW, LOCK, LOCK_ALL, MODES };

static int rank, size, next, previous, flavor, mode, *memory, out[SLOTS], in[SLOTS];
static MPI_Aint starts[64];
static MPI_Win win;

static MPI_Aint at(int target, int slot) {
    return flavor == DYNAMIC ? starts[target] + slot * (MPI_Aint)sizeof(int) : slot;
}

static void make_window(void) {
    MPI_Aint bytes = SLOTS * sizeof(int), start;
    if (flavor == CREATE || flavor == DYNAMIC) memory = malloc(bytes);
    if (flavor == CREATE) MPI_Win_create(memory, bytes, sizeof(int), MPI_INFO_NULL, WORLD, &win);
    if (flavor == ALLOCATE) MPI_Win_allocate_c(bytes, sizeof(int), MPI_INFO_NULL, WORLD, &memory, &win);
    if (flavor == SHARED) MPI_Win_allocate_shared(bytes, sizeof(int), MPI_INFO_NULL, WORLD, &memory, &win);
    if (flavor != DYNAMIC) return;
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
    MPI_Win_attach(win, memory, bytes / 2);
    MPI_Win_attach(win, memory + SLOTS / 2, bytes / 2);
    MPI_Get_address(memory, &start);
    MPI_Allgather(&start, 1, MPI_AINT, starts, 1, MPI_AINT, WORLD);
}

static void with_group(int member, int (*call)(MPI_Group, int, MPI_Win)) {
    MPI_Group all, one;
    MPI_Win_get_group(win, &all);
    MPI_Group_incl(all, 1, &member, &one);
    call(one, 0, win);
    MPI_Group_free(&one);
    MPI_Group_free(&all);
}

/* Slot i of rank r starts as r + i. */
static void open_epoch(void) {
    for (int i = 0; i < SLOTS; i++) memory[i] = rank + i, out[i] = 3 * i, in[i] = -1;
    if (mode == FENCE) MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    if (mode == PSCW) with_group(previous, MPI_Win_post), with_group(next, MPI_Win_start);
    if (mode >= LOCK) MPI_Barrier(WORLD);
    if (mode == LOCK) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win);
    if (mode == LOCK_ALL) MPI_Win_lock_all(0, win);
}

static void close_epoch(void) {
    if (mode == FENCE) MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    if (mode == PSCW) MPI_Win_complete(win);
    for (int ended = mode != PSCW; !ended;) MPI_Win_test(win, &ended);
    if (mode == LOCK) MPI_Win_unlock(next, win);
    if (mode == LOCK_ALL) MPI_Win_unlock_all(win);
    if (mode >= LOCK) MPI_Barrier(WORLD);
}

/* Moves `count` ints between contiguous buffers and every `step`th slot from 1 on. */
static void move(int count, int step) {
    MPI_Datatype type;
    MPI_Type_vector(count, 1, step, MPI_INT, &type);
    MPI_Type_commit(&type);
    for (int call = 0; call < 4; call++) {
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Aint place = at(next, 1);
        open_epoch();
        if (mode == LOCK_ALL) {
            if (call == 0) MPI_Rput(out, count, MPI_INT, next, place, 1, type, win, &request);
            if (call == 1) MPI_Rget(in, count, MPI_INT, next, place, 1, type, win, &request);
            if (call == 2) MPI_Raccumulate(out, count, MPI_INT, next, place, 1, type, MPI_SUM, win, &request);
            if (call == 3) MPI_Rget_accumulate(out, count, MPI_INT, in, count, MPI_INT, next, place, 1, type, MPI_REPLACE, win, &request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            memset(out, 0, sizeof out);
            CHECK(call % 2 == 0 || count == 0 || in[count - 1] == next + 1 + (count - 1) * step);
        } else {
            if (call == 0) MPI_Put(out, count, MPI_INT, next, place, 1, type, win);
            if (call == 1) MPI_Get_c(in, count, MPI_INT, next, place, 1, type, win);
            if (call == 2) MPI_Accumulate(out, count, MPI_INT, next, place, 1, type, MPI_SUM, win);
            if (call == 3) MPI_Get_accumulate(out, count, MPI_INT, in, count, MPI_INT, next, place, 1, type, MPI_REPLACE, win);
        }
        MPI_Put(out, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, win);
        close_epoch();
        for (int i = 0; i < SLOTS; i++) {
            int n = (i - 1) / step, touched = call != 1 && i >= 1 && (i - 1) % step == 0 && n < count;
            CHECK(memory[i] == (!touched ? rank + i : call == 2 ? rank + i + 3 * n : 3 * n));
            CHECK(in[i] == (call % 2 && i < count ? next + 1 + i * step : -1));
        }
    }
    MPI_Type_free(&type);
}

/* Three counters on rank 0: by fetch-and-add, by compare-and-swap, and by get and put under a lock. */
static void contend(void) {
    enum { TIMES = 40 };
    int one = 1, seen, last = -1;
    memory[0] = memory[1] = memory[2] = 0;
    MPI_Barrier(WORLD);
    MPI_Win_lock_all(0, win);
    for (int i = 0; i < TIMES; i++) {
        MPI_Fetch_and_op(&one, &seen, MPI_INT, 0, at(0, 0), MPI_SUM, win);
        MPI_Win_flush_local(0, win);
        CHECK(seen > last);
        last = seen;
        for (int guess = -1, more; guess != seen;) {
            guess = seen, more = guess + 1;
            MPI_Compare_and_swap(&more, &guess, &seen, MPI_INT, 0, at(0, 1), win);
            MPI_Win_flush(0, win);
        }
    }
    MPI_Win_flush_local_all(win);
    MPI_Win_flush_all(win);
    MPI_Win_unlock_all(win);
    for (int i = 0; i < TIMES; i++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        MPI_Get(&seen, 1, MPI_INT, 0, at(0, 2), 1, MPI_INT, win);
        MPI_Win_flush(0, win);
        seen++;
        MPI_Put(&seen, 1, MPI_INT, 0, at(0, 2), 1, MPI_INT, win);
        MPI_Win_unlock(0, win);
    }
    MPI_Barrier(WORLD);
    MPI_Win_sync(win);
    for (int i = 0; rank == 0 && i < 3; i++) CHECK_EQ(memory[i], size * TIMES);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    rank = world_rank(), size = world_size();
    next = (rank + 1) % size, previous = (rank + size - 1) % size;
    for (flavor = 0; flavor < FLAVORS; flavor++) {
        make_window();
        for (mode = 0; mode < MODES; mode++) move(0, 1), move(5, 3), move(SLOTS - 1, 1), move(SLOTS / 3, 2);
        contend();
        if (flavor == DYNAMIC) MPI_Win_detach(win, memory);
        MPI_Win_free(&win);
        CHECK(win == MPI_WIN_NULL);
        if (flavor == CREATE || flavor == DYNAMIC) free(memory);
    }
    return MPI_Finalize();
}
