/* MPI loads no driver into a program that has not asked about one. */
#include "check.h"
#include <dlfcn.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Win win;
    MPI_Info info;
    void *memory;
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
    MPI_Comm_get_info(MPI_COMM_WORLD, &info);
    MPI_Win_free(&win);
    CHECK(!dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD));
    return MPI_Finalize();
}
