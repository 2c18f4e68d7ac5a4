/* A window of each flavour on some longs of each rank's, for the tests that try them all. */
#include "check.h"

#define WORLD MPI_COMM_WORLD
/* In a MIXED window, only the even ranks' memory is from MPI_Alloc_mem. */
enum { CREATE, MIXED, ALLOCATE, DYNAMIC, FLAVORS };

static int flavor;
static long *memory;
static MPI_Aint starts[64];
static MPI_Win win;

static MPI_Aint at(int target, long slot) { return starts[target] + slot * (MPI_Aint)sizeof(long); }

static int is_from_mpi(void) { return flavor == MIXED && world_rank() % 2 == 0; }

static void make_window(long slots, MPI_Info info) {
    MPI_Aint bytes = slots * sizeof(long), start = 0;
    if (is_from_mpi()) MPI_Alloc_mem(bytes + 8, MPI_INFO_NULL, &memory), memory++;
    else if (flavor != ALLOCATE) memory = malloc(bytes);
    if (flavor == ALLOCATE) MPI_Win_allocate(bytes, 1, info, WORLD, &memory, &win);
    else if (flavor != DYNAMIC) MPI_Win_create(memory, bytes, 1, info, WORLD, &win);
    else MPI_Win_create_dynamic(info, WORLD, &win), MPI_Win_attach(win, memory, bytes), MPI_Get_address(memory, &start);
    memset(memory, 0, bytes);
    MPI_Allgather(&start, 1, MPI_AINT, starts, 1, MPI_AINT, WORLD);
}

static void free_window(void) {
    MPI_Win_free(&win);
    if (is_from_mpi()) MPI_Free_mem(memory - 1);
    else if (flavor != ALLOCATE) free(memory);
}

/* Every `step`th long. */
static inline MPI_Datatype spaced(int count, int step) {
    MPI_Datatype type;
    MPI_Type_vector(count, 1, step, MPI_LONG, &type);
    MPI_Type_commit(&type);
    return type;
}
