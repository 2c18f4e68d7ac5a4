/* ranks: 1. What MPI-3.0 removed, and <mpi-ext.h> where there is one. */
#include <dlfcn.h>
#include <stddef.h>

#include "check.h"
#ifndef MPICH
#include <mpi-ext.h>
#endif

static int heard;

static void listen(MPI_Comm *comm, int *code, ...) {
    heard = *comm == MPI_COMM_SELF ? *code : -1;
}

static void check_bounds(MPI_Datatype type, MPI_Aint lower, MPI_Aint upper) {
    MPI_Aint found[3];
    MPI_Type_lb(type, &found[0]);
    MPI_Type_ub(type, &found[1]);
    MPI_Type_extent(type, &found[2]);
    CHECK_EQ(found[0], lower);
    CHECK_EQ(found[1], upper);
    CHECK_EQ(found[2], upper - lower);
}

static MPI_Datatype pair(MPI_Datatype first, MPI_Aint at, MPI_Datatype second, MPI_Aint then) {
    MPI_Datatype made;
    MPI_Type_struct(2, (int[]){1, 1}, (MPI_Aint[]){at, then}, (MPI_Datatype[]){first, second}, &made);
    return made;
}

static void constructors(void) {
    MPI_Datatype type;
    MPI_Aint first, second;
    int values[2];
    MPI_Address(&values[0], &first);
    MPI_Address(&values[1], &second);
    CHECK_EQ(second - first, sizeof(int));
    MPI_Type_hvector(3, 2, 20, MPI_INT, &type);
    check_bounds(type, 0, 48);
    MPI_Type_hindexed(2, (int[]){1, 2}, (MPI_Aint[]){-8, 16}, MPI_INT, &type);
    check_bounds(type, -8, 24);
}

/* The first case is the standard's own example. */
static void markers(void) {
    MPI_Datatype both, two;
    MPI_Type_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){-3, 0, 6}, (MPI_Datatype[]){MPI_LB, MPI_INT, MPI_UB}, &both);
    check_bounds(both, -3, 6);
    MPI_Type_contiguous(2, both, &two);
    check_bounds(two, -3, 15);
    check_bounds(pair(MPI_DOUBLE, 8, MPI_UB, 12), 8, 12);
    check_bounds(pair(MPI_LB, 4, MPI_INT, 0), 4, 4);
    check_bounds(pair(MPI_CHAR, 8, MPI_LB, -8), -8, 9);
    check_bounds(pair(pair(MPI_INT, 0, MPI_UB, 6), 0, MPI_INT, 40), 0, 6);

    struct { int wanted; char rest[9]; } records[3] = {{7}, {8}, {9}};
    int got[3], size, count;
    MPI_Status status;
    MPI_Datatype field = pair(MPI_INT, 0, MPI_UB, sizeof *records);
    MPI_Type_commit(&field);
    MPI_Type_size(field, &size);
    MPI_Sendrecv(records, 3, field, 0, 0, got, 3, MPI_INT, 0, 0, MPI_COMM_SELF, &status);
    MPI_Get_elements(&status, field, &count);
    CHECK(size == sizeof(int) && count == 3 && got[0] == 7 && got[1] == 8 && got[2] == 9);
    MPI_Type_size(MPI_UB, &size);
    CHECK_EQ(size, 0);
}

static void handlers(void) {
    MPI_Handler_function *function = listen;
    MPI_Errhandler made, found;
    MPI_Errhandler_create(function, &made);
    MPI_Errhandler_set(MPI_COMM_SELF, made);
    MPI_Errhandler_get(MPI_COMM_SELF, &found);
    CHECK(found == made);
    CHECK_ERROR(MPI_Send(&heard, 1, MPI_INT, 9, 0, MPI_COMM_SELF), MPI_ERR_RANK);
    CHECK_EQ(heard, MPI_ERR_RANK);
}

int main(void) {
    MPI_Init(NULL, NULL);
    constructors();
    markers();
    handlers();
    CHECK(MPI_COMBINER_STRUCT_INTEGER != MPI_COMBINER_STRUCT);
    CHECK_EQ(MPIX_Query_cuda_support(), dlopen("libcuda.so.1", RTLD_LAZY) != NULL);
    return MPI_Finalize();
}
