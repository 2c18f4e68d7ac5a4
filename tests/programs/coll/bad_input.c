/* Bad arguments give the standard's error class in every form, and leave the ranks in step. On 2 ranks. */
#include "forms.h"

#define WORLD MPI_COMM_WORLD

static int in[64], out[64];

static void in_step(void) {
    int one = 1, sum = 0;
    CHECK_ERROR(RUN(Allreduce, Iallreduce, &one, &sum, 1, MPI_INT, MPI_SUM, WORLD), MPI_SUCCESS);
    CHECK_EQ(sum, 2);
}

static void local_errors(MPI_Comm inter) {
    Count counts[] = {1, 1}, negative[] = {1, -1};
    Displ displs[] = {0, 1};
    MPI_Datatype uncommitted;
    MPI_Type_contiguous(2, MPI_INT, &uncommitted);
    CHECK_ERROR(barrier(MPI_COMM_NULL), MPI_ERR_COMM);
    CHECK_ERROR(RUN(Bcast, Ibcast, in, 1, MPI_INT, 2, WORLD), MPI_ERR_ROOT);
    CHECK_ERROR(RUN(Bcast, Ibcast, in, 1, MPI_INT, MPI_ROOT, WORLD), MPI_ERR_ROOT);
    CHECK_ERROR(RUN(Bcast, Ibcast, in, 1, MPI_INT, 1, inter), MPI_ERR_ROOT);
    CHECK_ERROR(RUN(Gather, Igather, in, 1, MPI_INT, out, 1, MPI_INT, -1, WORLD), MPI_ERR_ROOT);
    CHECK_ERROR(RUN(Reduce, Ireduce, in, out, 0, MPI_INT, MPI_SUM, MPI_PROC_NULL, WORLD), MPI_ERR_ROOT);
    CHECK_ERROR(RUN(Bcast, Ibcast, in, -1, MPI_INT, 0, WORLD), MPI_ERR_COUNT);
    CHECK_ERROR(RUN(Alltoall, Ialltoall, in, 1, MPI_INT, out, -1, MPI_INT, WORLD), MPI_ERR_COUNT);
    CHECK_ERROR(RUN(Allgatherv, Iallgatherv, in, 1, MPI_INT, out, negative, displs, MPI_INT, WORLD), MPI_ERR_COUNT);
    CHECK_ERROR(RUN(Reduce_scatter, Ireduce_scatter, in, out, negative, MPI_INT, MPI_SUM, WORLD), MPI_ERR_COUNT);
    CHECK_ERROR(RUN(Allgatherv, Iallgatherv, in, 1, MPI_INT, out, NULL, displs, MPI_INT, WORLD), MPI_ERR_ARG);
    CHECK_ERROR(RUN(Alltoallv, Ialltoallv, in, counts, NULL, MPI_INT, out, counts, displs, MPI_INT, WORLD), MPI_ERR_ARG);
    CHECK_ERROR(RUN(Bcast, Ibcast, in, 1, MPI_DATATYPE_NULL, 0, WORLD), MPI_ERR_TYPE);
    CHECK_ERROR(RUN(Allgather, Iallgather, in, 1, uncommitted, out, 2, MPI_INT, WORLD), MPI_ERR_TYPE);
    CHECK_ERROR(RUN(Allreduce, Iallreduce, in, out, 1, MPI_INT, MPI_OP_NULL, WORLD), MPI_ERR_OP);
    CHECK_ERROR(RUN(Allreduce, Iallreduce, in, out, 1, MPI_INT, (MPI_Op)WORLD, WORLD), MPI_ERR_OP);
    CHECK_ERROR(RUN(Scan, Iscan, in, out, 1, MPI_DOUBLE, MPI_BAND, WORLD), MPI_ERR_OP);
    CHECK_ERROR(RUN(Reduce, Ireduce, in, out, 1, MPI_INT, MPI_REPLACE, 0, WORLD), MPI_ERR_OP);
    CHECK_ERROR(RUN(Bcast, Ibcast, NULL, 1, MPI_INT, 0, WORLD), MPI_ERR_BUFFER);
    CHECK_ERROR(RUN(Allreduce, Iallreduce, in, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
    CHECK_ERROR(RUN(Allreduce, Iallreduce, in, in, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
    CHECK_ERROR(RUN(Alltoall, Ialltoall, in, 1, MPI_INT, in, 1, MPI_INT, WORLD), MPI_ERR_BUFFER);
    CHECK_ERROR(RUN(Allreduce, Iallreduce, MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_BUFFER);
    CHECK_ERROR(RUN(Gather, Igather, MPI_IN_PLACE, 1, MPI_INT, out, 1, MPI_INT, 1 - world_rank(), WORLD), MPI_ERR_BUFFER);
    CHECK_ERROR(RUN(Exscan, Iexscan, in, out, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_COMM);
    CHECK_ERROR(RUN(Neighbor_alltoall, Ineighbor_alltoall, in, 1, MPI_INT, out, 1, MPI_INT, WORLD), MPI_ERR_TOPOLOGY);
    MPI_Type_free(&uncommitted);
}

/* Rank 1 has room for less than rank 0 gives. */
static void unequal_lengths(void) {
    int count = world_rank() ? 2 : 40, expected = world_rank() ? MPI_ERR_TRUNCATE : MPI_SUCCESS;
    memset(in, world_rank(), sizeof in);
    CHECK_ERROR(RUN(Bcast, Ibcast, in, count, MPI_INT, 0, WORLD), expected);
    CHECK(world_rank() == 0 || in[2] == 0x01010101);
    CHECK_ERROR(RUN(Gather, Igather, in, count, MPI_INT, out, 2, MPI_INT, 1, WORLD), expected);
    int code = RUN(Allreduce, Iallreduce, in, out, count, MPI_INT, MPI_SUM, WORLD);
    if (world_rank()) CHECK_ERROR(code, MPI_ERR_TRUNCATE);
}

int main(int argc, char **argv) {
    MPI_Comm inter;
    MPI_Op sum = MPI_SUM;
    MPI_Init(&argc, &argv);
    return_errors();
    MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, 1 - world_rank(), 0, &inter);
    MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN);
    for (int round = 0; round < 4; round++)
        for (form = 0; form < FORMS; form++) {
            local_errors(inter);
            in_step();
            unequal_lengths();
            in_step();
        }
    CHECK_ERROR(MPI_Op_free(&sum), MPI_ERR_OP);
    CHECK_ERROR(MPI_Op_create(NULL, 1, &sum), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Reduce_local(MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Barrier_init(WORLD, (MPI_Info)WORLD, &request), MPI_ERR_INFO);
    MPI_Ibarrier(WORLD, &request);
    CHECK_ERROR(MPI_Cancel(&request), MPI_ERR_REQUEST);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
