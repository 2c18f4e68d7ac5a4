/* What the programs that allocate device memory themselves share. They run on a real GPU too. */
#include "check.h"
#include "device.h"
#include "use_driver.h"

#define WORLD MPI_COMM_WORLD

enum kind { HOST, DEVICE, MANAGED, POOL, KINDS };

/* Some ints of any kind of memory. */
struct array {
    enum kind kind;
    int *at;
    size_t count;
};

static inline int value(size_t index, int seed) { return (int)((index * 2654435761u + seed * 40503u) % 100003); }

static inline void write_all(struct array array, const int *values) {
    if (array.kind == HOST) memcpy(array.at, values, array.count * sizeof(int));
    else CU(cuMemcpyHtoD_v2, (CUdeviceptr)array.at, values, array.count * sizeof(int));
}

/* The caller frees the copy. */
static inline int *read_all(struct array array) {
    int *values = malloc(array.count * sizeof(int));
    if (array.kind == HOST) memcpy(values, array.at, array.count * sizeof(int));
    else CU(cuMemcpyDtoH_v2, values, (CUdeviceptr)array.at, array.count * sizeof(int));
    return values;
}

/* It does not wait for the values to arrive, as programs do not. */
static inline struct array new_array(enum kind kind, size_t count, int seed) {
    CUdeviceptr at = kind == HOST ? (CUdeviceptr)malloc(count * sizeof(int)) : 0;
    if (kind == DEVICE) CU(cuMemAlloc_v2, &at, count * sizeof(int));
    if (kind == MANAGED) CU(cuMemAllocManaged, &at, count * sizeof(int), CU_MEM_ATTACH_GLOBAL);
    if (kind == POOL) CU(cuMemAllocAsync, &at, count * sizeof(int), CU_STREAM_LEGACY);
    struct array array = {kind, (int *)at, count};
    int *values = malloc(count * sizeof(int));
    for (size_t index = 0; index < count; index++) values[index] = value(index, seed);
    write_all(array, values);
    free(values);
    return array;
}

static inline void free_array(struct array array) {
    if (array.kind == HOST) free(array.at);
    else CU(cuMemFree_v2, (CUdeviceptr)array.at);
}

/* Checks every element against an expression of its index, i. */
#define CHECK_ALL(array, expected)                                               \
    do {                                                                         \
        int *values = read_all(array);                                           \
        for (size_t i = 0; i < (array).count; i++) CHECK_EQ(values[i], expected); \
        free(values);                                                            \
    } while (0)

static inline MPI_Datatype every(int step, int count) {
    MPI_Datatype type;
    MPI_Type_vector(count, 1, step, MPI_INT, &type);
    MPI_Type_commit(&type);
    return type;
}

/* All zero on a real GPU. */
static inline struct device_counts counts(void) {
    return IN_DRIVER(device_counts) ? IN_DRIVER(device_counts)() : (struct device_counts){0};
}
