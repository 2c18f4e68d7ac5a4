/* ranks: 2 or more. Wildcards, order, probes and matched probes. */
#include "p2p.h"

/* A message goes to the earliest posted receive that fits, whichever wildcards that has. */
static void earliest_receive_wins(void) {
    enum { RECEIVES = 64 };
    int values[RECEIVES];
    MPI_Request requests[RECEIVES];
    for (int i = 0; rank == 0 && i < RECEIVES; i++) {
        int wild = i * 7 / 3;
        MPI_Irecv(&values[i], 1, MPI_INT, wild & 1 ? MPI_ANY_SOURCE : 1, wild & 2 ? MPI_ANY_TAG : 5, WORLD, &requests[i]);
    }
    MPI_Barrier(WORLD);
    for (int i = 0; rank == 1 && i < RECEIVES; i++) MPI_Send(&i, 1, MPI_INT, 0, 5, WORLD);
    if (rank == 0) MPI_Waitall(RECEIVES, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; rank == 0 && i < RECEIVES; i++) CHECK_EQ(values[i], i);
}

/* A receive takes the earliest message that fits. Checked against a plain list. */
static void earliest_message_wins(void) {
    enum { MESSAGES = 500, TAGS = 7 };
    static int values[MESSAGES], taken[MESSAGES];
    static MPI_Request requests[MESSAGES];
    for (int i = 0; rank == 1 && i < MESSAGES; i++)
        values[i] = i, MPI_Isend(&values[i], 1, MPI_INT, 0, pattern(i, 1) % TAGS, WORLD, &requests[i]);
    MPI_Barrier(WORLD);
    if (rank == 1) MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
    for (int turn = 0, left = MESSAGES; rank == 0 && left; turn++) {
        int choice = pattern(turn, 2), tag = choice % 4 ? choice % TAGS : MPI_ANY_TAG, first = 0, value;
        while (first < MESSAGES && (taken[first] || (tag != MPI_ANY_TAG && pattern(first, 1) % TAGS != tag))) first++;
        if (first == MESSAGES) continue;
        MPI_Status status;
        MPI_Recv(&value, 1, MPI_INT, choice & 16 ? MPI_ANY_SOURCE : 1, tag, WORLD, &status);
        CHECK_EQ(value, first);
        CHECK_STATUS(status, 1, pattern(first, 1) % TAGS, sizeof value);
        taken[first] = 1;
        left--;
    }
}

static void each_sender_stays_in_order(void) {
    enum { EACH = 300 };
    int *next = calloc(size, sizeof *next), value;
    for (int i = 0; rank > 0 && i < EACH; i++) MPI_Send(&i, 1, MPI_INT, 0, i % 5, WORLD);
    for (int i = 0; rank == 0 && i < EACH * (size - 1); i++) {
        MPI_Status status;
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
        CHECK_EQ(value, next[status.MPI_SOURCE]++);
        CHECK_EQ(status.MPI_TAG, value % 5);
    }
    free(next);
}

static void communicators_are_apart(void) {
    int on_self = 1, on_world = 2, value;
    MPI_Request requests[2];
    MPI_Isend(&on_self, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[0]);
    MPI_Isend(&on_world, 1, MPI_INT, rank, 0, WORLD, &requests[1]);
    MPI_Status status;
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    CHECK(value == on_world && status.MPI_SOURCE == rank);
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_SELF, &status);
    CHECK(value == on_self && status.MPI_SOURCE == 0);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void probes_leave_the_message(int bytes) {
    unsigned char *data = filled(bytes, rank);
    MPI_Status status = junk_status();
    int found;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, &status);
    CHECK(!found);
    MPI_Barrier(WORLD);
    if (rank == 1) MPI_Send(data, bytes, MPI_BYTE, 0, 32767, WORLD);
    if (rank == 0) {
        while (!found) MPI_Iprobe(1, MPI_ANY_TAG, WORLD, &found, &status);
        CHECK_STATUS(status, 1, 32767, bytes);
        MPI_Iprobe(1, 3, WORLD, &found, MPI_STATUS_IGNORE);
        CHECK(!found);
        MPI_Probe(MPI_ANY_SOURCE, 32767, WORLD, &status);
        CHECK_EQ(count_in(&status, MPI_INT), bytes % 4 ? MPI_UNDEFINED : bytes / 4);
        MPI_Recv(data, bytes, MPI_BYTE, 1, 32767, WORLD, MPI_STATUS_IGNORE);
        CHECK(holds(data, bytes, 1));
    }
    free(data);
}

