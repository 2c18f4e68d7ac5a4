/* Collective calls that differ between the ranks. The last rank is the odd one. */
#include "twins.h"

static int in[64], out[64];

static int odd(void) { return !fixed && rank == size - 1; }

static void order(void) {
    if (odd()) MPI_Barrier(WORLD);        /* AT:order */
    MPI_Bcast(out, 1, MPI_INT, 0, WORLD); /* AT:order */
    if (!odd()) MPI_Barrier(WORLD);
}

static void roots(void) { MPI_Bcast(out, 1, MPI_INT, odd(), WORLD); /* AT:roots */ }

static void operations(void) {
    MPI_Request request;
    MPI_Iallreduce(out, in, 1, MPI_INT, odd() ? MPI_MAX : MPI_SUM, WORLD, &request); /* AT:operations */
    MPI_Wait(&request, IGNORE);
}

static void sizes(void) { MPI_Reduce(out, in, 2 + odd(), MPI_INT, MPI_SUM, 0, WORLD); /* AT:sizes */ }

static void whole_count(void) {
    MPI_Gather(out, 2, MPI_INT, in, fixed ? 2 : 2 * size, MPI_INT, 0, WORLD); /* AT:whole_count */
}

static void varying(void) {
    int counts[] = {0, 1, 2, 3}, starts[] = {0, 8, 16, 24};
    MPI_Gatherv(out, rank - odd(), MPI_INT, in, counts, starts, MPI_INT, 0, WORLD); /* AT:varying */
}

static void element_types(void) { MPI_Bcast(out, 2, odd() ? MPI_FLOAT : MPI_INT, 0, WORLD); /* AT:element_types */ }

int main(int argc, char **argv) {
    return run_case(argc, argv,
                    (struct twins[]){CASE(order), CASE(roots), CASE(operations), CASE(sizes), CASE(whole_count),
                                     CASE(varying), CASE(element_types), {0}});
}
