// The header and the wrapper serve C++ too.
#include <iostream>
#include <mpi.h>

int main(int argc, char **argv) {
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    std::cout << size << " ranks\n";
    return MPI_Finalize();
}
