/* What the component in plugin.c reports reaches every rank, and is not forgotten. */
#include "io.h"

int main(int argc, char **argv) {
    start(argc, argv, MPI_THREAD_SINGLE);
    MPI_File file = scratch_file("ordinary", MPI_INFO_NULL);
    CHECK(access("ordinary", F_OK) == 0);
    MPI_File_close(&file);
    OK(MPI_File_open(WORLD, "lossy:a", MPI_MODE_RDWR, MPI_INFO_NULL, &file));
    OK(MPI_File_sync(file));
    if (rank == size - 1) OK(MPI_File_write(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
    CHECK_ERROR(MPI_File_sync(file), MPI_ERR_QUOTA);
    CHECK_ERROR(MPI_File_sync(file), MPI_ERR_QUOTA);
    CHECK_ERROR(MPI_File_set_size(file, 0), MPI_ERR_READ_ONLY);
    OK(MPI_File_set_atomicity(file, 1));
    CHECK_ERROR(MPI_File_write(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_IO);
    CHECK_ERROR(MPI_File_close(&file), MPI_ERR_QUOTA);
    CHECK(file == MPI_FILE_NULL);
    CHECK_ERROR(MPI_File_delete("lossy:a", MPI_INFO_NULL), MPI_ERR_ACCESS);
    return MPI_Finalize();
}
