/* ranks: 2. Every Wait and Test, persistent requests, and statuses. */
#include "p2p.h"

enum { N = 4, IDLE = 2, GO = 99 };
static int values[N];

/* Rank 1 answers each request from rank 0 with a message whose tag and value are the number asked for. */
static void serve(void) {
    for (int tag;;) {
        MPI_Recv(&tag, 1, MPI_INT, 0, GO, WORLD, MPI_STATUS_IGNORE);
        if (tag < 0) return;
        MPI_Send(&tag, 1, MPI_INT, 0, tag, WORLD);
    }
}

static void ask(int tag) { MPI_Send(&tag, 1, MPI_INT, 1, GO, WORLD); }

/* Receives for tags 0, 1 and 3, around a null request. */
static void post(MPI_Request *requests) {
    for (int tag = 0; tag < N; tag++) {
        values[tag] = -1;
        requests[tag] = MPI_REQUEST_NULL;
        if (tag != IDLE) MPI_Irecv(&values[tag], 1, MPI_INT, 1, tag, WORLD, &requests[tag]);
    }
}

#define CHECK_GOT(status, tag)                      \
    do {                                            \
        CHECK_STATUS(status, 1, tag, sizeof(int));  \
        CHECK_EQ(values[tag], tag);                 \
    } while (0)

static void nothing_is_done_yet(MPI_Request *requests) {
    MPI_Status statuses[N];
    int flag, index, count, indices[N];
    MPI_Test(&requests[0], &flag, statuses);
    CHECK(!flag);
    MPI_Request_get_status(requests[0], &flag, statuses);
    CHECK(!flag);
    MPI_Testall(N, requests, &flag, statuses);
    CHECK(!flag);
    MPI_Request_get_status_all(N, requests, &flag, statuses);
    CHECK(!flag);
    MPI_Testany(N, requests, &index, &flag, statuses);
    CHECK(!flag && index == MPI_UNDEFINED);
    MPI_Request_get_status_any(N, requests, &index, &flag, statuses);
    CHECK(!flag && index == MPI_UNDEFINED);
    MPI_Testsome(N, requests, &count, indices, statuses);
    CHECK_EQ(count, 0);
    MPI_Request_get_status_some(N, requests, &count, indices, statuses);
    CHECK_EQ(count, 0);
}

static void one_at_a_time(int how) {
    MPI_Request requests[N];
    post(requests);
    for (int tag = N - 1; tag >= 0; tag--) {
        if (tag == IDLE) continue;
        MPI_Status statuses[N] = {junk_status()};
        int flag = 0, count = 0, indices[N] = {tag};
        nothing_is_done_yet(requests);
        ask(tag);
        switch (how) {
        case 0: MPI_Wait(&requests[tag], statuses); break;
        case 1: while (!flag) MPI_Test(&requests[tag], &flag, statuses); break;
        case 2: MPI_Waitany(N, requests, indices, statuses); break;
        case 3: while (!flag) MPI_Testany(N, requests, indices, &flag, statuses); break;
        case 4: MPI_Waitsome(N, requests, &count, indices, statuses); break;
        case 5: while (!count) MPI_Testsome(N, requests, &count, indices, statuses); break;
        case 6: while (!flag) MPI_Request_get_status(requests[tag], &flag, statuses); break;
        case 7: while (!flag) MPI_Request_get_status_any(N, requests, indices, &flag, statuses); break;
        case 8: while (!count) MPI_Request_get_status_some(N, requests, &count, indices, statuses); break;
        }
        CHECK_EQ(count, how == 4 || how == 5 || how == 8);
        CHECK_EQ(indices[0], tag);
        CHECK_GOT(statuses[0], tag);
        CHECK_EQ(requests[tag] == MPI_REQUEST_NULL, how < 6);
        if (how >= 6) {
            MPI_Wait(&requests[tag], statuses);
            CHECK_GOT(statuses[0], tag);
        }
    }
}

static void all_at_once(int how) {
    MPI_Request requests[N];
    MPI_Status statuses[N] = {junk_status(), junk_status(), junk_status(), junk_status()};
    int flag = 0;
    post(requests);
    /* Until all are complete, none is released. */
    ask(0);
    while (!flag) MPI_Request_get_status(requests[0], &flag, MPI_STATUS_IGNORE);
    MPI_Testall(N, requests, &flag, MPI_STATUSES_IGNORE);
    CHECK(!flag && requests[0] != MPI_REQUEST_NULL);
    ask(3);
    ask(1);
    if (how == 0) MPI_Waitall(N, requests, statuses);
    while (how == 1 && !flag) MPI_Testall(N, requests, &flag, statuses);
    while (how == 2 && !flag) MPI_Request_get_status_all(N, requests, &flag, statuses);
    for (int tag = 0; tag < N; tag++) {
        if (tag == IDLE) CHECK_EMPTY(statuses[tag]);
        else CHECK_GOT(statuses[tag], tag);
        CHECK_EQ(requests[tag] == MPI_REQUEST_NULL, how < 2 || tag == IDLE);
    }
    int count, indices[N];
    MPI_Waitsome(N, requests, &count, indices, MPI_STATUSES_IGNORE);
    CHECK_EQ(count, how == 2 ? N - 1 : MPI_UNDEFINED);
}

