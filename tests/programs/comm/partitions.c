/* Partitioned transfers between 2 ranks: matching, early delivery, threads, datatypes and bad input. */
#include "check.h"
#include <pthread.h>

enum { TOTAL = 6 * 35 * 1024, THREADS = 3, PARTS = 210 };
static int data[2 * TOTAL], sender;

static MPI_Request pair(int *buffer, int parts, int count, MPI_Datatype type, int tag) {
    MPI_Request request;
    if (sender) MPI_Psend_init(buffer, parts, count, type, 1, tag, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    else MPI_Precv_init(buffer, parts, count, type, 0, tag, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    return request;
}

static void signal_from(int rank) {
    if (world_rank() == rank) MPI_Send(NULL, 0, MPI_INT, !rank, 1, MPI_COMM_WORLD);
    else MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static int arrived(MPI_Request request, int part) {
    int flag;
    CHECK_EQ(MPI_Parrived(request, part, &flag), MPI_SUCCESS);
    return flag;
}

/* Pairs match in the order of their making, even when one was freed unstarted. */
static void matching(void) {
    int values[2] = {sender * 10, sender * 20};
    MPI_Request unused = pair(data, 1, 1, MPI_INT, 1), requests[2];
    MPI_Request_free(&unused);
    for (int i = 0; i < 2; i++) requests[i] = pair(&values[i], 1, 1, MPI_INT, 1);
    for (int i = 0; i < 2; i++) MPI_Start(&requests[sender ? i : 1 - i]);
    for (int i = 1; sender && i >= 0; i--) MPI_Pready(0, requests[i]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK(values[0] == 10 && values[1] == 20);
    for (int i = 0; i < 2; i++) MPI_Request_free(&requests[i]);
}

static void early_delivery(void) {
    MPI_Status status;
    int count;
    for (int i = 0; i < TOTAL; i++) data[i] = sender ? i : -1;
    MPI_Request request = sender ? pair(data, 3, TOTAL / 3, MPI_INT, 2) : pair(data, 2, TOTAL / 2, MPI_INT, 2);
    if (!sender) CHECK(arrived(request, 0) && arrived(MPI_REQUEST_NULL, 0));
    MPI_Start(&request);
    if (sender) MPI_Pready_range(1, 2, request);
    else {
        while (!arrived(request, 1)) {}
        for (int i = TOTAL / 2; i < TOTAL; i++) CHECK_EQ(data[i], i);
        CHECK(!arrived(request, 0));
    }
    signal_from(1);
    if (sender) MPI_Pready(0, request);
    MPI_Wait(&request, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    if (!sender) CHECK(count == TOTAL && status.MPI_SOURCE == 0 && status.MPI_TAG == 2 && data[0] == 0);
    MPI_Request_free(&request);
}

static MPI_Request shared;
static int round_number;

static void *produce(void *thread) {
    for (int part = PARTS - 1 - (intptr_t)thread; part >= 0; part -= THREADS) {
        for (int i = part * (TOTAL / PARTS); i < (part + 1) * (TOTAL / PARTS); i++) data[i] = i + round_number;
        CHECK_EQ(MPI_Pready(part, shared), MPI_SUCCESS);
    }
    return NULL;
}

/* The receiver's elements have holes, and the sender's partitions end inside them. */
static void threads_and_holes(void) {
    MPI_Datatype spread, element;
    pthread_t threads[THREADS];
    MPI_Type_vector(7, 1, 2, MPI_INT, &spread);
    MPI_Type_create_resized(spread, 0, 14 * sizeof(int), &element);
    MPI_Type_commit(&element);
    shared = sender ? pair(data, PARTS, TOTAL / PARTS, MPI_INT, 3) : pair(data, 4, TOTAL / 28, element, 3);
    MPI_Type_free(&element);
    memset(data, 0, sizeof data);
    for (round_number = 0; round_number < 4; round_number++) {
        MPI_Start(&shared);
        for (intptr_t i = 0; sender && i < THREADS; i++) pthread_create(&threads[i], NULL, produce, (void *)i);
        MPI_Request waited = shared;
        MPI_Wait(&waited, MPI_STATUS_IGNORE);
        for (int i = 0; sender && i < THREADS; i++) pthread_join(threads[i], NULL);
        for (int i = 0; !sender && i < TOTAL; i++) CHECK(data[2 * i] == i + round_number && !data[2 * i + 1]);
    }
    MPI_Request_free(&shared);
}

/* A sender that is rounds ahead of its receiver, with partitions grouped differently in each. */
static void running_ahead(void) {
    int values[4];
    MPI_Request request = pair(values, 4, 1, MPI_INT, 4);
    for (int round = 0; round < 200; round++) {
        MPI_Start(&request);
        if (sender) {
            for (int i = 0; i < 4; i++) values[i] = 4 * round + i;
            MPI_Pready_range(round % 4, 3, request);
            for (int i = 0; i < round % 4; i++) MPI_Pready(i, request);
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (int i = 0; i < 4; i++) CHECK_EQ(values[i], 4 * round + i);
    }
    MPI_Request_free(&request);
}

static void nothing_to_send(void) {
    MPI_Request requests[3] = {pair(NULL, 2, 0, MPI_INT, 5), pair(NULL, 0, 9, MPI_INT, 5)};
    MPI_Psend_init(data, 2, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[2]);
    MPI_Startall(3, requests);
    if (sender) MPI_Pready_range(0, 1, requests[0]);
    MPI_Pready_range(0, 1, requests[2]);
    CHECK_EQ(MPI_Waitall(3, requests, MPI_STATUSES_IGNORE), MPI_SUCCESS);
}

static void bad_input(void) {
    MPI_Request request;
    int flag;
    CHECK_ERROR(MPI_Psend_init(data, -1, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Psend_init(data, 4, INT64_MAX / 2, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Precv_init(data, 1, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Precv_init(data, 1, 1, MPI_INT, 0, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_INFO_NULL, &request), MPI_ERR_TAG);

    /* The receiver has room for 6 of the sender's 8. */
    for (int i = 0; i < 8; i++) data[i] = sender ? i : -1;
    request = sender ? pair(data, 2, 4, MPI_INT, 6) : pair(data, 2, 3, MPI_INT, 6);
    CHECK_ERROR(MPI_Pready(0, request), MPI_ERR_REQUEST);
    MPI_Start(&request);
    CHECK_ERROR(MPI_Start(&request), MPI_ERR_REQUEST);
    if (sender) {
        CHECK_ERROR(MPI_Parrived(request, 0, &flag), MPI_ERR_REQUEST);
        CHECK_ERROR(MPI_Pready(2, request), MPI_ERR_ARG);
        CHECK_ERROR(MPI_Pready_range(0, INT32_MAX, request), MPI_ERR_ARG);
        /* A call that fails makes nothing ready. */
        CHECK_ERROR(MPI_Pready_list(3, ((int[]){0, 1, 1}), request), MPI_ERR_ARG);
        CHECK_EQ(MPI_Pready(1, request), MPI_SUCCESS);
        CHECK_ERROR(MPI_Pready(1, request), MPI_ERR_ARG);
        CHECK_EQ(MPI_Pready(0, request), MPI_SUCCESS);
    } else {
        CHECK_ERROR(MPI_Pready(0, request), MPI_ERR_REQUEST);
        CHECK_ERROR(MPI_Parrived(request, -1, &flag), MPI_ERR_ARG);
    }
    CHECK_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), sender ? MPI_SUCCESS : MPI_ERR_TRUNCATE);
    if (!sender) CHECK(data[5] == 5 && data[6] == -1 && data[7] == -1);
    MPI_Request_free(&request);
}

/* Short partitions that become ready in a rush travel together. Rounds that then stop part-way, go backwards or run
 * ahead of their receiver must still deliver each byte. */
static void rushes(void) {
    enum { FEW = 8, ROUNDS = 40 };
    for (int count = 1; count < 6000; count *= 17) {
        MPI_Request request = pair(data, FEW, count, MPI_INT, 9);
        for (int round = 0; round < ROUNDS; round++) {
            int stops = round % 5 == 4, first = round % 2 ? FEW - 1 : 0, step = first ? -1 : 1;
            for (int i = 0; i < FEW * count; i++) data[i] = sender ? round + i : -1;
            MPI_Start(&request);
            for (int i = 0; i < FEW; i++) {
                if (sender) MPI_Pready(first + step * i, request);
                if (!stops || i != 2) continue;
                while (!sender && !arrived(request, first + step * i)) {}
                if (!sender) CHECK(data[(first + step * i) * count] == round + (first + step * i) * count);
                if (!sender) CHECK(!arrived(request, first + step * (i + 1)));
                signal_from(1);
            }
            if (sender) MPI_Pready_list(0, &first, request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            for (int i = 0; i < FEW * count; i++) CHECK_EQ(data[i], round + i);
        }
        MPI_Request_free(&request);
    }
}

int main(void) {
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    return_errors();
    sender = world_rank() == 0;
    matching();
    early_delivery();
    rushes();
    threads_and_holes();
    running_ahead();
    nothing_to_send();
    bad_input();
    return MPI_Finalize();
}
