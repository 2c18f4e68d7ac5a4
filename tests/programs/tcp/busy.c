/* Two ranks, of which one stays out of MPI. Usage: busy sender|receiver|stopped FOLDER */
#include "check.h"
#include <signal.h>
#include <sys/socket.h>
#include <netinet/in.h>
#include <unistd.h>

enum { SHORT = 100, LONG = 32 << 20, SECONDS = 4 };

static void await_file(const char *name) {
    while (access(name, F_OK)) usleep(1000);
}

static void break_connections(void) {
    for (int fd = 3; fd < 256; fd++) {
        struct sockaddr_storage peer;
        socklen_t len = sizeof peer;
        if (!getpeername(fd, (void *)&peer, &len) && peer.ss_family == AF_INET) shutdown(fd, SHUT_RDWR);
    }
}

/* The sender calls MPI again only when all has arrived: first with no connection yet, then with
 * one, so that the messages are gathered, and then with one that is broken. */
static void sender(void) {
    for (int phase = 0; phase < 3; phase++) {
        char name[] = {'0' + phase, 0};
        int values[SHORT];
        MPI_Request requests[SHORT];
        if (world_rank() == 0) {
            if (phase == 2) break_connections();
            for (int i = 0; i < SHORT; i++) {
                values[i] = phase + i;
                MPI_Isend(&values[i], 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[i]);
            }
            await_file(name);
            MPI_Waitall(SHORT, requests, MPI_STATUSES_IGNORE);
        } else {
            for (int i = 0; i < SHORT; i++) {
                MPI_Recv(values, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
                CHECK_EQ(values[0], phase + i);
            }
            fclose(fopen(name, "w"));
        }
    }
}

/* The receiver asks for more than the sockets hold, and leaves it there past the time-out. */
static void receiver(void) {
    char *bytes = memset(malloc(LONG), world_rank() == 0, LONG);
    if (world_rank() == 0) {
        MPI_Send(bytes, LONG, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    } else {
        MPI_Request request;
        MPI_Probe(0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Irecv(bytes, LONG, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
        sleep(SECONDS);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(!memchr(bytes, 0, LONG));
    }
}

/* Rank 1 is stopped past the time-out, as by a debugger, when it is first called. */
static void stopped(void) {
    int value = 7, pid;
    if (world_rank() == 1) {
        FILE *file = fopen("draft", "w");
        fprintf(file, "%d", getpid());
        CHECK(!fclose(file) && !rename("draft", "pid"));
        MPI_Recv(&pid, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(pid, value);
    } else {
        await_file("pid");
        CHECK(fscanf(fopen("pid", "r"), "%d", &pid) == 1 && !kill(pid, SIGSTOP));
        usleep(500000);
        MPI_Send(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
        sleep(SECONDS - 1);
        kill(pid, SIGCONT);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    CHECK(chdir(argv[2]) == 0);
    if (!strcmp(argv[1], "sender")) sender();
    else if (!strcmp(argv[1], "receiver")) receiver();
    else stopped();
    return MPI_Finalize();
}
