/* ranks: 2. A cancelled operation either happens whole or not at all, and its status says which. */
#include "p2p.h"

static int cancel_and_wait(MPI_Request *request) {
    MPI_Status status = junk_status();
    MPI_Cancel(request);
    MPI_Wait(request, &status);
    return cancelled(&status);
}

static void unmatched_receive(int source, int tag) {
    int value = -1, later = -1;
    MPI_Request request;
    MPI_Irecv(&value, 1, MPI_INT, source, tag, WORLD, &request);
    CHECK(cancel_and_wait(&request) && request == MPI_REQUEST_NULL);
    MPI_Barrier(WORLD);
    MPI_Sendrecv(&rank, 1, MPI_INT, 1 - rank, 1, &later, 1, MPI_INT, 1 - rank, 1, WORLD, MPI_STATUS_IGNORE);
    CHECK(value == -1 && later == 1 - rank);
}

static void unmatched_synchronous_send(int bytes, int to) {
    unsigned char *data = filled(bytes, 0);
    MPI_Request request;
    int found;
    MPI_Issend(data, bytes, MPI_BYTE, to, 2, WORLD, &request);
    if (to == rank) {
        MPI_Probe(rank, 2, WORLD, MPI_STATUS_IGNORE);
        MPI_Cancel(&request);
        MPI_Request_get_status(request, &found, MPI_STATUS_IGNORE);
        CHECK(found);
    }
    CHECK(cancel_and_wait(&request));
    free(data);
    MPI_Barrier(WORLD);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, MPI_STATUS_IGNORE);
    CHECK(!found);
}

static void too_late(int bytes) {
    unsigned char *data = filled(bytes, rank);
    MPI_Request request;
    if (rank == 1) MPI_Irecv(data, bytes, MPI_BYTE, 0, 3, WORLD, &request);
    MPI_Barrier(WORLD);
    if (rank == 0) MPI_Issend(data, bytes, MPI_BYTE, 1, 3, WORLD, &request);
    /* This message follows the first, which is therefore matched. */
    MPI_Sendrecv(NULL, 0, MPI_INT, 1 - rank, 4, NULL, 0, MPI_INT, 1 - rank, 4, WORLD, MPI_STATUS_IGNORE);
    CHECK(!cancel_and_wait(&request) && holds(data, bytes, 0));
    free(data);
}

/* Only the middle one of three messages is cancelled, if it can be. */
static void standard_send(int bytes) {
    unsigned char *data[3];
    MPI_Request requests[3];
    int gone, found;
    for (int i = 0; i < 3; i++) data[i] = filled(bytes, rank == 0 ? i : 9);
    if (rank == 0) {
        for (int i = 0; i < 3; i++) MPI_Isend(data[i], bytes, MPI_BYTE, 1, 5, WORLD, &requests[i]);
        gone = cancel_and_wait(&requests[1]);
        MPI_Send(&gone, 1, MPI_INT, 1, 6, WORLD);
        MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    } else {
        MPI_Recv(&gone, 1, MPI_INT, 0, 6, WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < 3; i += 1 + gone) {
            MPI_Recv(data[i], bytes, MPI_BYTE, 0, 5, WORLD, MPI_STATUS_IGNORE);
            CHECK(holds(data[i], bytes, i));
        }
        MPI_Iprobe(0, 5, WORLD, &found, MPI_STATUS_IGNORE);
        CHECK(!found);
    }
    for (int i = 0; i < 3; i++) free(data[i]);
}

static void persistent_starts_again(void) {
    int value = rank;
    MPI_Request request;
    MPI_Status status;
    if (rank == 0) MPI_Ssend_init(&value, 1, MPI_INT, 1, 7, WORLD, &request);
    else MPI_Recv_init(&value, 1, MPI_INT, 0, 7, WORLD, &request);
    for (int turn = 0; turn < 2; turn++) {
        if (turn == rank) {
            MPI_Start(&request);
            CHECK(cancel_and_wait(&request) && request != MPI_REQUEST_NULL);
        }
        MPI_Barrier(WORLD);
    }
    MPI_Start(&request);
    MPI_Wait(&request, &status);
    CHECK(!cancelled(&status) && value == 0);
    MPI_Request_free(&request);
}

static void unmatched_exchange(int bytes) {
    unsigned char *data = filled(bytes, 0);
    int value = -1, found;
    MPI_Request request;
    MPI_Isendrecv(data, bytes, MPI_BYTE, 1 - rank, 20, &value, 1, MPI_INT, 1 - rank, 21, WORLD, &request);
    CHECK(cancel_and_wait(&request) && value == -1);
    MPI_Isendrecv_replace(data, bytes, MPI_BYTE, 1 - rank, 20, 1 - rank, 21, WORLD, &request);
    CHECK(cancel_and_wait(&request) && holds(data, bytes, 0));
    MPI_Barrier(WORLD);
    /* A short send has left already. */
    while (MPI_Iprobe(1 - rank, 20, WORLD, &found, MPI_STATUS_IGNORE), found)
        MPI_Recv(data, bytes, MPI_BYTE, 1 - rank, 20, WORLD, MPI_STATUS_IGNORE);
    free(data);
}

int main(void) {
    start();
    RUN(unmatched_receive(1 - rank, 1));
    RUN(unmatched_receive(MPI_ANY_SOURCE, 1));
    RUN(unmatched_receive(1 - rank, MPI_ANY_TAG));
    RUN(unmatched_receive(MPI_ANY_SOURCE, MPI_ANY_TAG));
    const int sizes[] = {0, SMALL, LARGE};
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        RUN(unmatched_synchronous_send(sizes[i], 1 - rank));
        RUN(unmatched_synchronous_send(sizes[i], rank));
        RUN(too_late(sizes[i]));
        RUN(standard_send(sizes[i]));
        RUN(unmatched_exchange(sizes[i]));
    }
    RUN(persistent_starts_again());
    return MPI_Finalize();
}
