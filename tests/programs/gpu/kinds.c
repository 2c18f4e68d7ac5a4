/* Prints the kinds of memory that each kind of object reports, and whether CUDA's is supported. Usage: kinds FILE. */
#include "check.h"

static void show(const char *what, MPI_Info info) {
    char kinds[MPI_MAX_INFO_VAL] = "none";
    int len = sizeof kinds, is_there;
    MPI_Info_get_string(info, "mpi_memory_alloc_kinds", &len, kinds, &is_there);
    printf("%s=%s\n", what, kinds);
}

int main(int argc, char **argv) {
    MPI_Info info;
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Win win;
    MPI_File file;
    MPI_Init(&argc, &argv);
    show("asked", MPI_INFO_ENV);
    MPI_Comm_get_info(MPI_COMM_WORLD, &info), show("world", info);
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Session_get_info(session, &info), show("default", info);
    MPI_Session_finalize(&session);

    MPI_Info_set(info, "mpi_memory_alloc_kinds", "rocm, cuda:managed,mpi:alloc_mem");
    MPI_Session_init(info, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Session_get_info(session, &info), show("session", info);
    MPI_Group_from_session_pset(session, "mpi://SELF", &group);
    MPI_Comm_create_from_group(group, "kinds", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_get_info(comm, &info), show("comm", info);
    MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &win);
    MPI_Win_get_info(win, &info), show("window", info);
    MPI_File_open(comm, argv[1], MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_get_info(file, &info), show("file", info);
    printf("cuda=%d\n", MPIX_Query_cuda_support());
    MPI_File_close(&file), MPI_Win_free(&win), MPI_Comm_free(&comm), MPI_Session_finalize(&session);
    return MPI_Finalize();
}
