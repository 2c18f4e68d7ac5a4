/* For --profile: calls whose numbers and times are known, and pairs whose traffic differs sixfold. */
#include "check.h"
#include <unistd.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int me = world_rank(), flag;
    static char data[1 << 20];
    if (me == 0) sleep(1);
    MPI_Barrier(MPI_COMM_WORLD); /* the slow site */
    for (int i = 0; i < 5; i++) MPI_Barrier(MPI_COMM_WORLD);
    for (int to = 1; to < 4; to++) {
        int messages = to == 1 ? 116 : to == 2 ? 20 : 1, bytes = to == 3 ? 8 : (int)sizeof data;
        for (int i = 0; i < messages && me == 0; i++) MPI_Send(data, bytes, MPI_BYTE, to, 0, MPI_COMM_WORLD);
        for (int i = 0; i < messages && me == to; i++) MPI_Recv(data, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    for (int i = 0; i < 200000 && me == 0; i++) MPI_Comm_test_inter(MPI_COMM_WORLD, &flag);
    return MPI_Finalize();
}
