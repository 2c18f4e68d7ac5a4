/* Deadlocks, and programs that would have one but for buffering. */
#include "twins.h"

static int in;

static void ring(void) {
    if (fixed && rank == 0) MPI_Send(NULL, 0, MPI_INT, next, 42, WORLD);
    MPI_Recv(NULL, 0, MPI_INT, previous, 42, WORLD, IGNORE); /* AT:ring */
    if (rank != 0) MPI_Send(NULL, 0, MPI_INT, next, 42, WORLD);
}

/* Rank 2 is no part of it, and computes for ever. In the twin the others wait long for that rank. */
static void beside_a_slow_rank(void) {
    MPI_Request request;
    if (rank == 2) sleep(fixed ? 4 : 1000);
    if (rank == 0 && !fixed) {
        MPI_Irecv(&in, 1, MPI_INT, 1, 3, WORLD, &request); /* AT:beside_a_slow_rank */
        MPI_Wait(&request, IGNORE);                        /* AT:beside_a_slow_rank */
    }
    if (rank == 0) MPI_Recv(&in, 1, MPI_INT, MPI_ANY_SOURCE, 4, WORLD, IGNORE);
    if (rank == 2) MPI_Send(&rank, 1, MPI_INT, 0, 4, WORLD);
    if (rank == 1 && fixed) MPI_Send(&rank, 1, MPI_INT, 2, 5, WORLD);
    if (rank == 2) MPI_Recv(&in, 1, MPI_INT, 1, 5, WORLD, IGNORE);
    MPI_Barrier(WORLD); /* AT:beside_a_slow_rank */
}

static void wrong_tag(void) {
    if (rank == 0) MPI_Send(&rank, 1, MPI_INT, 1, 1, WORLD);
    if (rank == 1) MPI_Recv(&in, 1, MPI_INT, 0, fixed ? 1 : 2, WORLD, IGNORE); /* AT:wrong_tag */
}

static void buffered(void) {
    for (int step = 0; step < 100; step++) {
        if (!fixed || rank != 0) MPI_Send(&rank, 1, MPI_INT, next, 0, WORLD); /* AT:buffered */
        MPI_Recv(&in, 1, MPI_INT, previous, 0, WORLD, IGNORE);
        if (fixed && rank == 0) MPI_Send(&rank, 1, MPI_INT, next, 0, WORLD);
        CHECK_EQ(in, previous);
    }
}

int main(int argc, char **argv) {
    return run_case(argc, argv, (struct twins[]){CASE(ring), CASE(beside_a_slow_rank), CASE(wrong_tag), CASE(buffered), {0}});
}
