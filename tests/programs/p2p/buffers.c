/* ranks: 2. A buffer with room for one message is free for the next once it is flushed or detached. */
#include <sys/resource.h>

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

static long peak_mebibytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss >> 10;
}

/* An automatic buffer lets go of the messages that have left, even while an older one waits. */
static void overtake(void) {
    static int waiting[16 * COUNT];
    void *detached;
    int size;
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    MPI_Bsend(waiting, COUNT_OF(waiting), MPI_INT, 0, 1, MPI_COMM_SELF);
    long before = peak_mebibytes();
    for (int round = 0; round < 400; round++) {
        MPI_Bsend(message, COUNT, MPI_INT, 0, 0, MPI_COMM_SELF);
        MPI_Recv(message, COUNT, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    }
    CHECK(peak_mebibytes() - before < 100);
    MPI_Recv(waiting, COUNT_OF(waiting), MPI_INT, 0, 1, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Buffer_detach(&detached, &size);
}

int main(void) {
    MPI_Comm comm = MPI_COMM_WORLD;
    MPI_Request flush;
    MPI_Count large_size;
    void *detached;
    int size;
    MPI_Init(NULL, NULL);
    overtake();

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
