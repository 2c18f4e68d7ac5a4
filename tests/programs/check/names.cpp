// One mistake, in a template that has two instances.
#include <mpi.h>

namespace grid {
template <class T> struct Halo {
    __attribute__((noinline)) void receive(T *edge) {
        MPI_Request requests[2];
        for (int tag = 0; tag < 2; tag++) MPI_Irecv(edge, 4, MPI_BYTE, 0, tag, MPI_COMM_SELF, &requests[tag]);
        for (int tag = 0; tag < 2; tag++) MPI_Send("abc", 4, MPI_BYTE, 0, tag, MPI_COMM_SELF);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
};
}

int main() {
    int whole;
    float real;
    MPI_Init(nullptr, nullptr);
    grid::Halo<int>().receive(&whole);
    grid::Halo<float>().receive(&real);
    return MPI_Finalize();
}
