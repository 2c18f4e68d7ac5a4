/* Half a round trip of 8 bytes between two ranks, in nanoseconds.
 * With an argument, the time for each message of a stream instead. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define WORLD MPI_COMM_WORLD
enum { BATCHES = 7, WINDOW = 64 };
static const double BATCH_SECONDS = 0.03;

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static int is_stream;

static void stream(int rank, long step, long *received) {
    MPI_Request requests[WINDOW];
    for (int i = 0; i < WINDOW; i++) {
        if (rank == 0) MPI_Isend(&step, 1, MPI_LONG, 1, 0, WORLD, &requests[i]);
        else MPI_Irecv(&received[i], 1, MPI_LONG, 0, 0, WORLD, &requests[i]);
    }
    MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
}

static double batch(int rank, long steps) {
    MPI_Barrier(WORLD);
    double seconds = -MPI_Wtime();
    long received[WINDOW] = {0};
    for (long step = 1; step <= steps; step++) {
        if (is_stream) stream(rank, step, received);
        else if (rank == 0) MPI_Send(&step, 1, MPI_LONG, 1, 0, WORLD);
        if (!is_stream || rank == 0) MPI_Recv(received, 1, MPI_LONG, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) MPI_Send(received, 1, MPI_LONG, 0, 0, WORLD);
    }
    seconds += MPI_Wtime();
    if (received[0] != steps) MPI_Abort(WORLD, 1);
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    return seconds;
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    is_stream = argc > 1;
    long steps = 1;
    while (batch(rank, steps) < BATCH_SECONDS) steps *= 2;
    double seconds[BATCHES];
    for (int i = 0; i < BATCHES; i++) seconds[i] = batch(rank, steps);
    qsort(seconds, BATCHES, sizeof *seconds, ascending);
    if (rank == 0)
        printf("%s-8B %.1f\n", is_stream ? "stream" : "latency", seconds[BATCHES / 2] / steps / (is_stream ? WINDOW : 2) * 1e9);
    return MPI_Finalize();
}
