/* The loops of latency.f90, in C. */
#include <mpi.h>

enum { WINDOW = 64 };

static void ping_pong(int rank, int steps, int count, MPI_Datatype datatype) {
    int data[4] = {0};
    for (int i = 0; i < steps; i++) {
        if (rank == 0) MPI_Send(data, count, datatype, 1, 0, MPI_COMM_WORLD);
        MPI_Recv(data, count, datatype, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) MPI_Send(data, count, datatype, 0, 0, MPI_COMM_WORLD);
    }
}

void ping_pong_in_c(int rank, int steps) { ping_pong(rank, steps, 2, MPI_INT); }

void ping_pong_of_a_vector(int rank, int steps) {
    MPI_Datatype row;
    MPI_Type_vector(2, 1, 2, MPI_INT, &row);
    MPI_Type_commit(&row);
    ping_pong(rank, steps, 1, row);
    MPI_Type_free(&row);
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
