/* Errors that end the job. Usage: misuse CASE. Rank 0 errs, and any other rank waits for ever. */
#include "check.h"

int main(int argc, char **argv) {
    const char *name = argv[1];
    int value = 0;
    if (!strcmp(name, "early")) MPI_Comm_rank(MPI_COMM_WORLD, &value);
    MPI_Init(&argc, &argv);
    if (world_rank() > 0) MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (!strcmp(name, "errors-abort")) MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ABORT);
    if (!strcmp(name, "fatal") || !strcmp(name, "errors-abort")) MPI_Send(&value, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);
    if (!strcmp(name, "abort")) {
        printf("last words");
        MPI_Abort(MPI_COMM_WORLD, 7);
    }
    MPI_Finalize();
    if (!strcmp(name, "late")) MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    if (!strcmp(name, "finalize-twice")) MPI_Finalize();
    if (!strcmp(name, "init-again")) MPI_Init(&argc, &argv);
    return 0;
}
