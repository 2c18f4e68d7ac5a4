/* Sessions before, beside and after the World Model. */
#include "check.h"
#include <unistd.h>

static int handled;

static void count_error(MPI_Session *session, int *code, ...) { handled++; }

static const char *value_of(MPI_Info info, const char *key) {
    static char value[64];
    int room = sizeof value, found;
    MPI_Info_get_string(info, key, &room, value, &found);
    MPI_Info_free(&info);
    return found ? value : "(none)";
}

static MPI_Session start(void) {
    MPI_Session session;
    MPI_Info info;
    MPI_Errhandler handler;
    MPI_Info_create(&info);
    MPI_Info_set(info, "thread_level", "MPI_THREAD_MULTIPLE");
    MPI_Session_create_errhandler(count_error, &handler);
    CHECK_EQ(MPI_Session_init(info, handler, &session), MPI_SUCCESS);
    MPI_Errhandler_free(&handler);
    MPI_Session_get_errhandler(session, &handler);
    MPI_Session_set_errhandler(session, handler);
    MPI_Errhandler_free(&handler);
    MPI_Info_free(&info);
    MPI_Session_get_info(session, &info);
    CHECK(!strcmp(value_of(info, "thread_level"), "MPI_THREAD_MULTIPLE"));
    return session;
}

/* A buffered send uses the session's buffer, unless the communicator has its own. */
static void send_through_buffer(MPI_Session session, MPI_Comm comm, int rank) {
    static char buffer[MPI_BSEND_OVERHEAD + 1], too_long[sizeof buffer + 1], text[2];
    void *detached;
    int size;
    MPI_Request flush;
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Bsend("a", 1, MPI_CHAR, rank, 1, comm), MPI_ERR_BUFFER);
    MPI_Session_attach_buffer(session, buffer, sizeof buffer);
    CHECK_ERROR(MPI_Bsend(too_long, sizeof too_long, MPI_CHAR, rank, 1, comm), MPI_ERR_BUFFER);
    CHECK_EQ(MPI_Bsend("a", 1, MPI_CHAR, rank, 1, comm), MPI_SUCCESS);
    MPI_Comm_attach_buffer(comm, MPI_BUFFER_AUTOMATIC, 0);
    CHECK_EQ(MPI_Bsend("bc", 2, MPI_CHAR, rank, 1, comm), MPI_SUCCESS);
    MPI_Session_iflush_buffer(session, &flush);
    for (int i = 0; i < 2; i++) MPI_Recv(text, 2, MPI_CHAR, rank, 1, comm, MPI_STATUS_IGNORE);
    CHECK(!memcmp(text, "bc", 2));
    MPI_Wait(&flush, MPI_STATUS_IGNORE);
    MPI_Session_flush_buffer(session);
    MPI_Session_detach_buffer(session, &detached, &size);
    CHECK(detached == buffer && size == sizeof buffer);
}

static void use_and_end(MPI_Session session) {
    MPI_Group group;
    MPI_Comm comm;
    MPI_Info info;
    char name[MPI_MAX_PSET_NAME_LEN];
    int count, room = 0, rank, size, got;
    MPI_Session_get_num_psets(session, MPI_INFO_NULL, &count);
    CHECK_EQ(count, 2);
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &room, NULL);
    CHECK_EQ(room, sizeof "mpi://WORLD");
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &room, name);
    MPI_Group_from_session_pset(session, name, &group);
    MPI_Comm_create_from_group(group, "ring", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&group);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    MPI_Session_get_pset_info(session, name, &info);
    CHECK_EQ(atoi(value_of(info, "mpi_size")), size);
    MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, 0, &got, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
    CHECK_EQ(got, (rank + size - 1) % size);
    send_through_buffer(session, comm, rank);
    MPI_Comm_free(&comm);

    MPI_Group_from_session_pset(session, "mpi://SELF", &group);
    MPI_Group_size(group, &size);
    CHECK_EQ(size, 1);
    MPI_Group_free(&group);
    handled = 0;
    CHECK_ERROR(MPI_Group_from_session_pset(session, "mpi://NOBODY", &group), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, count, &room, name), MPI_ERR_ARG);
    MPI_Session_call_errhandler(session, MPI_ERR_OTHER);
    CHECK_EQ(handled, 3);
    CHECK_EQ(MPI_Session_finalize(&session), MPI_SUCCESS);
    CHECK(session == MPI_SESSION_NULL);
}

static int rank_by_session(void) {
    MPI_Session session = start();
    MPI_Group group;
    int rank;
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Group_rank(group, &rank);
    MPI_Session_finalize(&session);
    return rank;
}

int main(int argc, char **argv) {
    MPI_Session session = MPI_SESSION_NULL;
    if (!strcmp(argv[1], "unfinished")) {
        if (rank_by_session() == 0) start();
    } else if (!strcmp(argv[1], "failing")) {
        if (rank_by_session() == 0) return 3;
        pause();
    } else if (!strcmp(argv[1], "after")) {
        MPI_Init(NULL, NULL);
        MPI_Finalize();
        use_and_end(start());
    } else if (!strcmp(argv[1], "outliving")) {
        /* Only one rank has a session, and starting and ending it wait for nobody. */
        MPI_Init(NULL, NULL);
        if (world_rank() == 0) session = start();
        MPI_Finalize();
        if (session != MPI_SESSION_NULL) MPI_Session_finalize(&session);
    } else {
        int flag;
        for (int round = 0; round < 3; round++) use_and_end(start());
        MPI_Initialized(&flag);
        CHECK(!flag);
        if (!strcmp(argv[1], "alone")) return 0;
        MPI_Init(NULL, NULL);
        session = start();
        MPI_Finalize();
        use_and_end(session);
        use_and_end(start());
    }
    return 0;
}
