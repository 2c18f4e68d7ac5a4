/* ranks: 2. A buffer with room for one message is free for the next once it is flushed or detached. */
#include "check.h"

enum { COUNT = 1 << 18, ROOM = COUNT * sizeof(int) + MPI_BSEND_OVERHEAD };
static int message[COUNT];
static char buffer[ROOM];

/* Rank 0 sends a message too long to leave before its receive is posted, and rank 1 checks it. */
static void pass(MPI_Comm comm) {
    static int serial;
    serial++;
    if (world_rank() == 0) {
        for (int i = 0; i < COUNT; i++) message[i] = serial + i;
        CHECK(!MPI_Bsend(message, COUNT, MPI_INT, 1, 0, comm));
        memset(message, 0, sizeof message);
    } else {
        MPI_Recv(message, COUNT, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
        for (int i = 0; i < COUNT; i++) CHECK_EQ(message[i], serial + i);
    }
}

int main(void) {
    MPI_Comm comm = MPI_COMM_WORLD;
    MPI_Request flush;
    MPI_Count large_size;
    void *detached;
    int size;
    MPI_Init(NULL, NULL);

    MPI_Buffer_attach(buffer, ROOM);
    pass(comm), MPI_Buffer_flush();
    pass(comm), MPI_Buffer_iflush(&flush), MPI_Wait(&flush, MPI_STATUS_IGNORE);
    pass(comm), MPI_Buffer_detach(&detached, &size);

    MPI_Comm_attach_buffer_c(comm, buffer, ROOM);
    pass(comm), MPI_Comm_flush_buffer(comm);
    pass(comm), MPI_Comm_iflush_buffer(comm, &flush), MPI_Wait(&flush, MPI_STATUS_IGNORE);
    pass(comm), MPI_Comm_detach_buffer_c(comm, &detached, &large_size);
    CHECK(detached == buffer && large_size == ROOM);
    MPI_Comm_attach_buffer(comm, buffer, ROOM);
    pass(comm), MPI_Comm_detach_buffer(comm, &detached, &size);
    CHECK(detached == buffer && size == ROOM);

    MPI_Session session;
    MPI_Group group;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "buffers", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Session_attach_buffer_c(session, buffer, ROOM);
    pass(comm), MPI_Session_detach_buffer_c(session, &detached, &large_size);
    CHECK(detached == buffer && large_size == ROOM);
    MPI_Comm_disconnect(&comm);
    MPI_Session_finalize(&session);
    return MPI_Finalize();
}
