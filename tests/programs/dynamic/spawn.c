/* Spawns copies of itself. Usage: spawn [HOSTS], where the first children are to run. */
#include <unistd.h>

#include "link.h"

static char *self;

static int attribute(int key) {
    int *value, found;
    MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &found);
    CHECK(found);
    return *value;
}

static MPI_Comm spawn(char *role, int count, MPI_Info info, MPI_Comm comm) {
    MPI_Comm children;
    MPI_Comm_spawn(self, (char *[]){role, NULL}, count, info, 0, comm, &children, MPI_ERRCODES_IGNORE);
    return children;
}

/* Only the root's arguments count, and they arrive as they were given. */
static void plain(const char *hosts) {
    int root = world_size() - 1, is_root = world_rank() == root, codes[3] = {-1, -1, -1};
    char *arguments[] = {"plain", "two words", "", "$HOME;'", NULL};
    MPI_Info info = hosts ? info_of("host", hosts) : MPI_INFO_NULL;
    MPI_Comm children;
    MPI_Comm_spawn(is_root ? self : (char *)1, is_root ? arguments : (char **)1, is_root ? 2 : -1, info, root,
                   MPI_COMM_WORLD, &children, codes);
    CHECK(codes[0] == MPI_SUCCESS && codes[1] == MPI_SUCCESS && codes[2] == -1);
    CHECK_EQ(remote_size_of(children), 2);
    exercise(children, 0);
    MPI_Comm_disconnect(&children);
    CHECK(children == MPI_COMM_NULL);
}

static void plain_child(MPI_Comm parent, int argc, char **argv) {
    char name[MPI_MAX_OBJECT_NAME], host[MPI_MAX_PROCESSOR_NAME];
    int length;
    CHECK(argc == 5 && !strcmp(argv[2], "two words") && !*argv[3] && !strcmp(argv[4], "$HOME;'"));
    CHECK(world_size() == 2 && rank_in(parent) == world_rank() && attribute(MPI_UNIVERSE_SIZE) >= 2);
    MPI_Comm_get_name(parent, name, &length);
    CHECK(!strcmp(name, "MPI_COMM_PARENT"));
    MPI_Get_processor_name(host, &length);
    printf("child %d on %s\n", world_rank(), host);
    exercise(parent, 1);
    MPI_Comm_disconnect(&parent);
    CHECK(parent_comm() == MPI_COMM_NULL);
}

/* Each program has its own info. The parents free the communicator, and the children just finalize. */
static void several(void) {
    MPI_Info infos[] = {info_of("wdir", "/"), info_of("soft", "0:2")};
    MPI_Info_set(infos[1], "env", "COLOUR=deep blue\nSHAPE=round");
    MPI_Info_set(infos[1], "mpi_initial_errhandler", "mpi_errors_return");
    char **arguments[] = {(char *[]){"several", "0", NULL}, (char *[]){"several", "1", NULL}};
    int codes[4];
    MPI_Comm children;
    MPI_Comm_spawn_multiple(2, (char *[]){self, self}, arguments, (int[]){1, 3}, infos, 0, MPI_COMM_WORLD, &children, codes);
    CHECK(!codes[0] && !codes[1] && !codes[2] && error_class(codes[3]) == MPI_ERR_SPAWN);
    CHECK_EQ(remote_size_of(children), 3);
    talk(children);
    MPI_Comm_free(&children);
}

static void several_child(MPI_Comm parent, int program) {
    char folder[4096];
    MPI_Errhandler handler;
    CHECK_EQ(attribute(MPI_APPNUM), program);
    CHECK_EQ(world_rank() > 0, program);
    MPI_Comm_get_errhandler(parent, &handler);
    if (program == 0) CHECK(!strcmp(getcwd(folder, sizeof folder), "/") && !getenv("SHAPE"));
    else CHECK(!strcmp(getenv("COLOUR"), "deep blue") && !strcmp(getenv("SHAPE"), "round"));
    CHECK(handler == (program ? MPI_ERRORS_RETURN : MPI_ERRORS_ARE_FATAL));
    talk(parent);
}

/* Rank 0 alone spawns a child, which spawns a grandchild. Then all of them meet the other ranks. */
static void widen(MPI_Comm parent, int generation) {
    MPI_Comm local = MPI_COMM_SELF, bridge = MPI_COMM_NULL, inter;
    if (generation == 0) {
        local = MPI_COMM_WORLD;
        if (world_rank() == 0) MPI_Intercomm_merge(spawn("child", 1, MPI_INFO_NULL, MPI_COMM_SELF), 0, &bridge);
    } else if (generation == 1) {
        MPI_Intercomm_merge(parent, 1, &bridge);
        MPI_Intercomm_merge(spawn("grandchild", 1, MPI_INFO_NULL, MPI_COMM_SELF), 0, &local);
    } else {
        MPI_Intercomm_merge(parent, 1, &local);
    }
    MPI_Intercomm_create(local, 0, bridge, generation == 0, 5, &inter);
    CHECK_EQ(generation ? size_of(inter) : remote_size_of(inter), 2);
    exercise(inter, generation > 0);
}

/* A child's last message arrives although it has freed the request, the communicator and MPI itself. */
enum { LAST_WORDS = 1 << 18 };
static int last_words[LAST_WORDS];

static void outlive(void) {
    MPI_Comm child = spawn("hasty", 1, MPI_INFO_NULL, MPI_COMM_SELF);
    MPI_Request request;
    usleep(50000);
    MPI_Irecv(last_words, LAST_WORDS, MPI_INT, 0, 0, child, &request);
    MPI_Comm_free(&child);
    usleep(50000);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < LAST_WORDS; i++) CHECK_EQ(last_words[i], i);
}

static void hasty_child(MPI_Comm parent) {
    MPI_Request request;
    for (int i = 0; i < LAST_WORDS; i++) last_words[i] = i;
    MPI_Isend(last_words, LAST_WORDS, MPI_INT, 0, 0, parent, &request);
    MPI_Request_free(&request);
    MPI_Comm_free(&parent);
    CHECK(parent_comm() == MPI_COMM_NULL);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    self = argv[0];
    MPI_Comm parent = parent_comm();
    if (parent == MPI_COMM_NULL) {
        CHECK(attribute(MPI_UNIVERSE_SIZE) >= world_size());
        plain(argv[1]);
        several();
        widen(parent, 0);
        if (world_rank() == 0) outlive();
    } else if (!strcmp(argv[1], "plain")) plain_child(parent, argc, argv);
    else if (!strcmp(argv[1], "several")) several_child(parent, atoi(argv[2]));
    else if (!strcmp(argv[1], "hasty")) hasty_child(parent);
    else widen(parent, strcmp(argv[1], "child") ? 2 : 1);
    return MPI_Finalize();
}
