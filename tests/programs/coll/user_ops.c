/* Users' operations on awkward datatypes, and handles that are freed while a call goes on. */
#include <stddef.h>

#include "check.h"

enum { COUNT = 9000, LONG = 40000 };

typedef struct { char tag; double value; short unsent; } Record;

static int rank, size, sum_of_ranks;

static void add_records(void *in, void *inout, int *len, MPI_Datatype *type) {
    int bytes;
    MPI_Type_size(*type, &bytes);
    CHECK_EQ(bytes, sizeof(char) + sizeof(double));
    CHECK((uintptr_t)in % _Alignof(Record) == 0 && (uintptr_t)inout % _Alignof(Record) == 0);
    for (Record *a = in, *b = inout; a < (Record *)in + *len; a++, b++) *b = (Record){a->tag, a->value + b->value, b->unsent};
}

static void freed_handles(void) {
    static Record in[COUNT], out[COUNT];
    MPI_Datatype members, type;
    MPI_Op op;
    MPI_Request request;
    int commutes;
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, offsetof(Record, value)}, (MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE}, &members);
    MPI_Type_create_resized(members, 0, sizeof(Record), &type);
    MPI_Type_commit(&type);
    MPI_Op_create(add_records, 0, &op);
    MPI_Op_commutative(op, &commutes);
    CHECK(!commutes);
    MPI_Allreduce_init(in, out, COUNT, type, op, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    MPI_Op_free(&op), MPI_Type_free(&type), MPI_Type_free(&members);
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < COUNT; i++) in[i] = (Record){'a' + rank, rank + i * round, 1}, out[i].unsent = 7;
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (int i = 0; i < COUNT; i++) CHECK(out[i].tag == 'a' && out[i].value == sum_of_ranks + size * i * round && out[i].unsent == 7);
    }
    MPI_Request_free(&request);
}

/* For a type that is one run of ints, wherever that lies and whichever way its instances go. */
static void add_runs(void *in, void *inout, int *len, MPI_Datatype *type) {
    MPI_Aint lower, extent, first, bytes;
    MPI_Type_get_extent(*type, &lower, &extent);
    MPI_Type_get_true_extent(*type, &first, &bytes);
    for (int i = 0; i < *len; i++) {
        int *a = (int *)((intptr_t)in + first + i * extent), *b = (int *)((intptr_t)inout + first + i * extent);
        for (size_t j = 0; j < bytes / sizeof(int); j++) b[j] += a[j];
    }
}

/* `count` runs of `run` ints, the first of them `first` ints from the base and each `step` from the last. */
static void runs(int count, int run, int first, int step) {
    static int in[5 * LONG], out[5 * LONG];
    int *send = in + 2 * LONG, *recv = out + 2 * LONG;
    MPI_Datatype moved, type;
    MPI_Op op;
    MPI_Type_create_indexed_block(1, run, &first, MPI_INT, &moved);
    MPI_Type_create_resized(moved, 0, step * (MPI_Aint)sizeof(int), &type);
    MPI_Type_commit(&type);
    MPI_Op_create(add_runs, 1, &op);
    for (int i = 0; i < COUNT_OF(in); i++) in[i] = i + rank, out[i] = 0;
    MPI_Allreduce(send, recv, count, type, op, MPI_COMM_WORLD);
    MPI_Reduce_local(send, recv, count, type, op);
    for (int i = 0; i < count * run; i++) {
        int at = first + i / run * step + i % run;
        CHECK_EQ(recv[at], size * (2 * LONG + at) + sum_of_ranks + send[at]);
        recv[at] = 0;
    }
    for (int i = 0; i < COUNT_OF(out); i++) CHECK_EQ(out[i], 0);
    MPI_Op_free(&op), MPI_Type_free(&type), MPI_Type_free(&moved);
}

static MPI_Datatype doomed;

static void free_doomed(void *in, void *inout, int *len, MPI_Datatype *type) { MPI_Type_free(&doomed); }

static int count_deletion(MPI_Datatype type, int key, void *deletions, void *extra) {
    ++*(int *)deletions;
    return MPI_SUCCESS;
}

/* A type that is freed while an operation is running on it still has its attributes deleted. */
static void freed_during_the_operation(void) {
    int in[2] = {0}, out[2] = {0}, key, deletions = 0;
    MPI_Op op;
    MPI_Type_contiguous(2, MPI_INT, &doomed);
    MPI_Type_commit(&doomed);
    MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, count_deletion, &key, NULL);
    MPI_Type_set_attr(doomed, key, &deletions);
    MPI_Op_create(free_doomed, 1, &op);
    MPI_Reduce_local(in, out, 1, doomed, op);
    CHECK_EQ(deletions, 1);
    MPI_Op_free(&op), MPI_Type_free_keyval(&key);
}

int main(int argc, char **argv) {
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    rank = world_rank(), size = world_size(), sum_of_ranks = size * (size - 1) / 2;
    freed_handles();
    freed_during_the_operation();
    runs(COUNT, 3, 5, 3);
    runs(COUNT, 3, -7, 4);
    runs(COUNT, 2, 1, -3);
    runs(3, 9001, 0, 9001);
    runs(2, LONG, -LONG, LONG);
    runs(4, 0, 0, 0);
    return MPI_Finalize();
}
