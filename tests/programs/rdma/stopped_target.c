/* Two ranks. Passive epochs end while every thread of their target is stopped, so that it can serve no message. */
#include "check.h"
#include <signal.h>
#include <unistd.h>

enum { LONGS = 20000 };

static int is_stopped(int pid) {
    char path[64], text[512] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    FILE *file = fopen(path, "r");
    CHECK(file && fgets(text, sizeof text, file) && !fclose(file));
    return strstr(text, ") T ") != NULL;
}

int main(int argc, char **argv) {
    static long memory[LONGS], out[LONGS], in[LONGS];
    long seven = 7, before = -1;
    int pid = getpid();
    MPI_Win win;
    MPI_Init(&argc, &argv);
    MPI_Win_create(memory, sizeof memory, sizeof *memory, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Bcast(&pid, 1, MPI_INT, 1, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank() == 0) {
        CHECK(!kill(pid, SIGSTOP));
        while (!is_stopped(pid)) usleep(1000);
        for (int i = 0; i < LONGS; i++) out[i] = 3 * i;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
        MPI_Put(out, LONGS, MPI_LONG, 1, 0, LONGS, MPI_LONG, win);
        MPI_Win_flush(1, win);
        MPI_Fetch_and_op(&seven, &before, MPI_LONG, 1, 1, MPI_SUM, win);
        MPI_Win_unlock(1, win);
        MPI_Win_lock_all(0, win);
        MPI_Get(in, LONGS, MPI_LONG, 1, 0, LONGS, MPI_LONG, win);
        MPI_Win_unlock_all(win);
        out[1] += 7;
        CHECK(before == 3 && !memcmp(in, out, sizeof in));
        CHECK(is_stopped(pid) && !kill(pid, SIGCONT));
    }
    MPI_Win_free(&win);
    CHECK(world_rank() == 0 || (memory[1] == 10 && memory[LONGS - 1] == 3 * (LONGS - 1)));
    return MPI_Finalize();
}
