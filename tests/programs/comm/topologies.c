/* Cartesian, graph and distributed-graph topologies, on 7 ranks. */
#include "members.h"

static int topology(MPI_Comm comm) {
    int kind;
    MPI_Topo_test(comm, &kind);
    return kind;
}

static void cartesian(int me) {
    MPI_Comm grid = MPI_COMM_WORLD, copy, row;
    int dims[3] = {0, 0}, periods[2], coords[2], rank, from, to, count;
    MPI_Dims_create(6, 2, dims);
    CHECK(dims[0] == 3 && dims[1] == 2);
    CHECK_ERROR(MPI_Dims_create(7, 3, ((int[]){0, 3, 0})), MPI_ERR_DIMS);
    CHECK_ERROR(MPI_Cart_create(MPI_COMM_WORLD, 2, ((int[]){4, 2}), ((int[]){0, 0}), 0, &grid), MPI_ERR_ARG);
    CHECK(grid == MPI_COMM_NULL);
    CHECK_ERROR(MPI_Cart_create(MPI_COMM_WORLD, 1, (int[]){-1}, (int[]){0}, 0, &grid), MPI_ERR_DIMS);
    CHECK_ERROR(MPI_Cartdim_get(MPI_COMM_WORLD, &count), MPI_ERR_TOPOLOGY);
    CHECK_EQ(MPI_Cart_map(MPI_COMM_WORLD, 2, ((int[]){2, 0}), ((int[]){0, 0}), &rank), MPI_SUCCESS);
    CHECK_EQ(rank, MPI_UNDEFINED);
    MPI_Cart_map(MPI_COMM_WORLD, 2, dims, (int[]){1, 0}, &rank);
    CHECK_EQ(rank, me < 6 ? me : MPI_UNDEFINED);
    MPI_Cart_create(MPI_COMM_WORLD, 2, dims, (int[]){1, 0}, 1, &grid);
    CHECK_EQ(grid == MPI_COMM_NULL, me == 6);
    if (me == 6) return;

    MPI_Comm_dup(grid, &copy);
    use_and_free(grid);
    CHECK_EQ(topology(copy), MPI_CART);
    MPI_Cart_get(copy, 2, dims, periods, coords);
    CHECK(dims[0] == 3 && dims[1] == 2 && periods[0] && !periods[1] && coords[0] == me / 2 && coords[1] == me % 2);
    MPI_Cart_coords(copy, 5, 2, coords);
    CHECK(coords[0] == 2 && coords[1] == 1);
    MPI_Cart_rank(copy, (int[]){-1, 0}, &rank);
    CHECK_EQ(rank, 4);
    MPI_Cart_shift(copy, 0, INT32_MAX, &from, &to);
    CHECK(from == (me + 4) % 6 && to == (me + 2) % 6);
    MPI_Cart_shift(copy, 1, 1, &from, &to);
    CHECK(me % 2 ? from == me - 1 && to == MPI_PROC_NULL : from == MPI_PROC_NULL && to == me + 1);
    CHECK_ERROR(MPI_Cart_rank(copy, ((int[]){0, 2}), &rank), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Cart_coords(copy, 6, 2, coords), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Cart_shift(copy, 2, 1, &from, &to), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Graphdims_get(copy, &from, &to), MPI_ERR_TOPOLOGY);

    MPI_Cart_sub(copy, (int[]){1, 0}, &row);
    MPI_Cart_get(row, 1, dims, periods, coords);
    CHECK(size_of(row) == 3 && rank_in(row) == me / 2 && dims[0] == 3 && periods[0]);
    use_and_free(row);
    MPI_Cart_sub(copy, (int[]){0, 0}, &row);
    MPI_Cartdim_get(row, &count);
    CHECK(size_of(row) == 1 && count == 0);
}

static void graph(int me) {
    int index[] = {2, 3, 4, 6}, edges[] = {1, 3, 0, 3, 0, 2}, got_index[4], got[6], nodes, count;
    MPI_Comm comm;
    CHECK_ERROR(MPI_Graph_create(MPI_COMM_WORLD, 1, (int[]){1}, (int[]){1}, 0, &comm), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Graph_create(MPI_COMM_WORLD, 2, ((int[]){2, 1}), edges, 0, &comm), MPI_ERR_ARG);
    MPI_Graph_map(MPI_COMM_WORLD, 4, index, edges, &count);
    CHECK_EQ(count, me < 4 ? me : MPI_UNDEFINED);
    MPI_Graph_create(MPI_COMM_WORLD, 4, index, edges, 0, &comm);
    CHECK_EQ(comm == MPI_COMM_NULL, me >= 4);
    if (me >= 4) return;
    MPI_Graphdims_get(comm, &nodes, &count);
    CHECK(topology(comm) == MPI_GRAPH && nodes == 4 && count == 6);
    MPI_Graph_get(comm, 4, 6, got_index, got);
    CHECK(!memcmp(index, got_index, sizeof index) && !memcmp(edges, got, sizeof edges));
    MPI_Graph_neighbors_count(comm, 3, &count);
    MPI_Graph_neighbors(comm, 3, 1, got);
    CHECK(count == 2 && got[0] == 0 && got[1] == 3);
    use_and_free(comm);
}

/* Each rank has an edge to the next, whose weight is ten more than its source. */
static void check_ring(MPI_Comm comm, int me, int weighted) {
    int in, out, flag, source, target, in_weight = -1, out_weight = -1;
    MPI_Dist_graph_neighbors_count(comm, &in, &out, &flag);
    CHECK(topology(comm) == MPI_DIST_GRAPH && in == 1 && out == 1 && flag == weighted);
    MPI_Dist_graph_neighbors(comm, 1, &source, &in_weight, 1, &target, &out_weight);
    CHECK(source == (me + 6) % 7 && target == (me + 1) % 7);
    if (weighted) CHECK(in_weight == source + 10 && out_weight == me + 10);
    use_and_free(comm);
}

static void distributed(int me) {
    MPI_Comm comm;
    int previous = (me + 6) % 7, next = (me + 1) % 7, sources[7], ones[7], targets[7], weights[7];
    for (int i = 0; i < 7; i++) sources[i] = i, ones[i] = 1, targets[i] = (i + 1) % 7, weights[i] = i + 10;
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, &previous, &weights[previous], 1, &next, &weights[me],
                                   MPI_INFO_NULL, 0, &comm);
    check_ring(comm, me, 1);
    MPI_Dist_graph_create(MPI_COMM_WORLD, me == 3 ? 7 : 0, sources, ones, targets,
                          me == 3 ? weights : MPI_WEIGHTS_EMPTY, MPI_INFO_NULL, 0, &comm);
    check_ring(comm, me, 1);
    int far = (me + 3) % 7;
    MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &far, ones, &targets[far], MPI_UNWEIGHTED, MPI_INFO_NULL, 1, &comm);
    check_ring(comm, me, 0);
    CHECK_ERROR(MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &me, ones, (int[]){7}, ones, MPI_INFO_NULL, 0, &comm),
                MPI_ERR_RANK);
    CHECK_ERROR(MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &me, ones, &me, (int[]){-1}, MPI_INFO_NULL, 0, &comm),
                MPI_ERR_ARG);
}

int main(void) {
    MPI_Init(NULL, NULL);
    return_errors();
    CHECK_EQ(topology(MPI_COMM_WORLD), MPI_UNDEFINED);
    cartesian(world_rank());
    graph(world_rank());
    distributed(world_rank());
    return MPI_Finalize();
}
