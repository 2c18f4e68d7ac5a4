/* ranks: 2. Built for MPICH's or Open MPI's ABI: the arguments that need more than a change of number. */
#include <dlfcn.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD

#ifdef OPEN_MPI
#include <mpi-ext.h>
#define LACKED_CALL OMPI_Affinity_str(OMPI_AFFINITY_LAYOUT_FMT, (char[1024]){0}, (char[1024]){0}, (char[1024]){0})
#define LACKED_TYPE MPI_2COMPLEX
#else
#define LACKED_CALL MPIX_Stream_free(&(MPIX_Stream){0})
#define LACKED_TYPE MPIX_BFLOAT16
#endif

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

/* The standard ABI gives each of these numbers a meaning, and this one gives none. */
static void numbers_stay_invalid(void) {
    int size;
    MPI_Request request = (MPI_Request)MPI_GROUP_NULL;
    CHECK_ERROR(MPI_Bcast(&size, 1, MPI_INT, MPI_ROOT == -4 ? -3 : -4, WORLD), MPI_ERR_ROOT);
    CHECK_ERROR(MPI_Recv(&size, 1, MPI_INT, 0, -2, WORLD, MPI_STATUS_IGNORE), MPI_ERR_TAG);
    /* The second call takes the short cut, which the first prepares. */
    for (int round = 0; round < 2; round++) {
        CHECK_ERROR(MPI_Comm_size((MPI_Comm)257, &size), MPI_ERR_COMM);
        CHECK_ERROR(MPI_Comm_size((MPI_Comm)0, &size), MPI_ERR_COMM);
        CHECK_ERROR(MPI_Type_size((MPI_Datatype)0, &size), MPI_ERR_TYPE);
        CHECK_ERROR(MPI_Type_size((MPI_Datatype)MPI_SUM, &size), MPI_ERR_TYPE);
        CHECK_ERROR(MPI_Type_size(LACKED_TYPE, &size), MPI_ERR_UNSUPPORTED_OPERATION);
        CHECK_ERROR(MPI_Comm_size(WORLD, NULL), MPI_ERR_ARG);
        CHECK_ERROR(MPI_Waitall(-1, &request, MPI_STATUSES_IGNORE), MPI_ERR_COUNT);
        CHECK_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
        CHECK_ERROR(MPI_Isend(&size, 1, MPI_INT, 7, 0, WORLD, &request), MPI_ERR_RANK);
        CHECK(request == (MPI_Request)MPI_GROUP_NULL);
    }
}

static void statuses(void) {
    struct { MPI_Status status; int after; } guarded = {.status.MPI_ERROR = 12345, .after = 6};
    MPI_Status *status = &guarded.status;
    MPI_Count count;
    int cancelled;
    MPI_Recv(NULL, 0, MPI_INT, MPI_PROC_NULL, 7, WORLD, status);
    CHECK(status->MPI_SOURCE == MPI_PROC_NULL && status->MPI_TAG == MPI_ANY_TAG && status->MPI_ERROR == 12345);
    MPI_Status_set_elements_x(status, MPI_BYTE, 5LL << 40 | 3);
    MPI_Status_set_cancelled(status, 1);
    MPI_Get_elements_x(status, MPI_BYTE, &count);
    MPI_Test_cancelled(status, &cancelled);
    CHECK(count == (5LL << 40 | 3) && cancelled && status->MPI_ERROR == 12345 && guarded.after == 6);
}

