/* Offsets, views and counts past 32 bits, in a sparse file. */
#include "io.h"

int main(int argc, char **argv) {
    start(argc, argv, MPI_THREAD_SINGLE);
    const MPI_Count far = 1LL << 33, len = (1LL << 31) + 4096;
    MPI_File file = scratch_file("large", MPI_INFO_NULL), sink;
    MPI_Datatype type;
    MPI_Status status;
    MPI_Offset found;
    int out[2] = {rank + 1, -rank - 1}, in[2];

    /* A filetype of 2^40 pieces costs nothing, and nor does the gap between two distant ones. */
    MPI_Type_vector_c(1LL << 40, 1, size, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_File_set_view(file, 4 * rank, MPI_INT, type, "native", MPI_INFO_NULL);
    MPI_File_write_at_all(file, far, out, 2, MPI_INT, &status);
    MPI_File_write_at_all(file, rank ? far / 2 : 0, out, 2, MPI_INT, &status);
    MPI_File_seek(file, -2, MPI_SEEK_END);
    MPI_File_get_position(file, &found);
    CHECK_EQ(found, far);
    MPI_File_read_all(file, in, 2, MPI_INT, &status);
    CHECK(!memcmp(in, out, sizeof in));
    MPI_File_get_size(file, &found);
    CHECK_EQ(found, 4 * size * (far + 2));

    /* One system call moves less than 2 GiB. */
    MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL);
    if (rank == 0) {
        char *bytes = malloc(len);
        MPI_File_read_at_c(file, found - len, bytes, len, MPI_BYTE, &status);
        CHECK_EQ(count_of(&status, MPI_BYTE), len);
        CHECK(!memcmp(bytes + len - 4, &(int){-size}, 4));
        OK(MPI_File_open(MPI_COMM_SELF, "/dev/null", MPI_MODE_WRONLY, MPI_INFO_NULL, &sink));
        OK(MPI_File_write_c(sink, bytes, len, MPI_BYTE, &status));
        CHECK_EQ(count_of(&status, MPI_BYTE), len);
        OK(MPI_File_close(&sink));
    }
    MPI_File_close(&file);
    return MPI_Finalize();
}
