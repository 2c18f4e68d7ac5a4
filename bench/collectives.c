/* Times every collective in each form, on any MPI library, and checks the results.
 * Usage: collectives [NAME...]. Rank 0 prints the collective, the form, the bytes in a block and the microseconds.
 *
 * Calls follow one another, and the root moves on with each, so that no rank can run ahead for long. A persistent
 * call has one root. The time is that of the slowest rank, in the median of some batches. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define D MPI_DOUBLE
#define COUNT_OF(array) (int)(sizeof(array) / sizeof *(array))
enum { WARM_UP = 12, BATCHES = 3, MOST_DOUBLES = 4 << 20 };
static const double BATCH_SECONDS = 0.003;
static const int SIZES[] = {8, 64, 512, 4 << 10, 32 << 10, 256 << 10, 2 << 20};

static enum { BLOCKING, NONBLOCKING, PERSISTENT } form;
static int rank, size, root, n, *counts, *places, *byte_places;
static double *out, *in;
static MPI_Datatype *types;
static MPI_Request request;
static MPI_Comm ring;

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
static const char *const FORMS[] = {"blocking", "nonblocking", "persistent"};
#define INIT(Name, ...) MPI_##Name##_init(__VA_ARGS__, MPI_INFO_NULL, &request)
#else
static const char *const FORMS[] = {"blocking", "nonblocking"};
#define INIT(...) 0
#endif

static double value(int of_rank, long i) { return (of_rank + 1) * 4096.0 + i % 4093; }
static double sum(int ranks, long i) { return ranks * (ranks + 1) * 2048.0 + ranks * (i % 4093); }
static int side(long i) { return (rank + size + (i < n ? -1 : 1)) % size; }

/* Each line has the names, how many doubles a rank gets, what the one at `i` must be, and the arguments. */
#define COLLECTIVES(X) \
    X(barrier, Barrier, 0, 0, WORLD) \
    X(bcast, Bcast, rank == root ? 0 : n, value(root, i), rank == root ? out : in, n, D, root, WORLD) \
    X(reduce, Reduce, rank == root ? n : 0, sum(size, i), out, in, n, D, MPI_SUM, root, WORLD) \
    X(allreduce, Allreduce, n, sum(size, i), out, in, n, D, MPI_SUM, WORLD) \
    X(scan, Scan, n, sum(rank + 1, i), out, in, n, D, MPI_SUM, WORLD) \
    X(exscan, Exscan, rank ? n : 0, sum(rank, i), out, in, n, D, MPI_SUM, WORLD) \
    X(neighbor_allgather, Neighbor_allgather, 2 * n, value(side(i), i % n), out, n, D, in, n, D, ring) \
    X(neighbor_alltoall, Neighbor_alltoall, 2 * n, value(side(i), (i + n) % (2 * n)), out, n, D, in, n, D, ring)
/* These have a block for each rank. */
#define WIDE_COLLECTIVES(X) \
    X(gather, Gather, rank == root ? size * n : 0, value(i / n, i % n), out, n, D, in, n, D, root, WORLD) \
    X(gatherv, Gatherv, rank == root ? size * n : 0, value(i / n, i % n), out, n, D, in, counts, places, D, root, WORLD) \
    X(scatter, Scatter, n, value(root, rank * n + i), out, n, D, in, n, D, root, WORLD) \
    X(scatterv, Scatterv, n, value(root, rank * n + i), out, counts, places, D, in, n, D, root, WORLD) \
    X(allgather, Allgather, size * n, value(i / n, i % n), out, n, D, in, n, D, WORLD) \
    X(allgatherv, Allgatherv, size * n, value(i / n, i % n), out, n, D, in, counts, places, D, WORLD) \
    X(alltoall, Alltoall, size * n, value(i / n, rank * n + i % n), out, n, D, in, n, D, WORLD) \
    X(alltoallv, Alltoallv, size * n, value(i / n, rank * n + i % n), out, counts, places, D, in, counts, places, D, WORLD) \
    X(alltoallw, Alltoallw, size * n, value(i / n, rank * n + i % n), \
      out, counts, byte_places, types, in, counts, byte_places, types, WORLD) \
    X(reduce_scatter_block, Reduce_scatter_block, n, sum(size, rank * n + i), out, in, n, D, MPI_SUM, WORLD) \
    X(reduce_scatter, Reduce_scatter, n, sum(size, rank * n + i), out, in, counts, D, MPI_SUM, WORLD)