static void matched_probes_take_the_message(int bytes) {
    enum { MESSAGES = 4 };
    unsigned char *data[MESSAGES];
    MPI_Request requests[MESSAGES];
    MPI_Message messages[MESSAGES];
    MPI_Status status;
    int found;
    for (int i = 0; i < MESSAGES; i++) data[i] = filled(bytes, rank == 1 ? i : 9);
    for (int i = 0; rank == 1 && i < MESSAGES; i++) MPI_Issend(data[i], bytes, MPI_BYTE, 0, 4, WORLD, &requests[i]);
    if (rank == 1) MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
    if (rank == 0) {
        for (int i = 0; i < MESSAGES; i++) {
            if (i % 2) MPI_Mprobe(MPI_ANY_SOURCE, 4, WORLD, &messages[i], &status);
            else for (found = 0; !found;) MPI_Improbe(1, MPI_ANY_TAG, WORLD, &found, &messages[i], &status);
            CHECK_STATUS(status, 1, 4, bytes);
        }
        MPI_Message none;
        MPI_Improbe(1, 4, WORLD, &found, &none, &status);
        CHECK(!found);
        MPI_Mrecv(data[3], bytes, MPI_BYTE, &messages[3], &status);
        CHECK_STATUS(status, 1, 4, bytes);
        MPI_Imrecv(data[1], bytes, MPI_BYTE, &messages[1], &requests[0]);
        MPI_Imrecv_c(data[0], bytes, MPI_BYTE, &messages[0], &requests[1]);
        MPI_Mrecv_c(data[2], bytes, MPI_BYTE, &messages[2], MPI_STATUS_IGNORE);
        for (int i = 0; i < 2; i++) {
            MPI_Wait(&requests[i], &status);
            CHECK_STATUS(status, 1, 4, bytes);
        }
        for (int i = 0; i < MESSAGES; i++) CHECK(messages[i] == MPI_MESSAGE_NULL && holds(data[i], bytes, i));
    }
    for (int i = 0; i < MESSAGES; i++) free(data[i]);
}

static void from_nobody(void) {
    MPI_Status statuses[7];
    MPI_Message first, second;
    MPI_Request request;
    int value = 5, found = 0, matched = 0;
    for (int i = 0; i < COUNT_OF(statuses); i++) statuses[i] = junk_status();
    MPI_Recv(&value, 1, MPI_INT, MPI_PROC_NULL, 3, WORLD, &statuses[0]);
    MPI_Probe(MPI_PROC_NULL, 3, WORLD, &statuses[1]);
    MPI_Iprobe(MPI_PROC_NULL, 3, WORLD, &found, &statuses[2]);
    MPI_Mprobe(MPI_PROC_NULL, 3, WORLD, &first, &statuses[3]);
    MPI_Improbe(MPI_PROC_NULL, 3, WORLD, &matched, &second, &statuses[4]);
    CHECK(found && matched && first == MPI_MESSAGE_NO_PROC && second == MPI_MESSAGE_NO_PROC);
    MPI_Mrecv(&value, 1, MPI_INT, &first, &statuses[5]);
    MPI_Imrecv(&value, 1, MPI_INT, &second, &request);
    MPI_Wait(&request, &statuses[6]);
    CHECK(value == 5 && first == MPI_MESSAGE_NULL && second == MPI_MESSAGE_NULL);
    for (int i = 0; i < COUNT_OF(statuses); i++) CHECK_FROM_NOBODY(statuses[i]);
}

int main(void) {
    start();
    RUN(earliest_receive_wins());
    RUN(earliest_message_wins());
    RUN(each_sender_stays_in_order());
    RUN(communicators_are_apart());
    const int sizes[] = {0, 7, SMALL, LARGE};
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        RUN(probes_leave_the_message(sizes[i]));
        RUN(matched_probes_take_the_message(sizes[i]));
    }
    RUN(from_nobody());
    return MPI_Finalize();
}
