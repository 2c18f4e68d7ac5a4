/* A PMPI profiler, to be preloaded. It prints how often it saw some calls. */
#include <mpi.h>
#include <stdio.h>

static int isends, waitalls, waits, reduces;

int MPI_Isend(const void *buf, int count, MPI_Datatype type, int dest, int tag, MPI_Comm comm, MPI_Request *request) {
    isends++;
    return PMPI_Isend(buf, count, type, dest, tag, comm, request);
}

int MPI_Waitall(int count, MPI_Request requests[], MPI_Status statuses[]) {
    waitalls++;
    return PMPI_Waitall(count, requests, statuses);
}

int MPI_Wait(MPI_Request *request, MPI_Status *status) {
    waits++;
    return PMPI_Wait(request, status);
}

int MPI_Reduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm) {
    reduces++;
    return PMPI_Reduce(in, out, count, type, op, root, comm);
}

int MPI_Finalize(void) {
    printf("Isend %d, Waitall %d, Wait %d, Reduce %d\n", isends, waitalls, waits, reduces);
    return PMPI_Finalize();
}
