/* ranks: 2. Bad arguments and handles give the standard's error class, and do no harm. */
#include "p2p.h"

static int value;
static MPI_Request request;

static void bad_envelopes(void) {
    MPI_Message message;
    int flag;
    CHECK_ERROR(MPI_Send(&value, -1, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Recv_c(&value, -1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Send_c(&value, INT64_MAX, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Send(NULL, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Irecv(NULL, 1, MPI_INT, 0, 0, WORLD, &request), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Send(MPI_IN_PLACE, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Send(&value, 1, MPI_INT, size, 0, WORLD), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Ssend(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Send_init(&value, 1, MPI_INT, size, 0, WORLD, &request), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Recv_init(&value, 1, MPI_INT, -77, 0, WORLD, &request), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Probe(size, 0, WORLD, MPI_STATUS_IGNORE), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Isend(&value, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD, &request), MPI_ERR_TAG);
    CHECK_ERROR(MPI_Recv(&value, 1, MPI_INT, 0, -77, WORLD, MPI_STATUS_IGNORE), MPI_ERR_TAG);
    CHECK_ERROR(MPI_Improbe(0, -77, WORLD, &flag, &message, MPI_STATUS_IGNORE), MPI_ERR_TAG);
    /* Neither half of a combined call starts if the other is bad. */
    CHECK_ERROR(MPI_Sendrecv_replace(&value, 1, MPI_INT, rank, 0, size, 0, WORLD, MPI_STATUS_IGNORE), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Sendrecv(&flag, 1, MPI_INT, size, 0, &value, 1, MPI_INT, rank, 0, WORLD, MPI_STATUS_IGNORE), MPI_ERR_RANK);
}

static void bad_handles(void) {
    void *junk[] = {NULL, &value, (void *)0x7654321, (void *)-1, MPI_SUM, (void *)(((intptr_t)1 << 32) + (intptr_t)WORLD)};
    for (int i = 0; i < COUNT_OF(junk); i++) {
        MPI_Message message = junk[i];
        request = junk[i];
        CHECK_ERROR(MPI_Send(&value, 1, MPI_INT, 0, 0, junk[i]), MPI_ERR_COMM);
        CHECK_ERROR(MPI_Send(&value, 1, junk[i], 0, 0, WORLD), MPI_ERR_TYPE);
        CHECK_ERROR(MPI_Comm_set_errhandler(WORLD, junk[i]), MPI_ERR_ERRHANDLER);
        CHECK_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
        CHECK_ERROR(MPI_Waitall(1, &request, MPI_STATUSES_IGNORE), MPI_ERR_REQUEST);
        CHECK_ERROR(MPI_Waitany(1, &request, &value, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
        CHECK_ERROR(MPI_Start(&request), MPI_ERR_REQUEST);
        CHECK(MPI_Mrecv(&value, 1, MPI_INT, &message, MPI_STATUS_IGNORE) != MPI_SUCCESS);
    }
    CHECK_ERROR(MPI_Comm_rank(MPI_COMM_NULL, &value), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Send(&value, 1, MPI_DATATYPE_NULL, 0, 0, WORLD), MPI_ERR_TYPE);
    request = MPI_REQUEST_NULL;
    CHECK_ERROR(MPI_Request_free(&request), MPI_ERR_REQUEST);
    CHECK_ERROR(MPI_Cancel(&request), MPI_ERR_REQUEST);
    CHECK_ERROR(MPI_Start(&request), MPI_ERR_REQUEST);
}

static void misused_requests(void) {
    MPI_Irecv(&value, 1, MPI_INT, rank, 0, WORLD, &request);
    MPI_Request stale = request;
    CHECK_ERROR(MPI_Start(&request), MPI_ERR_REQUEST);
    MPI_Send(&rank, 1, MPI_INT, rank, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_ERROR(MPI_Wait(&stale, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);

    MPI_Recv_init(&value, 1, MPI_INT, rank, 0, WORLD, &request);
    MPI_Start(&request);
    CHECK_ERROR(MPI_Start(&request), MPI_ERR_REQUEST);
    MPI_Send(&rank, 1, MPI_INT, rank, 0, WORLD);
    CHECK_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
    MPI_Request_free(&request);
}

static void null_pointers(void) {
    CHECK_ERROR(MPI_Comm_size(WORLD, NULL), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Isend(&value, 1, MPI_INT, rank, 0, WORLD, NULL), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Iprobe(0, 0, WORLD, NULL, MPI_STATUS_IGNORE), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Wait(NULL, MPI_STATUS_IGNORE), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Waitall(1, NULL, MPI_STATUSES_IGNORE), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Waitall(-1, &request, MPI_STATUSES_IGNORE), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Get_count(MPI_STATUS_IGNORE, MPI_INT, &value), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Get_processor_name(NULL, &value), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Initialized(NULL), MPI_ERR_ARG);
}

static void short_of_buffer(void) {
    static char buffer[1000], data[2000];
    void *detached;
    CHECK_ERROR(MPI_Bsend(data, 1, MPI_BYTE, rank, 0, WORLD), MPI_ERR_BUFFER);
    MPI_Buffer_attach(buffer, sizeof buffer);
    CHECK_ERROR(MPI_Buffer_attach(data, sizeof data), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Bsend(data, sizeof data, MPI_BYTE, rank, 0, WORLD), MPI_ERR_BUFFER);
    MPI_Buffer_detach(&detached, &value);
    CHECK(detached == buffer);
}

static void nothing_was_sent(void) {
    int found;
    MPI_Barrier(WORLD);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, MPI_STATUS_IGNORE);
    CHECK(!found);
}

/* The sender succeeds, nothing past the room is written, and the next message is whole. */
static void truncated(int bytes, int room, int expected) {
    unsigned char *data = filled(bytes, rank), *before = filled(bytes, rank);
    MPI_Status status;
    if (rank == 1 && expected) MPI_Irecv(data, room, MPI_BYTE, 0, 1, WORLD, &request);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        for (int i = 0; i < 2; i++) CHECK_ERROR(MPI_Send(data, bytes, MPI_BYTE, 1, 1, WORLD), MPI_SUCCESS);
    } else {
        if (!expected) MPI_Probe(0, 1, WORLD, MPI_STATUS_IGNORE);
        CHECK_ERROR(expected ? MPI_Wait(&request, &status) : MPI_Recv(data, room, MPI_BYTE, 0, 1, WORLD, &status), MPI_ERR_TRUNCATE);
        CHECK(status.MPI_SOURCE == 0 && status.MPI_TAG == 1 && (!expected || request == MPI_REQUEST_NULL));
        CHECK(!memcmp(data + room, before + room, bytes - room));
        CHECK_ERROR(MPI_Recv(data, bytes, MPI_BYTE, 0, 1, WORLD, MPI_STATUS_IGNORE), MPI_SUCCESS);
        CHECK(holds(data, bytes, 0));
    }
    free(data);
    free(before);
}

static void errors_in_statuses(int how) {
    int out[2] = {1, 2}, in[3], flag = 0, count, indices[3];
    MPI_Request requests[3];
    MPI_Status statuses[3] = {junk_status(), junk_status(), junk_status()};
    for (int i = 0; i < 3; i++) {
        MPI_Irecv(&in[i], 1, MPI_INT, rank, i, WORLD, &requests[i]);
        MPI_Send(out, i == 1 ? 2 : 1, MPI_INT, rank, i, WORLD);
    }
    while (!flag) MPI_Request_get_status(requests[2], &flag, MPI_STATUS_IGNORE);
    int code = how == 0   ? MPI_Waitall(3, requests, statuses)
               : how == 1 ? MPI_Testall(3, requests, &flag, statuses)
               : how == 2 ? MPI_Waitsome(3, requests, &count, indices, statuses)
                          : MPI_Testsome(3, requests, &count, indices, statuses);
    CHECK_ERROR(code, MPI_ERR_IN_STATUS);
    CHECK(flag && (how < 2 || count == 3));
    for (int i = 0; i < 3; i++) {
        CHECK_ERROR(statuses[i].MPI_ERROR, i == 1 ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
        CHECK(requests[i] == MPI_REQUEST_NULL);
    }
}

static void any_says_which_failed(void) {
    int out[2] = {1, 2}, index = -1;
    MPI_Request requests[2] = {MPI_REQUEST_NULL};
    MPI_Irecv(&value, 1, MPI_INT, rank, 0, WORLD, &requests[1]);
    MPI_Send(out, 2, MPI_INT, rank, 0, WORLD);
    CHECK_ERROR(MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    CHECK(index == 1 && requests[1] == MPI_REQUEST_NULL);
}

int main(void) {
    start();
    return_errors();
    bad_envelopes();
    bad_handles();
    misused_requests();
    null_pointers();
    short_of_buffer();
    RUN(nothing_was_sent());
    const int cases[][2] = {{1, 0}, {SMALL, 4}, {5000, 4999}, {4 * LARGE, 0}, {4 * LARGE, 400}, {4 * LARGE, LARGE + 1}};
    for (int i = 0; i < 2 * COUNT_OF(cases); i++) RUN(truncated(cases[i / 2][0], cases[i / 2][1], i % 2));
    for (int how = 0; how < 4; how++) errors_in_statuses(how);
    any_says_which_failed();
    return MPI_Finalize();
}
