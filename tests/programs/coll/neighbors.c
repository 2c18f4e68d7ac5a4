/* The neighbourhood collectives in every form, on grids and on a graph with repeated edges. */
#include "forms.h"

enum { MOST = 8 };

/* Block `i` comes from `sources[i]`, where it was block `sent_as[i]`. */
static void exchange(MPI_Comm comm, int in_degree, const int *sources, const int *sent_as) {
    int in[MOST], out[2 * MOST], rank;
    Count ones[MOST];
    Displ forward[MOST], spread[MOST];
    MPI_Aint forward_bytes[MOST], spread_bytes[MOST];
    MPI_Datatype ints[MOST];
    MPI_Comm_rank(comm, &rank);
    for (int i = 0; i < MOST; i++) {
        in[i] = 100 * rank + i, ones[i] = 1, ints[i] = MPI_INT;
        forward[i] = i, spread[i] = 2 * (MOST - 1 - i);
        forward_bytes[i] = forward[i] * sizeof(int), spread_bytes[i] = spread[i] * sizeof(int);
    }
    for (form = 0; form < FORMS; form++)
        for (int call = 0; call < 5; call++) {
            memset(out, -1, sizeof out);
            switch (call) {
            case 0: RUN(Neighbor_allgather, Ineighbor_allgather, in, 1, MPI_INT, out, 1, MPI_INT, comm); break;
            case 1: RUN(Neighbor_allgatherv, Ineighbor_allgatherv, in, 1, MPI_INT, out, ones, spread, MPI_INT, comm); break;
            case 2: RUN(Neighbor_alltoall, Ineighbor_alltoall, in, 1, MPI_INT, out, 1, MPI_INT, comm); break;
            case 3: RUN(Neighbor_alltoallv, Ineighbor_alltoallv, in, ones, forward, MPI_INT, out, ones, spread, MPI_INT, comm); break;
            case 4: RUN(Neighbor_alltoallw, Ineighbor_alltoallw, in, ones, forward_bytes, ints, out, ones, spread_bytes, ints, comm); break;
            }
            for (int i = 0; i < in_degree; i++) {
                int *got = &out[call == 0 || call == 2 ? i : spread[i]];
                CHECK_EQ(*got, sources[i] == MPI_PROC_NULL ? -1 : 100 * sources[i] + (call < 2 ? 0 : sent_as[i]));
                *got = -1;
            }
            for (int i = 0; i < COUNT_OF(out); i++) CHECK_EQ(out[i], -1);
        }
    MPI_Comm_free(&comm);
}

static void grid(int periodic) {
    int dims[3] = {0}, sources[6];
    MPI_Comm comm;
    MPI_Dims_create(world_size(), 3, dims);
    MPI_Cart_create(MPI_COMM_WORLD, 3, dims, (int[]){periodic, periodic, periodic}, 0, &comm);
    for (int axis = 0; axis < 3; axis++) MPI_Cart_shift(comm, axis, 1, &sources[2 * axis], &sources[2 * axis + 1]);
    exchange(comm, 6, sources, (int[]){1, 0, 3, 2, 5, 4});
}

static void graphs(void) {
    int rank = world_rank(), size = world_size(), next = (rank + 1) % size, last = (rank + size - 1) % size;
    int sources[] = {last, rank, last}, destinations[] = {next, rank, next};
    MPI_Comm comm;
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 3, sources, MPI_UNWEIGHTED, 3, destinations, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &comm);
    exchange(comm, 3, sources, (int[]){0, 1, 2});
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 0, sources, MPI_UNWEIGHTED, 0, destinations, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &comm);
    CHECK_ERROR(MPI_Neighbor_alltoall(NULL, 1, MPI_INT, NULL, 1, MPI_INT, comm), MPI_SUCCESS);
    CHECK_ERROR(MPI_Neighbor_allgather(&rank, 1, MPI_INT, NULL, 1, MPI_INT, comm), MPI_SUCCESS);
    exchange(comm, 0, NULL, NULL);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    grid(0);
    grid(1);
    graphs();
    return MPI_Finalize();
}
