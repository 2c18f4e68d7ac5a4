// ranks: 2. A program, and with -DLIBRARY its library, between which handles and a status pass.
#include "check.h"

MPI_Comm exchange(MPI_Comm comm, MPI_Datatype type, MPI_Status *status, MPI_File, MPI_Aint, MPI_Offset, MPI_Count);

#ifdef LIBRARY
MPI_Comm exchange(MPI_Comm comm, MPI_Datatype type, MPI_Status *status, MPI_File file, MPI_Aint, MPI_Offset, MPI_Count) {
    CHECK(comm == MPI_COMM_WORLD && type == MPI_INT && file == MPI_FILE_NULL);
    int values[3] = {0}, other = 1 - world_rank();
    MPI_Sendrecv_replace(values, 3, type, other, 5, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, status);
    MPI_Comm copy;
    MPI_Comm_dup(comm, &copy);
    return copy;
}
#else
int main() {
    MPI_Status status;
    int count;
    MPI_Init(0, 0);
    MPI_Comm copy = exchange(MPI_COMM_WORLD, MPI_INT, &status, MPI_FILE_NULL, 0, 0, 0);
    MPI_Get_count(&status, MPI_INT, &count);
    CHECK(count == 3 && status.MPI_TAG == 5 && status.MPI_SOURCE == 1 - world_rank());
    MPI_Comm_free(&copy);
    return MPI_Finalize();
}
#endif
