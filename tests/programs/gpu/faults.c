/* What the stand-in driver refuses is done another way, or is an error. With an argument, that error ends the job. */
#include "gpu.h"

enum { SHORT = 10, LONG = 300000 };

static int rank;

static void refuse(const char *function, unsigned error) { IN_DRIVER(device_refuse)(function, error); }

static void check_message(int count) {
    struct array array = new_array(DEVICE, 2 * count, rank);
    MPI_Datatype type = every(2, count);
    if (rank == 0) CHECK_ERROR(MPI_Send(array.at, 1, type, 1, 0, WORLD), MPI_SUCCESS);
    else CHECK_ERROR(MPI_Recv(array.at, 1, type, 0, 0, WORLD, MPI_STATUS_IGNORE), MPI_SUCCESS);
    CHECK_ALL(array, value(i, i % 2 ? rank : 0));
    MPI_Type_free(&type), free_array(array);
}

static void does_without(const char *function, unsigned error) {
    refuse(function, error);
    check_message(SHORT), check_message(LONG);
    refuse(function, CUDA_SUCCESS);
}

/* A send that fails sends nothing, and a receive that fails takes its message. */
static void fails(const char *function, int count) {
    struct array array = new_array(MANAGED, count, rank);
    int *host = calloc(count, sizeof(int)), position = 0;
    refuse(function, CUDA_ERROR_ILLEGAL_ADDRESS);
    CHECK_ERROR(MPI_Pack(array.at, count, MPI_INT, host, count * sizeof(int), &position, WORLD), MPI_ERR_OTHER);
    if (rank == 0) {
        if (count == SHORT || !strcmp(function, "cuStreamSynchronize"))
            CHECK_ERROR(MPI_Send(array.at, count, MPI_INT, 1, 0, WORLD), MPI_ERR_OTHER);
        MPI_Send(host, count, MPI_INT, 1, 0, WORLD);
    } else {
        CHECK_ERROR(MPI_Recv(array.at, count, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE), MPI_ERR_OTHER);
    }
    refuse(function, CUDA_SUCCESS);
    free(host), free_array(array);
    check_message(count);
}

static void ends_the_job(const char *call) {
    struct array array = new_array(DEVICE, SHORT, rank);
    if (rank == 0) refuse("cuMemcpyAsync", CUDA_ERROR_ILLEGAL_ADDRESS);
    if (!strcmp(call, "send") && rank == 0) MPI_Send(array.at, SHORT, MPI_INT, 1, 0, WORLD);
    if (!strcmp(call, "reduce")) return_errors(), MPI_Allreduce(MPI_IN_PLACE, array.at, SHORT, MPI_INT, MPI_SUM, WORLD);
    MPI_Barrier(WORLD);
}

/* Each of rank 0's allocations is mapped by rank 1, which keeps only what the limit of 4 MiB allows. */
static void mappings_are_bounded(void) {
    struct array arrays[8];
    for (int i = 0; i < COUNT_OF(arrays); i++) {
        arrays[i] = new_array(DEVICE, 1 << 18, rank);
        if (rank == 0) MPI_Send(arrays[i].at, 1 << 18, MPI_INT, 1, 0, WORLD);
        else MPI_Recv(arrays[i].at, 1 << 18, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    }
    CHECK_EQ(counts().mappings, 4 * rank);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    rank = world_rank();
    use_device(0);
    if (argc > 1) return ends_the_job(argv[1]), MPI_Finalize();
    return_errors();
    does_without("cuMemHostRegister_v2", CUDA_ERROR_OUT_OF_MEMORY);
    does_without("cuIpcGetMemHandle", CUDA_ERROR_NOT_SUPPORTED);
    does_without("cuIpcOpenMemHandle_v2", CUDA_ERROR_OUT_OF_MEMORY);
    does_without("cuMemcpy2DAsync_v2", CUDA_ERROR_INVALID_VALUE);
    refuse("cuIpcGetMemHandle", CUDA_ERROR_NOT_SUPPORTED);
    does_without("cuEventRecord", CUDA_ERROR_OUT_OF_MEMORY);
    refuse("cuIpcGetMemHandle", CUDA_SUCCESS);
    for (int count = SHORT; count <= LONG; count += LONG - SHORT) fails("cuMemcpyAsync", count), fails("cuStreamSynchronize", count);
    struct array array = new_array(DEVICE, 1, 0);
    refuse("cuPointerGetAttributes", CUDA_ERROR_ILLEGAL_ADDRESS);
    CHECK_ERROR(MPI_Send(array.at, 1, MPI_INT, 1 - rank, 0, WORLD), MPI_ERR_OTHER);
    refuse("cuPointerGetAttributes", CUDA_SUCCESS);
    mappings_are_bounded();
    MPI_Finalize();
    return counts().mappings;
}
