/* Ports, names and MPI_Comm_join, between a job and its child and within a job. */
#include <arpa/inet.h>
#include <unistd.h>

#include "link.h"

static void bad_input(void) {
    char port[MPI_MAX_PORT_NAME], found[MPI_MAX_PORT_NAME], name[32];
    MPI_Comm other = MPI_COMM_WORLD, alone = MPI_COMM_SELF;
    CHECK_ERROR(MPI_Open_port(info_of("ip_port", "http"), port), MPI_ERR_INFO_VALUE);
    CHECK_ERROR(MPI_Open_port(info_of("ip_address", "192.0.2.1"), port), MPI_ERR_PORT);
    CHECK_ERROR(MPI_Comm_connect("nowhere:27", MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other), MPI_ERR_PORT);
    CHECK(other == MPI_COMM_NULL);
    CHECK_ERROR(MPI_Comm_accept("nowhere:27", MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other), MPI_ERR_PORT);
    CHECK_ERROR(MPI_Comm_join(-1, &other), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Comm_join(STDOUT_FILENO, &other), MPI_ERR_ARG);

    CHECK(!MPI_Open_port(info_of("ip_address", "127.0.0.1"), port));
    CHECK_ERROR(MPI_Comm_connect(port, info_of("timeout", "0.05"), 0, alone, &other), MPI_ERR_PORT);
    CHECK_ERROR(MPI_Comm_connect(port, info_of("timeout", "-1"), 0, alone, &other), MPI_ERR_INFO_VALUE);
    sprintf(name, "rank %d", world_rank());
    CHECK_ERROR(MPI_Lookup_name(name, MPI_INFO_NULL, found), MPI_ERR_NAME);
    CHECK(!MPI_Publish_name(name, MPI_INFO_NULL, port));
    CHECK_ERROR(MPI_Unpublish_name(name, MPI_INFO_NULL, "another"), MPI_ERR_SERVICE);
    CHECK(!MPI_Lookup_name(name, MPI_INFO_NULL, found) && !strcmp(found, port));
    CHECK(!MPI_Unpublish_name(name, MPI_INFO_NULL, port));
    CHECK_ERROR(MPI_Unpublish_name(name, MPI_INFO_NULL, port), MPI_ERR_SERVICE);
    CHECK_ERROR(MPI_Lookup_name(name, MPI_INFO_NULL, found), MPI_ERR_NAME);
    CHECK(!MPI_Close_port(port));
    CHECK_ERROR(MPI_Close_port(port), MPI_ERR_PORT);
    CHECK_ERROR(MPI_Comm_connect(port, info_of("timeout", "5"), 0, alone, &other), MPI_ERR_PORT);
}

/* The two sides of `link` connect again and again by a published port. */
static void reconnect(MPI_Comm link, MPI_Comm side, int serves) {
    char port[MPI_MAX_PORT_NAME];
    int is_root = rank_in(side) == 0;
    if (serves && is_root) {
        CHECK(!MPI_Open_port(info_of("ip_address", "127.0.0.1"), port));
        CHECK(!MPI_Publish_name("again", MPI_INFO_NULL, port));
    }
    MPI_Barrier(link);
    if (!serves && is_root) CHECK(!MPI_Lookup_name("again", MPI_INFO_NULL, port));
    for (int round = 0; round < 3; round++) {
        MPI_Comm other;
        CHECK(!(serves ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, side, &other));
        talk(other);
        CHECK(!MPI_Comm_disconnect(&other));
    }
    if (serves && is_root) CHECK(!MPI_Close_port(port));
}

/* The first process of each side joins the other over a socket, which is left as it was. */
static void join(MPI_Comm link, int listens) {
    struct sockaddr_in place = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr *address = (struct sockaddr *)&place;
    socklen_t length = sizeof place;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (listens) {
        CHECK(!bind(fd, address, length) && !listen(fd, 1) && !getsockname(fd, address, &length));
        MPI_Send(&place, sizeof place, MPI_BYTE, 0, 0, link);
        fd = accept(fd, NULL, NULL);
    } else {
        MPI_Recv(&place, sizeof place, MPI_BYTE, 0, 0, link, MPI_STATUS_IGNORE);
        CHECK(!connect(fd, address, length));
    }
    MPI_Comm other;
    char byte = 'x';
    CHECK(!MPI_Comm_join(fd, &other));
    CHECK(write(fd, &byte, 1) == 1 && read(fd, &byte, 1) == 1 && byte == 'x' && !close(fd));
    CHECK(size_of(other) == 1 && remote_size_of(other) == 1);
    talk(other);
    CHECK(!MPI_Comm_disconnect(&other));
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm link = parent_comm(), half;
    int is_parent = link == MPI_COMM_NULL;
    if (is_parent) {
        if (world_size() > 1) {
            MPI_Comm_split(MPI_COMM_WORLD, world_rank() % 2, 0, &half);
            reconnect(MPI_COMM_WORLD, half, world_rank() % 2);
        }
        return_errors();
        bad_input();
        CHECK(!MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &link, MPI_ERRCODES_IGNORE));
    }
    reconnect(link, MPI_COMM_WORLD, is_parent);
    if (world_rank() == 0) join(link, is_parent);
    return MPI_Finalize();
}
