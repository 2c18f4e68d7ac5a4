/* Spawns a rank on each host that its arguments name, in turn. Every process prints its host and Slurm step. */
#include "check.h"

int main(int argc, char **argv) {
    MPI_Comm other;
    MPI_Init(&argc, &argv);
    printf("%s:%s\n", getenv("SLURMD_NODENAME"), getenv("SLURM_STEP_ID"));
    MPI_Comm_get_parent(&other);
    if (other != MPI_COMM_NULL) {
        MPI_Barrier(other);
        MPI_Comm_disconnect(&other);
    }
    for (int i = 1; i < argc; i++) {
        MPI_Info info;
        MPI_Info_create(&info);
        MPI_Info_set(info, "host", argv[i]);
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, info, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
        MPI_Info_free(&info);
        MPI_Barrier(other);
        MPI_Comm_disconnect(&other);
    }
    return MPI_Finalize();
}
