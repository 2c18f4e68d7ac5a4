/* Reductions that are long enough to be cut into rounds, with buffers that lie differently on each rank. */
#include "check.h"

enum { ROUND = (16 << 20) / sizeof(int), TRIPLES = 7 * ROUND / 9, UNTOUCHED = -1 };
enum { ALLREDUCE, REDUCE, SCAN, EXSCAN, KINDS };

static int *in, *out;
/* The integers from one element to the next. Elements of three have a gap on the odd ranks. */
static int width = 1, pitch = 1;

static void add(void *from, void *to, int *count, MPI_Datatype *type) {
    for (long i = 0; i < *count; i++)
        for (int j = 0; j < width; j++) ((int *)to)[i * pitch + j] += ((int *)from)[i * pitch + j];
}

static int reduce(int kind, const void *send, int count, MPI_Datatype type, MPI_Op op) {
    switch (kind) {
    case ALLREDUCE: return MPI_Allreduce(send, out, count, type, op, MPI_COMM_WORLD);
    case REDUCE: return MPI_Reduce(send, out, count, type, op, world_size() - 1, MPI_COMM_WORLD);
    case SCAN: return MPI_Scan(send, out, count, type, op, MPI_COMM_WORLD);
    default: return MPI_Exscan(send, out, count, type, op, MPI_COMM_WORLD);
    }
}

static void check(int kind, int in_place, int count, MPI_Datatype type, MPI_Op op) {
    int rank = world_rank(), is_last = rank == world_size() - 1;
    int terms = kind == SCAN ? rank + 1 : kind == EXSCAN ? rank : kind == ALLREDUCE || is_last ? world_size() : 0;
    in_place &= kind != REDUCE || is_last;
    for (int i = 0; i <= count; i++)
        for (int j = 0; j < pitch; j++) {
            in[i * pitch + j] = i < count && j < width ? i * width + j + rank : UNTOUCHED;
            out[i * pitch + j] = in_place ? in[i * pitch + j] : UNTOUCHED;
        }
    CHECK_ERROR(reduce(kind, in_place ? MPI_IN_PLACE : in, count, type, op), MPI_SUCCESS);
    for (int i = 0; terms && i <= count; i++)
        for (int j = 0; j < pitch; j++)
            CHECK(out[i * pitch + j] == (i < count && j < width ? (i * width + j) * terms + terms * (terms - 1) / 2 : UNTOUCHED));
}

int main(int argc, char **argv) {
    MPI_Datatype triple, padded;
    MPI_Op op;
    MPI_Init(&argc, &argv);
    return_errors();
    in = malloc(4 * (TRIPLES + 1) * sizeof *in), out = malloc(4 * (TRIPLES + 1) * sizeof *out);
    for (int kind = 0; kind < KINDS; kind++) check(kind, kind % 2, kind < SCAN ? ROUND : ROUND + 5, MPI_INT, MPI_SUM);
    if (world_size() == 2) CHECK_ERROR(reduce(ALLREDUCE, in, ROUND << world_rank(), MPI_INT, MPI_SUM), MPI_ERR_TRUNCATE);

    width = 3, pitch = 3 + world_rank() % 2;
    MPI_Type_contiguous(width, MPI_INT, &triple);
    MPI_Type_create_resized(triple, 0, pitch * sizeof *in, &padded);
    MPI_Type_commit(&padded);
    MPI_Op_create(add, 0, &op);
    for (int kind = 0; kind < KINDS; kind++) check(kind, kind % 2 == 0, TRIPLES, padded, op);
    return MPI_Finalize();
}
