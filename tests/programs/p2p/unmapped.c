/* A long message, of whose send or receive buffer one page is unmapped or read-only.
 * Usage: unmapped send|receive|read-only|computing */
#include "check.h"
#include <sys/mman.h>
#include <unistd.h>

enum { LONG = 16 << 20, SOUND = 12 << 20 };

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank = world_rank(), computes = !strcmp(argv[1], "computing");
    int is_faulty = rank == (computes || !strcmp(argv[1], "send") ? 0 : 1);
    char *bytes = mmap(NULL, LONG, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    /* Connections are made first, so that none of their memory can fill the hole. */
    MPI_Barrier(MPI_COMM_WORLD);
    if (is_faulty && !strcmp(argv[1], "read-only")) CHECK(!mprotect(bytes + SOUND, 1, PROT_READ));
    else if (is_faulty) CHECK(!munmap(bytes + SOUND, 1));

    if (rank == 1) {
        MPI_Recv(bytes, LONG, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else if (!computes) {
        MPI_Send(bytes, LONG, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
    } else {
        /* Between tests, a transport's own thread may be the one to meet the hole. */
        MPI_Request request;
        MPI_Isend(bytes, LONG, MPI_CHAR, 1, 0, MPI_COMM_WORLD, &request);
        for (int done = 0; !done; usleep(100000)) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    }
    return MPI_Finalize();
}
