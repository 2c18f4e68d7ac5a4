/* The loops of latency.f90, in C. */
#include <mpi.h>

enum { WINDOW = 64 };

void ping_pong_in_c(int rank, int steps) {
    int data[2] = {0};
    for (int i = 0; i < steps; i++) {
        if (rank == 0) MPI_Send(data, 2, MPI_INT, 1, 0, MPI_COMM_WORLD);
        MPI_Recv(data, 2, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) MPI_Send(data, 2, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
}

void stream_in_c(int rank, int steps) {
    int data[WINDOW][2] = {{0}};
    MPI_Request requests[WINDOW];
    for (int i = 0; i < steps / WINDOW; i++) {
        for (int j = 0; j < WINDOW; j++) {
            if (rank == 0) MPI_Isend(data[j], 2, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[j]);
            else MPI_Irecv(data[j], 2, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[j]);
        }
        MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}
