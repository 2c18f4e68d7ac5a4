/* One of two jobs that join over a Unix socket. The one whose ROLE is DYING then dies, while the other
 * waits for it. Usage: joined ROLE DYING PATH [COMMAND [apart]], where a role is `listens` or `calls`, and DYING may be
 * `neither`. After a shell command, the two talk again. They may disconnect for it, and join again. */
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "link.h"

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    struct sockaddr_un place = {.sun_family = AF_UNIX};
    struct sockaddr *address = (struct sockaddr *)&place;
    strncpy(place.sun_path, argv[3], sizeof place.sun_path - 1);
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    if (!strcmp(argv[1], "listens")) {
        CHECK(!bind(fd, address, sizeof place) && !listen(fd, 1));
        fd = accept(fd, NULL, NULL);
    } else {
        while (connect(fd, address, sizeof place)) usleep(1000);
    }
    MPI_Comm other;
    MPI_Comm_join(fd, &other);
    if (argc <= 5) close(fd);
    talk(other);
    if (argc > 4) {
        if (argc > 5) MPI_Comm_disconnect(&other);
        CHECK(!system(argv[4]));
        if (argc > 5) MPI_Comm_join(fd, &other);
        talk(other);
    }
    if (!strcmp(argv[1], argv[2])) _exit(7);
    if (strcmp(argv[2], "neither")) MPI_Recv(NULL, 0, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
