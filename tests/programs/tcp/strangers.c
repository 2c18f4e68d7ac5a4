/* Each rank plays the stranger at its own listener, before and between exchanges with the other. */
#include "check.h"
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

enum { CROWD = 300, HELLO = 48 };
static struct sockaddr_in listener;

static void find_listener(void) {
    for (int fd = 3; fd < 256; fd++) {
        struct sockaddr_in address;
        int listens = 0;
        socklen_t len = sizeof address, flag_len = sizeof listens;
        if (getsockname(fd, (void *)&address, &len) || address.sin_family != AF_INET) continue;
        CHECK(fcntl(fd, F_GETFD) & FD_CLOEXEC);
        getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &flag_len);
        if (listens) listener = address;
    }
    CHECK(listener.sin_addr.s_addr == htonl(INADDR_LOOPBACK));
}

static int visit(const void *bytes, size_t len) {
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    CHECK(connect(fd, (void *)&listener, sizeof listener) == 0);
    send(fd, bytes, len, MSG_NOSIGNAL);
    return fd;
}

static void is_dropped_unanswered(int fd) {
    char byte;
    CHECK(read(fd, &byte, 1) <= 0);
    close(fd);
}

static void exchange(int round) {
    int got = -1, other = 1 - world_rank();
    MPI_Sendrecv(&round, 1, MPI_INT, other, 0, &got, 1, MPI_INT, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_EQ(got, round);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    char junk[4096], other_job[HELLO] = "FerryTC1";
    memset(junk, 0xff, sizeof junk);
    other_job[8] = other_job[20] = 77;
    other_job[16] = 1 - world_rank();
    other_job[28] = world_rank();
    for (int round = 0; round < 2; round++) {
        int silent[CROWD];
        find_listener();
        for (int i = 0; i < CROWD; i++) silent[i] = visit(other_job, i % HELLO);
        close(visit("", 0));
        is_dropped_unanswered(visit(junk, sizeof junk));
        is_dropped_unanswered(visit(other_job, HELLO));
        exchange(round);
        is_dropped_unanswered(silent[0]);
        for (int i = 1; i < CROWD; i++) close(silent[i]);
    }
    return MPI_Finalize();
}
