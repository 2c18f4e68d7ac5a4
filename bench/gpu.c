/* Times messages between two ranks whose buffers are on one GPU. Each line is a case, its bytes and its microseconds. */
#include <mpi.h>

#include "use_driver.h"

enum { MOST = 64 << 20, WINDOW = 64, BATCHES = 5 };

static int rank;
static char *buffers[2];

/* Half of a round trip. */
static double latency(int bytes) {
    if (rank == 0) MPI_Send(buffers[0], bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(buffers[1], bytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(buffers[0], bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    return 2;
}

/* One of many that are under way at once. */
static double bandwidth(int bytes) {
    MPI_Request requests[WINDOW];
    int count = MOST / bytes < WINDOW ? MOST / bytes : WINDOW;
    for (int i = 0; i < count; i++) {
        if (rank == 0) MPI_Isend(buffers[0] + i * bytes, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &requests[i]);
        else MPI_Irecv(buffers[1] + i * bytes, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &requests[i]);
    }
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    if (rank == 0) MPI_Recv(NULL, 0, MPI_BYTE, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else MPI_Send(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD);
    return count;
}

/* What one process takes to copy as much within the device, and to learn that it has. */
static double copy(int bytes) {
    if (rank != 0) return 1;
    CU(cuMemcpyAsync, (CUdeviceptr)buffers[1], (CUdeviceptr)buffers[0], bytes, CU_STREAM_LEGACY);
    CU(cuStreamSynchronize, CU_STREAM_LEGACY);
    return 1;
}

/* The best of some batches of about 10 ms. */
static void measure(const char *name, double (*step)(int), int bytes) {
    double best = 1e9, once = 0;
    for (int warming = 0; warming < 3; warming++) once = -MPI_Wtime(), step(bytes), once += MPI_Wtime();
    int steps = 2 + 0.01 / (once + 1e-5);
    MPI_Bcast(&steps, 1, MPI_INT, 0, MPI_COMM_WORLD);
    for (int batch = 0; batch < BATCHES; batch++) {
        MPI_Barrier(MPI_COMM_WORLD);
        double start = MPI_Wtime(), count = 0;
        for (int i = 0; i < steps; i++) count += step(bytes);
        double each = (MPI_Wtime() - start) / count;
        if (each < best) best = each;
    }
    if (rank == 0) printf("%s %d %.2f\n", name, bytes, best * 1e6), fflush(stdout);
}

int main(int argc, char **argv) {
    static const int sizes[] = {8, 1 << 10, 4 << 10, 8 << 10, 32 << 10, 128 << 10, 512 << 10, 4 << 20, MOST};
    use_device(0);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < 2; i++) CU(cuMemAlloc_v2, (CUdeviceptr *)&buffers[i], MOST);
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) measure("latency", latency, sizes[i]);
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) measure("bandwidth", bandwidth, sizes[i]);
    measure("copy", copy, MOST);
    return MPI_Finalize();
}
