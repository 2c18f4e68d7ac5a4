/* Two ranks, of which one or both compute or are stopped. Usage: absent CASE FOLDER */
#include "check.h"
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { STOP_SECONDS = 3 };
static int rank;

static void signal_by(const char *file) { fclose(fopen(file, "w")); }

static void await(const char *file) {
    while (access(file, F_OK)) usleep(1000);
}

static void make_progress(double seconds) {
    int flag;
    for (double until = MPI_Wtime() + seconds; MPI_Wtime() < until;)
        MPI_Iprobe(MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
}

/* Rank 0 sends `count` integers that start with `value`, and rank 1 checks them. */
static void pass(int value, int count) {
    int message[250] = {rank ? -1 : value};
    if (rank == 0) MPI_Send(message, count, MPI_INT, 1, 0, MPI_COMM_WORLD);
    else MPI_Recv(message, count, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_EQ(message[0], value);
}

/* Each message is a packet, and those of the two sizes cannot be stored together. */
static void mixed(void) {
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) await("sent");
    for (int i = 0; i < 3000; i++) {
        pass(i, i % 3 == 2 ? 250 : 2);
        if (rank == 0) make_progress(100e-6);
    }
    if (rank == 0) make_progress(0.1), signal_by("sent");
}

static long peak_kib(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

/* The sender has 60 MB to send, and the credit for it. */
static void flood(void) {
    enum { MESSAGES = 2000, LONGEST = 60000 };
    static char bytes[MESSAGES + LONGEST], got[LONGEST];
    static MPI_Request sends[MESSAGES];
    for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = i % 251;
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) {
        long before = peak_kib();
        await("sent");
        CHECK(peak_kib() - before < 8 << 10);
    }
    for (int i = 0; i < MESSAGES; i++) {
        int len = i * 7919 % LONGEST;
        if (rank == 0) {
            MPI_Isend(bytes + i, len, MPI_CHAR, 1, 0, MPI_COMM_WORLD, &sends[i]);
        } else {
            MPI_Recv(got, len, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            CHECK(!memcmp(got, bytes + i, len));
        }
    }
    if (rank == 0) make_progress(1), signal_by("sent"), MPI_Waitall(MESSAGES, sends, MPI_STATUSES_IGNORE);
}

/* The sender makes no call that waits, and never pauses for long. */
static void trickle(void) {
    int sent = 0;
    if (rank == 0) {
        for (; access("received", F_OK); usleep(2000)) {
            CHECK(sent < 2500);
            pass(sent++, 1);
        }
    } else {
        pass(0, 1), signal_by("received");
    }
    MPI_Bcast(&sent, 1, MPI_INT, 0, MPI_COMM_WORLD);
    for (int i = 1; rank == 1 && i < sent; i++) pass(i, 1);
}

/* Stops this rank for a while, as a debugger would. */
static void stop(void) {
    pid_t self = getpid(), child = fork();
    if (child == 0) {
        kill(self, SIGSTOP), usleep(100000), close(creat("stopped", 0600));
        sleep(STOP_SECONDS), kill(self, SIGCONT), _exit(0);
    }
    waitpid(child, NULL, 0);
}

static void stopped(void) {
    if (rank == 1) stop();
    else await("stopped");
    pass(7, 1);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    rank = world_rank();
    CHECK(chdir(argv[2]) == 0);
    if (!strcmp(argv[1], "mixed")) mixed();
    else if (!strcmp(argv[1], "flood")) flood();
    else if (!strcmp(argv[1], "trickle")) trickle();
    else if (!strcmp(argv[1], "stopped-first")) stopped();
    else if (!strcmp(argv[1], "stopped-later")) MPI_Barrier(MPI_COMM_WORLD), stopped();
    else MPI_Barrier(MPI_COMM_WORLD), stop(), pass(7, 1);

    /* A stop makes round trips seem to take seconds, and shutdown must not idle for several of them. */
    MPI_Barrier(MPI_COMM_WORLD);
    time_t start = time(NULL);
    MPI_Finalize();
    return time(NULL) - start > 5;
}
