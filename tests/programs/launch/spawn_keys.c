/* Spawns as many copies of itself as its first argument says, with the info keys and values that follow. */
#include "check.h"

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm other;
    MPI_Comm_get_parent(&other);
    if (other == MPI_COMM_NULL) {
        MPI_Info info;
        MPI_Info_create(&info);
        for (int i = 2; i + 1 < argc; i += 2) MPI_Info_set(info, argv[i], argv[i + 1]);
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, atoi(argv[1]), info, 0, MPI_COMM_SELF, &other, MPI_ERRCODES_IGNORE);
        MPI_Info_free(&info);
    }
    MPI_Comm_disconnect(&other);
    return MPI_Finalize();
}
