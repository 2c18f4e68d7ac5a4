/* ranks: 2 or more. Transfers whose requests were freed are over when MPI or their session is finalized.
 * Usage: freed world|session|spawn. */
#include "p2p.h"
#include <unistd.h>

static const int SIZES[] = {SMALL, 8 * LARGE, SMALL, LARGE};
enum { MESSAGES = COUNT_OF(SIZES), EXCHANGE = MESSAGES - 1 };
static unsigned char *sent[MESSAGES], *received[MESSAGES];

static void start_and_free(MPI_Comm comm, int to, int from) {
    MPI_Request request;
    for (int i = 0; i < MESSAGES; i++) {
        sent[i] = filled(SIZES[i], i), received[i] = calloc(SIZES[i], 1);
        if (i == EXCHANGE) {
            MPI_Isendrecv(sent[i], SIZES[i], MPI_BYTE, to, i, received[i], SIZES[i], MPI_BYTE, from, i, comm, &request);
        } else {
            MPI_Irecv(received[i], SIZES[i], MPI_BYTE, i == 2 ? MPI_ANY_SOURCE : from, i, comm, &request);
            MPI_Request_free(&request);
            MPI_Isend(sent[i], SIZES[i], MPI_BYTE, to, i, comm, &request);
        }
        MPI_Request_free(&request);
    }
}

/* These are mistakes, but common ones, and MPI_Finalize must not wait for them. */
static void leave_unmatched(MPI_Comm comm, int peer) {
    static int never;
    MPI_Request request;
    MPI_Irecv(&never, 1, MPI_INT, MPI_ANY_SOURCE, 98, comm, &request);
    MPI_Request_free(&request);
    MPI_Isend(filled(LARGE, 0), LARGE, MPI_BYTE, peer, 99, comm, &request);
    MPI_Request_free(&request);
}

static void in_session(void) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "freed", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&group);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    if (rank == 1) usleep(200000);
    start_and_free(comm, (rank + 1) % size, (rank + size - 1) % size);
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
}

static void in_world(char **argv) {
    MPI_Comm comm = WORLD;
    start();
    int to = (rank + 1) % size, from = (rank + size - 1) % size;
    if (!strcmp(argv[1], "spawn")) {
        MPI_Comm_get_parent(&comm);
        if (comm == MPI_COMM_NULL)
            MPI_Comm_spawn(argv[0], argv + 1, size, MPI_INFO_NULL, 0, WORLD, &comm, MPI_ERRCODES_IGNORE);
    }
    start_and_free(comm, to, from);
    leave_unmatched(comm, to);
    MPI_Finalize();
}

int main(int argc, char **argv) {
    if (!strcmp(argv[1], "session")) in_session();
    else in_world(argv);
    for (int i = 0; i < MESSAGES; i++) memset(sent[i], 0, SIZES[i]);
    for (int i = 0; i < MESSAGES; i++)
        if (!holds(received[i], SIZES[i], i)) return fprintf(stderr, "message %d is not whole\n", i), 1;
    return 0;
}
