/* Sends junk, silence and a wrong token to its own supervisor's socket, then runs its argument. */
#include <assert.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static int connection(void) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    assert(sscanf(getenv("FERRY_LAUNCHER"), "%*[^,],%100[^,]", address.sun_path + 1) == 1);
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    socklen_t length = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address.sun_path + 1);
    assert(connect(fd, (struct sockaddr *)&address, length) == 0);
    return fd;
}

static void refused(const char *bytes, ssize_t length) {
    char reply;
    int fd = connection();
    assert(write(fd, bytes, length) == length);
    assert(read(fd, &reply, 1) <= 0);
}

int main(int argc, char **argv) {
    connection();
    refused("GET / HTTP/1.0\r\n\r\n", 18);
    refused("\2\0\0\0\1\0", 6); /* Rank 0, with the token 1. */
    return execv(argv[1], argv + 1);
}
