/* The last rank ends in the way that the argument names, and the others say what a barrier gives them.
 * Usage: endings kill | all | exit | self | world | fatal | revoke | late */
#include "failures.h"

int main(int argc, char **argv) {
    char text[MPI_MAX_ERROR_STRING];
    int length, *is_tolerant, found;
    const char *how = argv[1];
    MPI_Init(&argc, &argv);
    if (strcmp(how, "fatal")) return_errors();
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPIX_FT, &is_tolerant, &found);
    if (!strcmp(how, "revoke")) {
        CHECK(found && !*is_tolerant && all_agree(MPI_COMM_WORLD, 1));
        CHECK_ERROR(MPIX_Comm_revoke(MPI_COMM_WORLD), MPI_ERR_UNSUPPORTED_OPERATION);
        return MPI_Finalize();
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (!strcmp(how, "late")) {
        int is_last = world_rank() == world_size() - 1;
        MPI_Finalize();
        return is_last ? raise(SIGKILL) : 0;
    }
    if (world_rank() == world_size() - 1 || !strcmp(how, "all")) {
        if (!strcmp(how, "exit")) exit(3);
        if (!strcmp(how, "self")) MPI_Abort(MPI_COMM_SELF, 4);
        if (!strcmp(how, "world")) MPI_Abort(MPI_COMM_WORLD, 5);
        raise(SIGKILL);
    }
    MPI_Error_string(MPI_Barrier(MPI_COMM_WORLD), text, &length);
    puts(text);
    return MPI_Finalize();
}
