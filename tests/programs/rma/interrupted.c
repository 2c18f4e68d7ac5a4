/* ranks: 2. Long puts, sums and gets are whole although a timer keeps stopping either rank in the middle of its share. */
#include "windows.h"
#include <signal.h>
#include <sys/time.h>
#include <time.h>

enum { LONGEST = 700000 };

static void stall(int signal) {
    (void)signal;
    nanosleep(&(struct timespec){.tv_nsec = 300000}, NULL);
}

int main(int argc, char **argv) {
    static long given[LONGEST], addends[LONGEST], got[LONGEST];
    MPI_Init(&argc, &argv);
    int rank = world_rank();
    struct timeval period = {.tv_usec = 1000 + 170 * rank};
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = stall, .sa_flags = SA_RESTART}, NULL);
    for (flavor = 0; flavor < FLAVORS; flavor++) {
        make_window(LONGEST, MPI_INFO_NULL);
        setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
        for (long round = 0; round < 150; round++) {
            int target = round % 2, count = (int[]){2100, 5001, 32769, 100003, LONGEST}[round % 5];
            for (int i = 0; i < count; i++) given[i] = round << 32 | i, got[i] = -1, addends[i] = 3 * i + 1;
            MPI_Barrier(MPI_COMM_WORLD);
            if (rank != target) {
                MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win);
                MPI_Put(given, count, MPI_LONG, target, at(target, 0), count, MPI_LONG, win);
                MPI_Win_flush(target, win);
                MPI_Accumulate(addends, count, MPI_LONG, target, at(target, 0), count, MPI_LONG, MPI_SUM, win);
                MPI_Win_flush(target, win);
                MPI_Get(got, count, MPI_LONG, target, at(target, 0), count, MPI_LONG, win);
                MPI_Win_unlock(target, win);
            }
            MPI_Barrier(MPI_COMM_WORLD);
            MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win);
            for (int i = 0; i < count; i++) CHECK((rank == target ? memory : got)[i] == given[i] + addends[i]);
            MPI_Win_unlock(rank, win);
        }
        setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
        free_window();
    }
    return MPI_Finalize();
}
