/* Says when MPI_Init has returned, then uses the frameworks that open only when they are needed. */
#include "check.h"

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    puts("initialized");
    int one = 1, sum, sums[2];
    MPI_Request request;
    MPI_Iallreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQ(sum, world_size());
    MPI_Win window;
    MPI_Win_create(sums, sizeof sums, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_free(&window);
    MPI_File file;
    int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    CHECK_EQ(MPI_File_open(MPI_COMM_WORLD, argv[1], mode, MPI_INFO_NULL, &file), MPI_SUCCESS);
    MPI_File_close(&file);
    return MPI_Finalize();
}
