/* ranks: 1. A program, and with -DLIBRARY its library, which is to be built for another ABI. */
#include <mpi.h>

int size_of_world(void);

#ifdef LIBRARY
int size_of_world(void) {
    int size;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    return size;
}
#else
int main(void) {
    MPI_Init(0, 0);
    size_of_world();
    return MPI_Finalize();
}
#endif