/* `request` is null or inactive, and stays as it is. */
static void completes_at_once(MPI_Request request, int length) {
    MPI_Request list[1] = {request};
    MPI_Status statuses[8];
    int flags[6] = {0}, undefined[6] = {0}, index;
    for (int i = 0; i < COUNT_OF(statuses); i++) statuses[i] = junk_status();
    MPI_Wait(list, &statuses[0]);
    MPI_Test(list, &flags[0], &statuses[1]);
    MPI_Request_get_status(request, &flags[1], &statuses[2]);
    MPI_Waitany(length, list, &undefined[0], &statuses[3]);
    MPI_Testany(length, list, &undefined[1], &flags[2], &statuses[4]);
    MPI_Request_get_status_any(length, list, &undefined[2], &flags[3], &statuses[5]);
    MPI_Waitall(length, list, &statuses[6]);
    MPI_Testall(length, list, &flags[4], &statuses[7]);
    MPI_Request_get_status_all(length, list, &flags[5], MPI_STATUSES_IGNORE);
    MPI_Waitsome(length, list, &undefined[3], &index, MPI_STATUSES_IGNORE);
    MPI_Testsome(length, list, &undefined[4], &index, MPI_STATUSES_IGNORE);
    MPI_Request_get_status_some(length, list, &undefined[5], &index, MPI_STATUSES_IGNORE);
    for (int i = 0; i < 6; i++) CHECK(flags[i] && undefined[i] == MPI_UNDEFINED);
    for (int i = 0; i < 6 + 2 * length; i++) CHECK_EMPTY(statuses[i]);
    CHECK(list[0] == request);
}

static void persistent_from_nobody(void) {
    MPI_Request request;
    MPI_Recv_init(values, 1, MPI_INT, MPI_PROC_NULL, 7, WORLD, &request);
    MPI_Request original = request;
    for (int round = 0; round < 3; round++) {
        MPI_Status status = junk_status();
        completes_at_once(request, 1);
        MPI_Start(&request);
        MPI_Wait(&request, &status);
        CHECK_FROM_NOBODY(status);
        CHECK(request == original);
    }
    MPI_Request_free(&request);
}

static void started_together(void) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    int tag;
    MPI_Recv_init(values, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[0]);
    MPI_Send_init(&tag, 1, MPI_INT, 1, GO, WORLD, &requests[1]);
    for (tag = 0; tag < 50; tag++) {
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, statuses);
        CHECK_STATUS(statuses[0], 1, tag, sizeof(int));
        CHECK_EQ(values[0], tag);
    }
    MPI_Startall(0, NULL);
    for (int i = 0; i < 2; i++) MPI_Request_free(&requests[i]);
}

static void status_fields(void) {
    MPI_Status status;
    MPI_Count count;
    int source, tag, error;
    ask(6);
    MPI_Recv(values, N, MPI_INT, 1, 6, WORLD, &status);
    MPI_Status_set_source(&status, 11);
    MPI_Status_set_tag(&status, 12);
    MPI_Status_set_error(&status, MPI_ERR_IO);
    MPI_Status_get_source(&status, &source);
    MPI_Status_get_tag(&status, &tag);
    MPI_Status_get_error(&status, &error);
    CHECK(source == 11 && tag == 12 && error == MPI_ERR_IO && status.MPI_ERROR == MPI_ERR_IO);
    CHECK_STATUS(status, 11, 12, sizeof(int));
    MPI_Get_count_c(&status, MPI_SHORT, &count);
    CHECK_EQ(count, 2);
    MPI_Get_count_c(&status, MPI_DOUBLE, &count);
    CHECK_EQ(count, MPI_UNDEFINED);
}

int main(void) {
    start();
    if (rank == 1) {
        serve();
        return MPI_Finalize();
    }
    for (int how = 0; how < 9; how++) one_at_a_time(how);
    for (int how = 0; how < 3; how++) all_at_once(how);
    completes_at_once(MPI_REQUEST_NULL, 0);
    completes_at_once(MPI_REQUEST_NULL, 1);
    persistent_from_nobody();
    started_together();
    status_fields();
    ask(-1);
    return MPI_Finalize();
}
