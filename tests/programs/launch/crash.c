/* Ranks that die in the way that the argument names, while the others wait for anyone. */
#include "check.h"
#include <assert.h>
#include <signal.h>
#include <unistd.h>

static void own_handler(int signal) {
    (void)signal;
    _exit(write(STDOUT_FILENO, "handled\n", 8) == 8 ? 42 : 1);
}

__attribute__((noinline)) static void store(volatile int *place) {
    *place = 1; /* the line of the fault */
}

__attribute__((noinline)) static int recurse(volatile int depth) {
    return depth < 0 ? 0 : recurse(depth + 1) + depth;
}

int main(int argc, char **argv) {
    const char *how = argv[1];
    const char *task = getenv("SLURM_PROCID");
    if (!strcmp(how, "early") && task && atoi(task) == 1) raise(SIGKILL);
    if (!strcmp(how, "handler-before")) signal(SIGSEGV, own_handler);
    MPI_Init(&argc, &argv);
    if (!strcmp(how, "handler-after")) signal(SIGSEGV, own_handler);
    int last = world_rank() == world_size() - 1;

    if (!strcmp(how, "late")) {
        /* The last rank ends abruptly, but nobody needs it any more. */
        MPI_Finalize();
        if (last) _exit(0);
        usleep(1500000);
        puts("results");
        return 0;
    }
    if (!strcmp(how, "all")) MPI_Barrier(MPI_COMM_WORLD);
    else if (!last) MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);

    if (!strcmp(how, "kill")) {
        /* A child that outlives the rank must not pass for it. */
        if (fork() == 0) close(STDOUT_FILENO), close(STDERR_FILENO), sleep(60), _exit(0);
        raise(SIGKILL);
    }
    if (!strcmp(how, "overflow")) recurse(0);
    if (!strcmp(how, "buffer")) MPI_Send((void *)8, 100, MPI_INT, 0, 1, MPI_COMM_WORLD);
    assert(strcmp(how, "assert"));
    store(NULL);
    return MPI_Finalize();
}
