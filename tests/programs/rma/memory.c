/* ranks: 2, on one host. What becomes of the memory of windows: from MPI_Alloc_mem, used before, and detached. */
#include "check.h"
#include <sys/wait.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
static int rank;
static MPI_Win win;

static void peers_map_allocated_memory(void) {
    int *mine, *theirs, unit;
    MPI_Aint size;
    MPI_Alloc_mem(3 * sizeof *mine, MPI_INFO_NULL, &mine);
    mine[1] = 40 + rank;
    MPI_Win_create(mine + 1, sizeof *mine, 1, MPI_INFO_NULL, WORLD, &win);
    MPI_Win_shared_query(win, 1 - rank, &size, &unit, &theirs);
    CHECK(size == sizeof *mine && *theirs == 41 - rank);
    MPI_Win_free(&win);
    MPI_Free_mem(mine);
}

/* They are more than can be shared, and freeing some gives their pages back. */
static void blocks_stay_apart(void) {
    enum { BLOCKS = 40 };
    char *blocks[BLOCKS];
    for (int turn = 0; turn < 2; turn++) {
        for (long i = turn; i < BLOCKS; i += 1 + turn) {
            long len = i % 4 < 2 ? 9 << 20 | i : 1 + i * i * i;
            if (turn) MPI_Free_mem(blocks[i]);
            MPI_Alloc_mem(len, MPI_INFO_NULL, &blocks[i]);
            blocks[i][0] = blocks[i][len - 1] = i;
        }
    }
    for (long i = 0; i < BLOCKS; i++) {
        CHECK(blocks[i][0] == i && blocks[i][i % 4 < 2 ? (9 << 20 | i) - 1 : i * i * i] == i);
        MPI_Free_mem(blocks[i]);
    }
}

/* Neither sees what the other writes after a fork. */
static void a_child_has_a_copy(void) {
    int *block, status, go[2];
    MPI_Alloc_mem(1 << 20, MPI_INFO_NULL, &block);
    block[0] = block[200000] = 1;
    CHECK_EQ(pipe(go), 0);
    pid_t child = fork();
    if (child == 0) {
        block[0] = 2;
        _exit(read(go[0], &status, 1) != 1 || block[200000] != 1);
    }
    block[200000] = 3;
    CHECK(write(go[1], "", 1) == 1 && waitpid(child, &status, 0) == child && status == 0 && block[0] == 1);
    MPI_Free_mem(block);
}

/* The ranks also make windows of their own, so they do not keep the same segments. */
static void each_window_is_new(void) {
    for (int turn = 0; turn < 60; turn++) {
        long *memory, one = 1, before;
        for (int i = 0; i < (turn % 3 == rank ? turn % 7 : 0); i++) {
            MPI_Win_allocate(100 + i, 1, MPI_INFO_NULL, MPI_COMM_SELF, &memory, &win);
            MPI_Win_free(&win);
        }
        MPI_Win_allocate(8 << turn / 20, 1, MPI_INFO_NULL, WORLD, &memory, &win);
        MPI_Win_fence(0, win);
        MPI_Fetch_and_op(&one, &before, MPI_LONG, 1 - rank, 0, MPI_SUM, win);
        MPI_Win_fence(0, win);
        CHECK(before == 0 && *memory == 1);
        MPI_Win_free(&win);
    }
}

/* Rank 1 is outside MPI whenever rank 0 needs to know what it has attached. */
static void origins_follow_what_is_attached(void) {
    enum { CELLS = 1000, STEP = 100 };
    static volatile long cells[CELLS][2];
    long one = 1;
    MPI_Aint start;
    MPI_Get_address((void *)cells, &start);
    MPI_Bcast(&start, 1, MPI_AINT, 1, WORLD);
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    for (int first = 0; first < CELLS; first += STEP) {
        for (int i = first; i < first + STEP; i++) {
            if (i >= STEP) MPI_Win_detach(win, (void *)cells[i - STEP]);
            MPI_Win_attach(win, (void *)cells[i], sizeof one);
        }
        MPI_Barrier(WORLD);
        for (int i = first - (first > 0); rank == 0 && i < first + STEP; i++) {
            if (i % STEP == 0) usleep(2000);
            MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win);
            MPI_Put(&one, 1, MPI_LONG, 1, start + i * sizeof *cells + sizeof one, 1, MPI_LONG, win);
            CHECK_ERROR(MPI_Win_flush(1, win), MPI_ERR_RMA_RANGE);
            MPI_Accumulate(&one, 1, MPI_LONG, 1, start + i * sizeof *cells, 1, MPI_LONG, MPI_SUM, win);
            CHECK_EQ(MPI_Win_unlock(1, win) == MPI_SUCCESS, i >= first);
        }
        while (rank == 1 && !cells[first + STEP - 1][0]) usleep(100);
    }
    MPI_Win_free(&win);
    for (int i = 0; i < CELLS; i++) CHECK(cells[i][0] == rank && cells[i][1] == 0);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    rank = world_rank();
    peers_map_allocated_memory();
    blocks_stay_apart();
    a_child_has_a_copy();
    each_window_is_new();
    origins_follow_what_is_attached();
    return MPI_Finalize();
}
