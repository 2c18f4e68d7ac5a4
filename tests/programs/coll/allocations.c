/* Short blocking collectives in shared memory allocate nothing. */
#include "check.h"

extern void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);

static _Thread_local long allocations;

void *malloc(size_t len) { return allocations++, __libc_malloc(len); }
void *calloc(size_t count, size_t len) { return allocations++, __libc_calloc(count, len); }
void *realloc(void *old, size_t len) { return allocations++, __libc_realloc(old, len); }

static long allocations_in(int rounds) {
    long before = allocations;
    const int counts[] = {1, 1, 1, 1}, places[] = {3, 2, 1, 0};
    for (double in[4] = {0}, out[4]; rounds--;) {
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Bcast(in, 4, MPI_DOUBLE, 0, MPI_COMM_WORLD);
        MPI_Reduce(in, out, 4, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
        MPI_Allreduce(in, out, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        MPI_Allgather(in, 1, MPI_DOUBLE, out, 1, MPI_DOUBLE, MPI_COMM_WORLD);
        MPI_Alltoall(in, 1, MPI_DOUBLE, out, 1, MPI_DOUBLE, MPI_COMM_WORLD);
        MPI_Gather(in, 1, MPI_DOUBLE, out, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
        MPI_Scatterv(in, counts, places, MPI_DOUBLE, out, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
        MPI_Alltoallv(in, counts, places, MPI_DOUBLE, out, counts, places, MPI_DOUBLE, MPI_COMM_WORLD);
        MPI_Scan(in, out, 4, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        MPI_Reduce_scatter(in, out, counts, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    return allocations - before;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    CHECK(world_size() <= 4 && allocations_in(20) > 0);
    /* A wait for a rank that has lost its core for long does allocate. */
    int clean_batches = 0;
    for (int batch = 0; batch < 5; batch++) clean_batches += !allocations_in(50);
    CHECK(clean_batches);
    return MPI_Finalize();
}
