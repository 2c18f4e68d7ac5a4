/* ranks: 2. Rank 1 makes no MPI call until rank 0 has ended several passive epochs on it. The first argument says
 * whether that takes a thread. A second names a system call that rank 0 may not make. */
#include "windows.h"
#include "../deny.h"
#include <dirent.h>
#include <pthread.h>
#include <unistd.h>

enum { LONGS = 40000, FLAG = 2 * LONGS };
static long out[2 * LONGS], in[2 * LONGS];
static pthread_t main_thread;

/* How often the serving thread has gone to sleep, or -1 if there is none. */
static long sleeps(void) {
    long count = -1;
    DIR *threads = opendir("/proc/self/task");
    for (struct dirent *thread; (thread = readdir(threads));) {
        char text[4096];
        snprintf(text, sizeof text, "/proc/self/task/%s/status", thread->d_name);
        FILE *status = fopen(text, "r");
        if (!status) continue;
        text[fread(text, 1, sizeof text - 1, status)] = 0;
        if (strstr(text, "ferry-serve")) count = atol(strstr(text, "\nvoluntary_ctxt_switches:") + 25);
        fclose(status);
    }
    closedir(threads);
    return count;
}

/* Puts, adds to and gets `count` longs, which are `here` apart at the origin and `there` at the target. */
static void epoch(int count, int here, int there) {
    MPI_Datatype local = spaced(count, here), remote = spaced(count, there);
    for (long i = 0; i < count; i++) out[i * here] = i + count + here;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
    MPI_Put(out, 1, local, 1, at(1, 0), 1, remote, win);
    MPI_Win_flush(1, win);
    MPI_Accumulate(out, 1, local, 1, at(1, 0), 1, remote, MPI_SUM, win);
    MPI_Get_accumulate(out, 1, local, in, 1, local, 1, at(1, 0), 1, remote, MPI_SUM, win);
    MPI_Win_unlock(1, win);
    for (long i = 0; i < count; i++) CHECK_EQ(in[i * here], 2 * out[i * here]);
    MPI_Win_lock_all(0, win);
    MPI_Get(in, 1, local, 1, at(1, 0), 1, remote, win);
    MPI_Type_free(&local), MPI_Type_free(&remote);
    MPI_Win_unlock_all(win);
    for (long i = 0; i < count; i++) CHECK_EQ(in[i * here], 3 * out[i * here]);
}

static void epochs(void) {
    long one = 1, zero = 0, before;
    for (int steps = 0; steps < 4; steps++)
        epoch(3, 1 + steps % 2, 1 + steps / 2), epoch(LONGS, 1 + steps % 2, 1 + steps / 2);
    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win);
    MPI_Compare_and_swap(&one, &zero, &before, MPI_LONG, 1, at(1, FLAG), win);
    MPI_Win_unlock(1, win);
    CHECK_EQ(before, 0);
}

static void add_on_main_thread(void *from, void *to, int *count, MPI_Datatype *type) {
    CHECK(pthread_equal(pthread_self(), main_thread) && *count == 1 && *type == MPI_INT);
    *(int *)to += *(int *)from;
}

int main(int argc, char **argv) {
    MPI_Info no_locks;
    MPI_Op add;
    MPI_Init(&argc, &argv);
    int rank = world_rank(), is_served = !strcmp(argv[1], "thread"), one = 1, sum;
    main_thread = pthread_self();
    MPI_Op_create(add_on_main_thread, 1, &add);
    if (argc > 2 && rank == 0) deny(strstr(argv[2], "read") ? SYS_process_vm_readv : SYS_process_vm_writev);

    MPI_Info_create(&no_locks);
    MPI_Info_set(no_locks, "no_locks", "true");
    make_window(1, no_locks);
    usleep(20000);
    CHECK_EQ(sleeps(), -1);
    free_window();

    for (flavor = 0; flavor < FLAVORS; flavor++) {
        MPI_Request request = MPI_REQUEST_NULL;
        make_window(FLAG + 1, MPI_INFO_NULL);
        if (rank == 0) usleep(20000);
        if (strcmp(argv[1], "asked")) MPI_Iallreduce(&one, &sum, 1, MPI_INT, add, WORLD, &request);
        if (rank == 0) epochs();
        while (rank == 1 && !((volatile long *)memory)[FLAG]) {}
        if (rank == 1 && flavor == CREATE) {
            long before = sleeps();
            usleep(400000);
            CHECK_EQ(before >= 0, is_served);
            /* Naps alone would make 50. */
            CHECK(sleeps() - before < 30);
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        free_window();
    }
    return MPI_Finalize();
}
