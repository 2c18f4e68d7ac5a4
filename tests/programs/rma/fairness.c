/* ranks: 6. No request for a lock waits for ever, and an origin's memory is bounded. */
#include "check.h"
#include <sys/resource.h>
#include <unistd.h>

static int rank;
static MPI_Win win;

/* The readers' epochs overlap, so the lock is never free unless they give way. */
static void writer_among(int readers_lock, long flag) {
    long seen = 0;
    if (rank == 1) {
        usleep(50000);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        MPI_Put(&flag, 1, MPI_LONG, 0, 0, 1, MPI_LONG, win);
        MPI_Win_unlock(0, win);
    }
    while (rank > 1 && seen != flag) {
        MPI_Win_lock(readers_lock, 0, 0, win);
        MPI_Get(&seen, 1, MPI_LONG, 0, 0, 1, MPI_LONG, win);
        usleep(3000 + 700 * rank);
        MPI_Win_unlock(0, win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

/* The holder waits for a reader that comes after the writer. */
static void reader_behind_writer(void) {
    if (rank == 1) MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(NULL, 0, MPI_INT, 3, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 2) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    for (int i = 0; rank == 3 && i < 20; i++) {
        usleep(3000);
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
        MPI_Win_unlock(0, win);
    }
    if (rank == 3) MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
    if (rank == 1 || rank == 2) MPI_Win_unlock(0, win);
    MPI_Barrier(MPI_COMM_WORLD);
}

static long peak_mib(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss / 1024;
}

static void long_epoch(long *memory) {
    enum { CALLS = 500000 };
    long one = 1, before = peak_mib();
    *memory = 0;
    MPI_Win_fence(0, win);
    if (rank == 0) usleep(500000);
    for (int i = 0; rank == 1 && i < CALLS; i++) MPI_Accumulate(&one, 1, MPI_LONG, 0, 0, 1, MPI_LONG, MPI_SUM, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    CHECK_EQ(*memory, rank == 0 ? CALLS : 0);
    CHECK(peak_mib() - before < 32);
}

int main(void) {
    long *memory;
    MPI_Init(NULL, NULL);
    rank = world_rank();
    MPI_Win_allocate(sizeof *memory, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
    long_epoch(memory);
    MPI_Barrier(MPI_COMM_WORLD);
    writer_among(MPI_LOCK_SHARED, -1);
    writer_among(MPI_LOCK_EXCLUSIVE, -2);
    reader_behind_writer();
    MPI_Win_free(&win);
    return MPI_Finalize();
}
