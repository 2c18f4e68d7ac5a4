/* One rank gives another count than the rest. Some rank must get an error, and none may get garbage instead.
 * Usage: unequal near [inter] | unequal far. Counts that are far apart lead ranks to different algorithms. */
#include "forms.h"

enum { MOST = 1 << 19 };
enum { ALLREDUCE, REDUCE, REDUCE_SCATTER, SCAN, EXSCAN, BCAST, GATHER, SCATTER, ALLGATHER, ALLTOALL, KINDS };

static int in[MOST], out[MOST], right[MOST];
static MPI_Comm comm;
static int is_inter;

/* Each element depends on its block and its place there, but not on the count. */
static int call(int kind, int count) {
    int root = !is_inter ? 0 : world_rank() % 2 ? 0 : world_rank() ? MPI_PROC_NULL : MPI_ROOT;
    for (int i = 0; i < count * world_size(); i++) {
        in[i] = 1 + world_rank() + 100 * (i / count) + 1000 * (i % count);
        out[i] = kind == BCAST && world_rank() == 0 ? in[i] : -1;
    }
    switch (kind) {
    case ALLREDUCE: return RUN(Allreduce, Iallreduce, in, out, count, MPI_INT, MPI_SUM, comm);
    case REDUCE: return RUN(Reduce, Ireduce, in, out, count, MPI_INT, MPI_SUM, root, comm);
    case REDUCE_SCATTER: return RUN(Reduce_scatter_block, Ireduce_scatter_block, in, out, count, MPI_INT, MPI_SUM, comm);
    case SCAN: return RUN(Scan, Iscan, in, out, count, MPI_INT, MPI_SUM, comm);
    case EXSCAN: return RUN(Exscan, Iexscan, in, out, count, MPI_INT, MPI_SUM, comm);
    case BCAST: return RUN(Bcast, Ibcast, out, count, MPI_INT, root, comm);
    case GATHER: return RUN(Gather, Igather, in, count, MPI_INT, out, count, MPI_INT, root, comm);
    case SCATTER: return RUN(Scatter, Iscatter, in, count, MPI_INT, out, count, MPI_INT, root, comm);
    case ALLGATHER: return RUN(Allgather, Iallgather, in, count, MPI_INT, out, count, MPI_INT, comm);
    default: return RUN(Alltoall, Ialltoall, in, count, MPI_INT, out, count, MPI_INT, comm);
    }
}

static void differ(int kind, int usual, int odd_rank, int odd_count) {
    int count = world_rank() == odd_rank ? odd_count : usual, failed, any;
    size_t len = count * world_size() * sizeof *out;
    for (int owner = 0; owner < 2; owner++) {
        CHECK_ERROR(call(kind, owner ? odd_count : usual), MPI_SUCCESS);
        if (owner == (world_rank() == odd_rank)) memcpy(right, out, len);
    }
    failed = call(kind, count);
    if (failed) CHECK_ERROR(failed, MPI_ERR_TRUNCATE);
    else CHECK(!memcmp(out, right, len));
    MPI_Allreduce(&failed, &any, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
    CHECK(any);
}

static void near(void) {
    for (form = 0; form < PERSISTENT; form++)
        for (int kind = 0; kind < KINDS; kind++)
            for (int odd = 0; odd < world_size(); odd += world_size() - 1) {
                if (is_inter && (kind == SCAN || kind == EXSCAN)) continue;
                differ(kind, 4, odd, 3);
                differ(kind, 1500, odd, 1499);
                if (kind <= REDUCE || kind == SCAN) differ(kind, 4, odd, 0);
                if (kind <= REDUCE && form == BLOCKING) differ(kind, 40000, odd, 39999);
            }
}

static void far(void) {
    for (int i = 0; i < 20; i++) MPI_Barrier(comm);
    if (world_size() > 2) {
        /* The others have posted receives for messages that rank 0 never sends. */
        differ(ALLTOALL, 70000, 0, 10);
        return;
    }
    differ(BCAST, 100000, 0, 10);
    differ(BCAST, 100000, 1, 10);
    form = NONBLOCKING;
    differ(ALLREDUCE, 100000, 1, 10);
    differ(SCAN, 1 << 17, 0, 1 << 16);
}

/* A buffer with room to spare is the one excess that is allowed. */
static void roomy_scatterv(void) {
    Count counts[16];
    Displ displs[16];
    for (int rank = 0; rank < world_size(); rank++) counts[rank] = 1, displs[rank] = in[rank] = rank;
    out[1] = -7;
    CHECK_ERROR(MPI_Scatterv(in, counts, displs, MPI_INT, out, 100, MPI_INT, 0, MPI_COMM_WORLD), MPI_SUCCESS);
    CHECK(out[0] == world_rank() && out[1] == -7);
}

int main(int argc, char **argv) {
    MPI_Comm half;
    MPI_Init(&argc, &argv);
    return_errors();
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    if ((is_inter = argc > 2)) {
        MPI_Comm_split(MPI_COMM_WORLD, world_rank() % 2, 0, &half);
        MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - world_rank() % 2, 0, &comm);
    }
    if (!strcmp(argv[1], "near")) near();
    else far();
    roomy_scatterv();
    return MPI_Finalize();
}
