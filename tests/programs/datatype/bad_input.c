/* Bad arguments give their error class, and change nothing. */
#include "check.h"
#include <limits.h>
#include <wchar.h>

#define INTS(...) (int[]){__VA_ARGS__}
#define COUNTS(...) (MPI_Count[]){__VA_ARGS__}

static const MPI_Count HUGE = INT64_MAX;

static void constructors(void) {
    MPI_Datatype new = MPI_DATATYPE_NULL;
    const int block = MPI_DISTRIBUTE_BLOCK, c = MPI_ORDER_C;
    CHECK_ERROR(MPI_Type_contiguous(-1, MPI_INT, &new), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Type_contiguous(1, MPI_DATATYPE_NULL, &new), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Type_contiguous(1, MPI_INT, NULL), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_vector(1, -1, 1, MPI_INT, &new), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_indexed(-1, INTS(1), INTS(0), MPI_INT, &new), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Type_indexed(2, INTS(1, -1), INTS(0, 1), MPI_INT, &new), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_indexed(1, NULL, INTS(0), MPI_INT, &new), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_create_struct(1, INTS(1), &(MPI_Aint){0}, &new, &new), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Type_create_subarray(0, INTS(4), INTS(2), INTS(0), c, MPI_INT, &new), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_create_subarray(1, INTS(4), INTS(2), INTS(3), c, MPI_INT, &new), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_create_subarray(1, INTS(4), INTS(2), INTS(0), 0, MPI_INT, &new), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_create_darray(2, 0, 1, INTS(9), &block, INTS(4), INTS(2), c, MPI_INT, &new), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_create_darray(3, 0, 1, INTS(9), &block, INTS(5), INTS(2), c, MPI_INT, &new), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_create_darray(0, 0, 1, INTS(9), &block, INTS(5), INTS(0), c, MPI_INT, &new), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_create_darray(2, 0, 1, INTS(9), INTS(0), INTS(5), INTS(2), c, MPI_INT, &new), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_create_darray(2, 2, 1, INTS(9), &block, INTS(5), INTS(2), c, MPI_INT, &new), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Type_create_f90_integer(39, &new), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_create_f90_real(MPI_UNDEFINED, MPI_UNDEFINED, &new), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_create_f90_complex(34, 1, &new), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_match_size(MPI_TYPECLASS_REAL, 3, &new), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_match_size(0, 4, &new), MPI_ERR_ARG);
    CHECK(new == MPI_DATATYPE_NULL);
}

static void overflows(void) {
    MPI_Datatype new = MPI_DATATYPE_NULL, wide;
    MPI_Count size, position = 0;
    MPI_Status status;
    char bytes[8];
    CHECK_ERROR(MPI_Type_contiguous_c(HUGE / 4 + 1, MPI_INT, &new), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Type_vector_c(1LL << 32, 1LL << 32, 0, MPI_CHAR, &new), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Type_vector_c(2, 1, HUGE / 2, MPI_INT, &new), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Type_create_hvector_c(3, 1, -HUGE, MPI_INT, &new), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Type_indexed_c(1, COUNTS(1), COUNTS(-HUGE), MPI_INT, &new), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Type_create_hindexed_block_c(2, 1, COUNTS(-HUGE, HUGE - 8), MPI_INT, &new), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Type_create_resized_c(MPI_INT, HUGE, 1, &new), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Type_create_subarray_c(2, COUNTS(HUGE, 2), COUNTS(1, 1), COUNTS(0, 0), MPI_ORDER_C, MPI_CHAR, &new),
                MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Type_create_darray_c(2, 1, 1, &HUGE, INTS(MPI_DISTRIBUTE_CYCLIC), INTS(3), INTS(2), MPI_ORDER_C,
                                         MPI_INT, &new), MPI_ERR_COUNT);
    CHECK(new == MPI_DATATYPE_NULL);

    MPI_Type_create_resized_c(MPI_CHAR, 0, HUGE / 2, &wide);
    MPI_Type_commit(&wide);
    CHECK_ERROR(MPI_Type_contiguous(3, wide, &new), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Pack_c(bytes, 4, wide, bytes, 8, &position, MPI_COMM_SELF), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Send_c(bytes, HUGE / 2, MPI_INT, 0, 0, MPI_COMM_SELF), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Pack_size_c(HUGE / 2, MPI_INT, MPI_COMM_SELF, &size), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Pack_external_size_c("external32", -1, MPI_INT, &size), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Status_set_elements_x(&status, MPI_INT, HUGE), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Status_set_elements(&status, MPI_INT, -1), MPI_ERR_COUNT);
    MPI_Type_free(&wide);
}

