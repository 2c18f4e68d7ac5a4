/* The `latency-8B` row of probe.c on its own: half a round trip between two ranks, in nanoseconds. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define WORLD MPI_COMM_WORLD
enum { BATCHES = 7 };
static const double BATCH_SECONDS = 0.03;

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double batch(int rank, long steps) {
    MPI_Barrier(WORLD);
    double seconds = -MPI_Wtime();
    long received = 0;
    for (long step = 1; step <= steps; step++) {
        if (rank == 0) MPI_Send(&step, 1, MPI_LONG, 1, 0, WORLD);
        MPI_Recv(&received, 1, MPI_LONG, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) MPI_Send(&received, 1, MPI_LONG, 0, 0, WORLD);
    }
    seconds += MPI_Wtime();
    if (received != steps) MPI_Abort(WORLD, 1);
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    return seconds;
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    long steps = 1;
    while (batch(rank, steps) < BATCH_SECONDS) steps *= 2;
    double seconds[BATCHES];
    for (int i = 0; i < BATCHES; i++) seconds[i] = batch(rank, steps);
    qsort(seconds, BATCHES, sizeof *seconds, ascending);
    if (rank == 0) printf("latency-8B %.1f\n", seconds[BATCHES / 2] / steps / 2 * 1e9);
    return MPI_Finalize();
}
