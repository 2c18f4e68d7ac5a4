/* Spawns that fail, and jobs that fail later. Usage: failures [child-dies | parent-dies | fatal]. */
#include <signal.h>
#include <unistd.h>

#include "link.h"

static void refused(int class, char *command, char *argument, int count, MPI_Info info) {
    int codes[3] = {-1, -1, -1};
    MPI_Comm children = MPI_COMM_WORLD;
    CHECK_ERROR(MPI_Comm_spawn(command, (char *[]){argument, NULL}, count, info, 0, MPI_COMM_WORLD, &children, codes), class);
    CHECK(children == MPI_COMM_NULL);
    for (int i = 0; i < 3; i++) CHECK_EQ(codes[i], class == MPI_ERR_SPAWN && i < count ? MPI_ERR_SPAWN : -1);
}

static void bad_spawns(char *self) {
    MPI_Comm children, world = MPI_COMM_WORLD;
    refused(MPI_ERR_SPAWN, "/no/such/program", NULL, 2, MPI_INFO_NULL);
    refused(MPI_ERR_SPAWN, "true", NULL, 2, MPI_INFO_NULL);
    refused(MPI_ERR_SPAWN, self, "one-crashes", 3, MPI_INFO_NULL);
    refused(MPI_ERR_SPAWN, "sleep", "600", 1, info_of("timeout", "0.1"));
    refused(MPI_ERR_SPAWN, self, "wait", 1, info_of("wdir", "/no/such/folder"));
    refused(MPI_ERR_SPAWN, self, "wait", 1, info_of("host", "-oProxyCommand=x"));
    refused(MPI_ERR_SPAWN, self, "wait", 1, info_of("hostfile", "/no/such/file"));
    refused(MPI_ERR_SPAWN, self, "wait", 2, info_of("env", "FERRY_ARG_MCA_btl=nonesuch"));
    refused(MPI_ERR_SPAWN, self, "wait", 1, info_of("env", "FERRY_ARG_MCA_btl=self"));
    refused(MPI_ERR_INFO_VALUE, self, "wait", 2, info_of("soft", "3:9"));
    refused(MPI_ERR_ARG, self, "wait", -1, MPI_INFO_NULL);
    refused(MPI_ERR_ARG, NULL, "wait", 1, MPI_INFO_NULL);
    refused(MPI_ERR_INFO, self, "wait", 1, (MPI_Info)world);
    CHECK_ERROR(MPI_Comm_spawn(self, NULL, 1, MPI_INFO_NULL, world_size(), world, &children, NULL), MPI_ERR_ROOT);
    CHECK_ERROR(MPI_Comm_spawn_multiple(-1, NULL, NULL, NULL, NULL, 0, world, &children, NULL), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Comm_disconnect(&world), MPI_ERR_COMM);
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    if (!strcmp(mode, "one-crashes") && !strcmp(getenv("OMPI_COMM_WORLD_RANK"), "1")) raise(SIGKILL);
    MPI_Init(&argc, &argv);
    MPI_Comm other = parent_comm();
    int is_child = other != MPI_COMM_NULL;
    if (!is_child) {
        if (!*mode) return_errors(), bad_spawns(argv[0]);
        char *program = strcmp(mode, "fatal") ? argv[0] : "/no/such/program";
        CHECK(!MPI_Comm_spawn(program, argv + 1, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE));
    }
    printf("pid %d\n", getpid()), fflush(stdout);
    talk(other);
    if (!strcmp(mode, is_child ? "child-dies" : "parent-dies")) _exit(7);
    if (*mode) MPI_Recv(NULL, 0, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
