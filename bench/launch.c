/* Starts, synchronises, and holds its connections open until a line or the end of input arrives. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        puts("started");
        getchar();
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
