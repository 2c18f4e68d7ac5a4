/* Every datagram that two ranks send passes through the sendmsg below, as through a relay on the
 * path. It looks for the payload in clear, and sends altered, cut, replayed and junk packets too. */
#define _GNU_SOURCE
#include "check.h"
#include <netinet/in.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char SECRET[] = "the launch code is 0000";
enum { ROUNDS = 200, COPIES = 20000 };
static atomic_long relayed, in_clear, packets;

ssize_t sendmsg(int fd, const struct msghdr *message, int flags) {
    int type = 0;
    getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    if (type != SOCK_DGRAM || !message->msg_name) return syscall(SYS_sendmsg, fd, message, flags);

    CHECK_EQ(message->msg_iovlen, 1);
    size_t len = message->msg_iov->iov_len;
    unsigned char *copy = memcpy(malloc(len), message->msg_iov->iov_base, len);
    relayed += len;
    in_clear += memmem(copy, len, SECRET, sizeof SECRET) != NULL;

    /* The forgery goes first, so that a receiver that took it would keep it. */
    long number = packets++;
    struct msghdr forged = *message;
    struct iovec bytes = {copy, number % 4 == 1 ? len / 2 : len};
    forged.msg_iov = &bytes;
    if (number % 4 == 0) copy[number * 7919 % len] ^= 1 << number / 4 % 8;
    for (size_t i = 0; number % 4 == 2 && i < len; i++) copy[i] = rand();
    syscall(SYS_sendmsg, fd, &forged, flags);
    free(copy);
    return syscall(SYS_sendmsg, fd, message, flags);
}

static int tcp_connections(void) {
    int count = 0;
    for (int fd = 3; fd < 256; fd++) {
        int type, domain, listens;
        if (getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type})) continue;
        getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof domain});
        getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
        count += type == SOCK_STREAM && !listens && (domain == AF_INET || domain == AF_INET6);
    }
    return count;
}

int main(int argc, char **argv) {
    static char out[COPIES][sizeof SECRET], in[COPIES][sizeof SECRET];
    MPI_Init(&argc, &argv);
    int peer = 1 - world_rank();
    long sent = 0;
    for (int i = 0; i < COPIES; i++) memcpy(out[i], SECRET, sizeof SECRET);
    for (int round = 0; round < ROUNDS; round++) {
        int len = (round % 10 ? 1 + round : COPIES) * sizeof SECRET;
        memset(in, 0, len);
        MPI_Sendrecv(out, len, MPI_CHAR, peer, 0, in, len, MPI_CHAR, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(!memcmp(in, out, len));
        sent += len;
    }
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(relayed > sent);
    CHECK_EQ(in_clear, 0);
    CHECK_EQ(tcp_connections(), 0);
    return MPI_Finalize();
}