static void handles(void) {
    MPI_Datatype type, stale, part;
    int data[2], n, position = 0;
    MPI_Type_contiguous(2, MPI_INT, &type);
    CHECK_ERROR(MPI_Send(data, 1, type, 0, 0, MPI_COMM_SELF), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Recv(data, 0, type, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Pack(data, 1, type, data, 8, &position, MPI_COMM_SELF), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Type_get_contents(type, 0, 0, 1, data, NULL, &part), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_get_contents(MPI_INT, 1, 0, 1, data, NULL, &part), MPI_ERR_TYPE);
    MPI_Type_commit(&type);
    CHECK_ERROR(MPI_Send(NULL, 1, type, 0, 0, MPI_COMM_SELF), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Send(MPI_IN_PLACE, 1, type, 0, 0, MPI_COMM_SELF), MPI_ERR_BUFFER);
    stale = type;
    MPI_Type_free(&type);
    CHECK_ERROR(MPI_Type_free(&type), MPI_ERR_TYPE);
    MPI_Type_contiguous_c(2, MPI_INT, &type);
    CHECK_ERROR(MPI_Type_get_envelope(type, &n, &n, &n, &n), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Send(data, 1, stale, 0, 0, MPI_COMM_SELF), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Type_commit(&stale), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Type_free(&stale), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Type_size((MPI_Datatype)data, &n), MPI_ERR_TYPE);
    MPI_Type_free(&type);
    CHECK_ERROR(MPI_Type_free(&(MPI_Datatype){MPI_INT}), MPI_ERR_TYPE);
    MPI_Type_create_f90_integer(4, &type);
    CHECK_ERROR(MPI_Type_free(&type), MPI_ERR_TYPE);
}

static void packing(void) {
    long values[2] = {1, 2};
    unsigned char bytes[16] = {0};
    int position = 1;
    MPI_Aint place = 1;
    CHECK_ERROR(MPI_Pack(values, 2, MPI_LONG, bytes, 16, &position, MPI_COMM_SELF), MPI_ERR_TRUNCATE);
    CHECK_ERROR(MPI_Unpack(bytes, 16, &position, values, 2, MPI_LONG, MPI_COMM_SELF), MPI_ERR_TRUNCATE);
    CHECK_ERROR(MPI_Pack(values, 1, MPI_LONG, bytes, -1, &position, MPI_COMM_SELF), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Pack(values, -1, MPI_LONG, bytes, 16, &position, MPI_COMM_SELF), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Pack(values, 1, MPI_LONG, bytes, 16, &(int){-1}, MPI_COMM_SELF), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Pack(values, 1, MPI_LONG, bytes, 16, &(int){17}, MPI_COMM_SELF), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Pack(values, 1, MPI_LONG, NULL, 16, &position, MPI_COMM_SELF), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Pack(values, 1, MPI_LONG, bytes, 16, &position, MPI_COMM_NULL), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Pack_external("external32", values, 2, MPI_LONG, bytes, 8, &place), MPI_ERR_TRUNCATE);
    CHECK_ERROR(MPI_Unpack_external("external32", bytes, 8, &place, values, 2, MPI_LONG), MPI_ERR_TRUNCATE);
    CHECK_ERROR(MPI_Pack_external("external64", values, 2, MPI_LONG, bytes, 16, &place), MPI_ERR_UNSUPPORTED_DATAREP);
    CHECK_ERROR(MPI_Pack_external("compiled", values, 2, MPI_LONG, bytes, 16, &place), MPI_ERR_UNSUPPORTED_DATAREP);
    CHECK_ERROR(MPI_Pack_external("external32", (long[]){1, LONG_MAX}, 2, MPI_LONG, bytes, 16, &place), MPI_ERR_CONVERSION);
    CHECK_ERROR(MPI_Pack_external("external32", &(wchar_t){0x10000}, 1, MPI_WCHAR, bytes, 16, &place), MPI_ERR_CONVERSION);
    CHECK(position == 1 && place == 1 && values[0] == 1 && values[1] == 2 && !memcmp(bytes, (char[16]){0}, 16));
    CHECK_ERROR(MPI_Pack(NULL, 0, MPI_LONG, NULL, 0, &(int){0}, MPI_COMM_SELF), MPI_SUCCESS);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    return_errors();
    constructors(), overflows(), handles(), packing();
    return MPI_Finalize();
}