/* On each side of the lengths at which the layer stops using the stack. One receive is too short. */
static void many_requests(void) {
    static MPI_Request requests[300];
    static MPI_Status all[300];
    static int got[300];
    const int counts[] = {2, 128, 129, 256, 257};
    for (int i = 0; i < COUNT_OF(counts); i++) {
        int last = counts[i] - 1, code;
        for (int at = 0; at <= last; at++) MPI_Irecv(&got[at], 1, MPI_INT, 0, at, MPI_COMM_SELF, &requests[at]);
        for (int at = 0; at <= last; at++) MPI_Send((int[]){at, 0}, 1 + (at == last), MPI_INT, 0, at, MPI_COMM_SELF);
        code = MPI_Waitall(counts[i], requests, i == 3 ? MPI_STATUSES_IGNORE : all);
        CHECK_EQ(code, MPI_ERR_IN_STATUS);
        for (int at = 0; at < last; at++) {
            CHECK(got[at] == at && requests[at] == MPI_REQUEST_NULL);
            CHECK(i == 3 || (all[at].MPI_TAG == at && all[at].MPI_ERROR == MPI_SUCCESS));
        }
        CHECK(i == 3 || all[last].MPI_ERROR == MPI_ERR_TRUNCATE);
    }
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

/* Open MPI's strings are shorter than the standard's. */
static void strings(void) {
    char text[2048];
    int length, count, found;
    MPI_Info hints;
    memset(text, 'x', sizeof text);
    text[200] = 0;
    MPI_Comm_set_name(WORLD, text);
    MPI_Comm_get_name(WORLD, text, &length);
    CHECK(length == MPI_MAX_OBJECT_NAME - 1 && !text[length] && text[MPI_MAX_OBJECT_NAME] == 'x');
    MPI_Comm_get_info(WORLD, &hints);
    MPI_Info_get_nkeys(hints, &count);
    CHECK(count > 0);
    while (count--) {
        MPI_Info_get_nthkey(hints, count, text);
        MPI_Info_get_valuelen(hints, text, &length, &found);
        CHECK(found && strlen(text) < MPI_MAX_INFO_KEY);
    }
}

static void numbers_in_fortran(void) {
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    CHECK(MPI_Comm_f2c(MPI_Comm_c2f(copy)) == copy && MPI_Type_f2c(MPI_Type_c2f(MPI_2INT)) == MPI_2INT);
    CHECK(MPI_File_f2c(MPI_File_c2f(MPI_FILE_NULL)) == MPI_FILE_NULL);
#ifdef OPEN_MPI
    CHECK(MPI_Comm_c2f(WORLD) == 0 && MPI_Comm_c2f(copy) > 2 && MPI_Type_f2c(17) == MPI_DOUBLE_PRECISION);
#endif
}

static void own_additions(void) {
    int major, minor;
    MPI_Get_version(&major, &minor);
    CHECK(major == MPI_VERSION && minor == MPI_SUBVERSION);
    CHECK_EQ(MPIX_Query_cuda_support(), dlopen("libcuda.so.1", RTLD_LAZY) != NULL);
#ifdef MPIX_C_FLOAT16
    const unsigned short one = 0x3c00, two = 0x4000;
    unsigned short sum = one;
    MPI_Reduce_local(&one, &sum, 1, MPIX_C_FLOAT16, MPI_SUM);
    CHECK_EQ(sum, two);
#endif
#ifdef MPICH
    MPI_Abi_get_version(&major, &minor);
    CHECK(major == -1 && minor == -1);
#endif
#ifdef OMPI_HAVE_MPI_EXT_PCOLLREQ
    MPI_Request request;
    MPIX_Allreduce_init(MPI_IN_PLACE, &major, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQ(major, 2 * MPI_VERSION);
    MPI_Request_free(&request);
#endif
}

static void address_of_a_sentinel(void) {
    MPI_Aint address;
    MPI_Get_address(MPI_IN_PLACE, &address);
    CHECK(address == (MPI_Aint)MPI_IN_PLACE);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    if (argc > 1) return *argv[1] == 'f' ? LACKED_CALL : MPI_Type_size(LACKED_TYPE, &argc);
    return_errors();
    CHECK_ERROR(LACKED_CALL, MPI_ERR_UNSUPPORTED_OPERATION);
    own_additions();
    predefined_attributes();
    numbers_stay_invalid();
    statuses();
    many_requests();
    blocks_of_nineteen();
    strings();
    numbers_in_fortran();
    address_of_a_sentinel();
    return MPI_Finalize();
}
