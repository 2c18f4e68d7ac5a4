/* What the I/O tests share. Each program works in the folder that its first argument names. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD
#define OK(call) CHECK_ERROR(call, MPI_SUCCESS)

static int rank, size;

static inline void start(int argc, char **argv, int level) {
    int provided;
    MPI_Init_thread(&argc, &argv, level, &provided);
    rank = world_rank();
    size = world_size();
    CHECK(argc > 1 && chdir(argv[1]) == 0);
}

/* A new file that goes when it is closed. An error on it ends the job. */
static inline MPI_File scratch_file(const char *name, MPI_Info info) {
    MPI_File file;
    OK(MPI_File_open(WORLD, name, MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, info, &file));
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    return file;
}

/* The way to a file that avoids every cache, if the variable STORED names the server's own folder. */
static inline const char *stored(const char *name) {
    static char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("STORED") ? getenv("STORED") : ".", name);
    return path;
}

/* Reads a file without MPI, between two barriers, and returns its length. */
static inline size_t contents(const char *name, void *out, size_t room) {
    MPI_Barrier(WORLD);
    int descriptor = open(stored(name), O_RDONLY);
    ssize_t len = read(descriptor, out, room);
    CHECK(len >= 0 && close(descriptor) == 0);
    MPI_Barrier(WORLD);
    return len;
}

static inline MPI_Count count_of(const MPI_Status *status, MPI_Datatype type) {
    MPI_Count count;
    MPI_Get_elements_c(status, type, &count);
    return count;
}

/* One `element` in every `every`. */
static inline MPI_Datatype one_in(int every, MPI_Datatype element) {
    MPI_Datatype type;
    MPI_Type_create_subarray(1, &every, (int[]){1}, (int[]){0}, MPI_ORDER_C, element, &type);
    MPI_Type_commit(&type);
    return type;
}

/* Shows each rank every size-th int, starting at its own. */
static inline void interleave(MPI_File file) {
    MPI_Datatype type = one_in(size, MPI_INT);
    OK(MPI_File_set_view(file, rank * sizeof(int), MPI_INT, type, "native", MPI_INFO_NULL));
    MPI_Type_free(&type);
}
