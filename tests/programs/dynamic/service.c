/* One of two jobs that find each other by name. Usage: service (server CLIENTS | client [dies | dies-later]). */
#include <unistd.h>

#include "link.h"

static const char service[] = "../ocean model";

int main(int argc, char **argv) {
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm other;
    MPI_Init(&argc, &argv);
    int root = world_size() - 1, is_root = world_rank() == root;
    if (!strcmp(argv[1], "server")) {
        if (is_root) {
            MPI_Open_port(MPI_INFO_NULL, port);
            MPI_Publish_name(service, MPI_INFO_NULL, port);
        }
        for (int left = atoi(argv[2]); left > 0; left--) {
            MPI_Comm_accept(is_root ? port : NULL, MPI_INFO_NULL, root, MPI_COMM_WORLD, &other);
            exercise(other, 0);
            MPI_Comm_disconnect(&other);
        }
    } else {
        MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
        while (is_root && MPI_Lookup_name(service, MPI_INFO_NULL, port)) usleep(10000);
        MPI_Comm_connect(port, MPI_INFO_NULL, root, MPI_COMM_WORLD, &other);
        if (argc > 2 && !strcmp(argv[2], "dies")) _exit(7);
        exercise(other, 1);
        if (argc > 2) MPI_Comm_disconnect(&other), usleep(100000), _exit(7);
    }
    return MPI_Finalize();
}
