/* No write that failed is reported as done. Usage: full FOLDER small|limit|fatal */
#include <signal.h>
#include <sys/resource.h>

#include "io.h"

enum { N = 1 << 19 };
static int data[N];
static MPI_Status status;

/* The folder is a file system of 1 MiB, so each write starts well and then runs out of space. */
static void small(MPI_File file) {
    MPI_Request request;
    CHECK_ERROR(MPI_File_preallocate(file, sizeof data), MPI_ERR_NO_SPACE);
    CHECK_ERROR(MPI_File_write_at(file, 0, data, N, MPI_INT, &status), MPI_ERR_NO_SPACE);
    CHECK_EQ(count_of(&status, MPI_INT), 0);
    CHECK_ERROR(MPI_File_write_shared(file, data, N, MPI_INT, &status), MPI_ERR_NO_SPACE);
    OK(MPI_File_iwrite_at(file, 0, data, N, MPI_INT, &request));
    CHECK_ERROR(MPI_Wait(&request, &status), MPI_ERR_NO_SPACE);
    interleave(file);
    CHECK_ERROR(MPI_File_write_all(file, data, N, MPI_INT, &status), MPI_ERR_NO_SPACE);
    OK(MPI_File_iwrite_all(file, data, N, MPI_INT, &request));
    CHECK_ERROR(MPI_Waitall(1, &request, &status), MPI_ERR_IN_STATUS);
    CHECK_ERROR(status.MPI_ERROR, MPI_ERR_NO_SPACE);
    OK(MPI_File_write_all_begin(file, data, N, MPI_INT));
    CHECK_ERROR(MPI_File_write_all_end(file, data, &status), MPI_ERR_NO_SPACE);
    /* The file can still be used. */
    OK(MPI_File_set_size(file, 0));
    OK(MPI_File_write_at_all(file, 0, data, 100, MPI_INT, &status));
}

/* Only the last rank's writes fail, but they hold everyone's data. */
static void limit(MPI_File file) {
    interleave(file);
    signal(SIGXFSZ, SIG_IGN);
    OK(MPI_File_write_at_all(file, 0, data, N, MPI_INT, &status));
    if (rank == size - 1) CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, 4096}) == 0);
    CHECK_ERROR(MPI_File_write_at_all(file, 0, data, N, MPI_INT, &status), MPI_ERR_IO);
}

int main(int argc, char **argv) {
    start(argc, argv, MPI_THREAD_SINGLE);
    MPI_File file;
    if (!strcmp(argv[2], "fatal")) {
        MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
        MPI_File_open(WORLD, "/dev/full", MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
        MPI_File_write_ordered(file, data, 1, MPI_INT, &status);
    } else {
        file = scratch_file("full", MPI_INFO_NULL);
        MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
        (strcmp(argv[2], "small") ? limit : small)(file);
    }
    OK(MPI_File_close(&file));
    return MPI_Finalize();
}
