/* A job that ends in the way that its argument names. Without one, it passes a message round. */
#include "check.h"
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static int rank, size;

static void ring(void) {
    int from = (rank + size - 1) % size, got, length;
    char host[MPI_MAX_PROCESSOR_NAME];
    MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, 0, &got, 1, MPI_INT, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_EQ(got, from);
    MPI_Get_processor_name(host, &length);
    printf("rank %d of %d on %s\n", rank, size, host);
}

static void wait_for_ever(void) {
    MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 99, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Runs children, one of them an MPI program, while a large message is on its way. */
static void children(const char *self) {
    enum { LENGTH = 1 << 20 };
    static int out[LENGTH], in[LENGTH];
    MPI_Request requests[2];
    for (int i = 0; i < LENGTH; i++) out[i] = i ^ rank;
    MPI_Irecv(in, LENGTH, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(out, LENGTH, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &requests[1]);
    pid_t child = fork();
    if (child == 0) exit(0);
    CHECK(waitpid(child, NULL, 0) == child);
    CHECK_EQ(system(self), 0);
    CHECK_EQ(system("echo descriptors $(ls /proc/self/fd)"), 0);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < LENGTH; i++) CHECK_EQ(in[i], i ^ (1 - rank));
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    rank = world_rank(), size = world_size();
    const char *fate = argc > 1 ? argv[1] : "ring";
    int status = argc > 2 ? atoi(argv[2]) : 0;

    if (!strcmp(fate, "ring")) ring();
    else if (!strcmp(fate, "children")) children(argv[0]);
    else if (!strcmp(fate, "all-exit")) _exit(status);
    else if (!strcmp(fate, "compute")) sleep(status), ring();
    else if (!strcmp(fate, "hang")) printf("pid %d\n", getpid()), wait_for_ever();
    else if (!strcmp(fate, "late")) {
        MPI_Finalize();
        if (rank == size - 1) return status;
        usleep(300000);
        puts("results");
        return 0;
    } else {
        /* The last rank fails, once every rank has printed a line that it does not flush. */
        printf("last words of %d\n", rank);
        if (rank < size - 1) MPI_Send(NULL, 0, MPI_INT, size - 1, 0, MPI_COMM_WORLD), wait_for_ever();
        for (int i = 0; i < size - 1; i++) MPI_Recv(NULL, 0, MPI_INT, i, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (!strcmp(fate, "abort")) MPI_Abort(MPI_COMM_WORLD, status);
        if (!strcmp(fate, "exit")) _exit(status);
        raise(SIGSEGV);
    }
    return MPI_Finalize();
}