#define DEFINE(name, Name, gets, must_be, ...) \
    static void call_##name(void) { \
        if (form == BLOCKING) MPI_##Name(__VA_ARGS__); \
        else if (form == NONBLOCKING) MPI_I##name(__VA_ARGS__, &request); \
        else INIT(Name, __VA_ARGS__); \
    } \
    static int check_##name(void) { \
        for (long i = 0; i < (gets); i++) \
            if (in[i] != (must_be)) return 0; \
        return 1; \
    }
COLLECTIVES(DEFINE)
WIDE_COLLECTIVES(DEFINE)

static const struct collective {
    const char *name;
    void (*call)(void);
    int (*is_right)(void), is_wide;
} ALL[] = {
#define NARROW(name, ...) {#name, call_##name, check_##name, 0},
#define WIDE(name, ...) {#name, call_##name, check_##name, 1},
    COLLECTIVES(NARROW) WIDE_COLLECTIVES(WIDE)
};

static double batch(const struct collective *collective, long calls) {
    MPI_Barrier(WORLD);
    double seconds = -MPI_Wtime();
    while (calls--) {
        if (form == PERSISTENT) MPI_Start(&request);
        else root = root + 1 < size ? root + 1 : 0, collective->call();
        if (form != BLOCKING) MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    seconds += MPI_Wtime();
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, D, MPI_MAX, WORLD);
    return seconds;
}

static int by_value(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

static void measure(const struct collective *collective, int bytes) {
    n = bytes / sizeof *in;
    if ((long)n * (collective->is_wide ? size : 2) > MOST_DOUBLES) return;
    for (int r = 0; r < size; r++) counts[r] = n, places[r] = r * n, byte_places[r] = r * bytes, types[r] = D;
    if (form == PERSISTENT) collective->call();
    batch(collective, WARM_UP);
    long calls = 1;
    double times[BATCHES];
    while ((times[0] = batch(collective, calls)) < BATCH_SECONDS) calls *= 2;
    for (int i = 1; i < BATCHES; i++) times[i] = batch(collective, calls);
    qsort(times, BATCHES, sizeof *times, by_value);

    memset(in, 0, (collective->is_wide ? size : 2) * (size_t)bytes);
    batch(collective, 1);
    int is_right = collective->is_right();
    MPI_Allreduce(MPI_IN_PLACE, &is_right, 1, MPI_INT, MPI_LAND, WORLD);
    if (form == PERSISTENT) MPI_Request_free(&request);
    if (rank != 0) return;
    printf("%s %s %d ", collective->name, FORMS[form], bytes);
    is_right ? printf("%.3f\n", times[BATCHES / 2] / calls * 1e6) : puts("wrong");
    fflush(stdout);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    MPI_Cart_create(WORLD, 1, &size, (int[]){1}, 0, &ring);
    counts = calloc(3 * size, sizeof *counts), places = counts + size, byte_places = places + size;
    types = calloc(size, sizeof *types);
    out = aligned_alloc(4096, MOST_DOUBLES * sizeof *out), in = aligned_alloc(4096, MOST_DOUBLES * sizeof *in);
    for (long i = 0; i < MOST_DOUBLES; i++) out[i] = value(rank, i), in[i] = 0;

    for (const struct collective *collective = ALL; collective < ALL + COUNT_OF(ALL); collective++) {
        int is_wanted = argc == 1;
        for (int i = 1; i < argc; i++) is_wanted |= !strcmp(argv[i], collective->name);
        for (form = BLOCKING; is_wanted && (int)form < COUNT_OF(FORMS); form++)
            for (int i = 0; i < (collective == ALL ? 1 : COUNT_OF(SIZES)); i++) measure(collective, SIZES[i]);
    }
    return MPI_Finalize();
}
