/* ranks: 2. Built for MPICH's ABI: the arguments that need more than a change of number. */
#include "check.h"

#define WORLD MPI_COMM_WORLD

static int attribute(int key) {
    int *value, found;
    MPI_Comm_get_attr(WORLD, key, &value, &found);
    CHECK(found);
    return *value;
}

static void predefined_attributes(void) {
    CHECK_EQ(attribute(MPI_HOST), MPI_PROC_NULL);
    CHECK_EQ(attribute(MPI_IO), MPI_ANY_SOURCE);
    CHECK_EQ(attribute(MPI_LASTUSEDCODE), MPI_ERR_LASTCODE);
    int added;
    MPI_Add_error_class(&added);
    CHECK(added > MPI_ERR_LASTCODE);
    CHECK_EQ(attribute(MPI_LASTUSEDCODE), added);
    CHECK_EQ(error_class(added), added);
}

/* The standard ABI gives each of these numbers a meaning, and MPICH's gives none. */
static void numbers_stay_invalid(void) {
    int size;
    MPI_Request request = MPI_GROUP_NULL;
    CHECK_ERROR(MPI_Bcast(&size, 1, MPI_INT, -4, WORLD), MPI_ERR_ROOT);
    CHECK_ERROR(MPI_Recv(&size, 1, MPI_INT, 0, -2, WORLD, MPI_STATUS_IGNORE), MPI_ERR_TAG);
    CHECK_ERROR(MPI_Comm_size(257, &size), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Comm_size(WORLD, NULL), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Waitall(-1, &request, MPI_STATUSES_IGNORE), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
    CHECK_EQ(request, MPI_GROUP_NULL);
}

static void statuses(void) {
    MPI_Status status = {.MPI_ERROR = 12345};
    MPI_Count count;
    int cancelled;
    MPI_Recv(NULL, 0, MPI_INT, MPI_PROC_NULL, 7, WORLD, &status);
    CHECK(status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG && status.MPI_ERROR == 12345);
    MPI_Status_set_elements_x(&status, MPI_BYTE, 5LL << 40 | 3);
    MPI_Status_set_cancelled(&status, 1);
    MPI_Get_count_c(&status, MPI_BYTE, &count);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(count == (5LL << 40 | 3) && cancelled && status.MPI_ERROR == 12345);
}

/* 19 is MPI_DISTRIBUTE_DFLT_DARG in the standard ABI. */
static void blocks_of_nineteen(void) {
    int sizes[] = {40, 6}, ways[] = {MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_BLOCK};
    int blocks[] = {19, MPI_DISTRIBUTE_DFLT_DARG}, grid[] = {2, 1}, size, integers[12];
    MPI_Datatype type, part;
    MPI_Type_create_darray(2, 1, 2, sizes, ways, blocks, grid, MPI_ORDER_FORTRAN, MPI_CHAR, &type);
    MPI_Type_size(type, &size);
    CHECK_EQ(size, 19 * 6);
    MPI_Type_get_contents(type, 12, 0, 1, integers, NULL, &part);
    CHECK(!memcmp(integers + 5, ways, sizeof ways) && !memcmp(integers + 7, blocks, sizeof blocks));
    CHECK(integers[11] == MPI_ORDER_FORTRAN && part == MPI_CHAR);
    MPI_Type_free(&type);
}

static void removed_functions(void) {
    int length = 2;
    MPI_Aint place = 8, lower, upper, extent;
    MPI_Datatype type, part = MPI_INT;
    MPI_Type_struct(1, &length, &place, &part, &type);
    MPI_Type_lb(type, &lower);
    MPI_Type_ub(type, &upper);
    MPI_Type_extent(type, &extent);
    CHECK(lower == 8 && upper == 16 && extent == 8);
    MPI_Type_free(&type);
}

static void half_precision(void) {
    const unsigned short one = 0x3c00, two = 0x4000;
    unsigned short sum = one;
    MPI_Reduce_local(&one, &sum, 1, MPIX_C_FLOAT16, MPI_SUM);
    CHECK_EQ(sum, two);
}

static void address_of_a_sentinel(void) {
    MPI_Aint address;
    MPI_Get_address(MPI_IN_PLACE, &address);
    CHECK(address == (MPI_Aint)MPI_IN_PLACE);
}

int main(int argc, char **argv) {
    int major, minor;
    MPI_Init(&argc, &argv);
    if (argc > 1) MPIX_Comm_revoke(WORLD);
    return_errors();
    MPI_Abi_get_version(&major, &minor);
    CHECK(major == -1 && minor == -1);
    CHECK_ERROR(MPIX_Comm_revoke(WORLD), MPI_ERR_UNSUPPORTED_OPERATION);
    CHECK_EQ(MPIX_Query_cuda_support(), 0);
    predefined_attributes();
    numbers_stay_invalid();
    statuses();
    blocks_of_nineteen();
    removed_functions();
    half_precision();
    address_of_a_sentinel();
    return MPI_Finalize();
}
