/* ranks: 2. Every send mode in every form, and the combined calls. */
#include "p2p.h"

enum { STANDARD, SYNCHRONOUS, BUFFERED, READY, MODES };
enum { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };
enum { ROUNDS = 3 };

static __typeof__(MPI_Send) *const blocking[] = {MPI_Send, MPI_Ssend, MPI_Bsend, MPI_Rsend};
static __typeof__(MPI_Send_c) *const blocking_c[] = {MPI_Send_c, MPI_Ssend_c, MPI_Bsend_c, MPI_Rsend_c};
static __typeof__(MPI_Isend) *const requesting[FORMS][MODES] = {
    [NONBLOCKING] = {MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Irsend},
    [PERSISTENT] = {MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init, MPI_Rsend_init},
};
static __typeof__(MPI_Isend_c) *const requesting_c[FORMS][MODES] = {
    [NONBLOCKING] = {MPI_Isend_c, MPI_Issend_c, MPI_Ibsend_c, MPI_Irsend_c},
    [PERSISTENT] = {MPI_Send_init_c, MPI_Ssend_init_c, MPI_Bsend_init_c, MPI_Rsend_init_c},
};

static void send_rounds(int mode, int form, int wide, int bytes, int to) {
    unsigned char *data = malloc(bytes + 1);
    MPI_Request request = MPI_REQUEST_NULL;
    for (int round = 0; round < ROUNDS; round++) {
        fill(data, bytes, round);
        MPI_Barrier(WORLD); /* The receive is posted, as a ready send needs. */
        if (form == BLOCKING && wide) blocking_c[mode](data, bytes, MPI_BYTE, to, mode, WORLD);
        else if (form == BLOCKING) blocking[mode](data, bytes, MPI_BYTE, to, mode, WORLD);
        else if (request == MPI_REQUEST_NULL && wide) requesting_c[form][mode](data, bytes, MPI_BYTE, to, mode, WORLD, &request);
        else if (request == MPI_REQUEST_NULL) requesting[form][mode](data, bytes, MPI_BYTE, to, mode, WORLD, &request);
        if (form == PERSISTENT) MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_EQ(request != MPI_REQUEST_NULL, form == PERSISTENT);
    }
    if (form == PERSISTENT) MPI_Request_free(&request);
    CHECK(request == MPI_REQUEST_NULL);
    free(data);
}

static void receive_rounds(int mode, int form, int wide, int bytes) {
    unsigned char *data = malloc(bytes + 1);
    MPI_Request request;
    if (form == PERSISTENT && wide) MPI_Recv_init_c(data, bytes + 1, MPI_BYTE, 0, mode, WORLD, &request);
    else if (form == PERSISTENT) MPI_Recv_init(data, bytes + 1, MPI_BYTE, 0, mode, WORLD, &request);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Status status = junk_status();
        data[bytes] = 0xEE;
        if (form == PERSISTENT) MPI_Start(&request);
        else if (wide) MPI_Irecv_c(data, bytes + 1, MPI_BYTE, 0, mode, WORLD, &request);
        else MPI_Irecv(data, bytes + 1, MPI_BYTE, 0, mode, WORLD, &request);
        MPI_Barrier(WORLD);
        MPI_Wait(&request, &status);
        CHECK_STATUS(status, 0, mode, bytes);
        CHECK_EQ(status.MPI_ERROR, junk_status().MPI_ERROR);
        CHECK(holds(data, bytes, round) && data[bytes] == 0xEE);
    }
    if (form == PERSISTENT) MPI_Request_free(&request);
    free(data);
}

static void every_mode_and_form(int bytes) {
    int room = ROUNDS * (bytes + MPI_BSEND_OVERHEAD), detached_room;
    void *buffer = malloc(room), *detached;
    for (int mode = 0; mode < MODES; mode++) {
        for (int variant = 0; variant < 2 * FORMS; variant++) {
            MPI_Buffer_attach(buffer, room);
            if (rank == 0) send_rounds(mode, variant / 2, variant % 2, bytes, 1);
            else receive_rounds(mode, variant / 2, variant % 2, bytes);
            send_rounds(mode, variant / 2, variant % 2, SMALL, MPI_PROC_NULL);
            MPI_Buffer_detach(&detached, &detached_room);
            CHECK(detached == buffer && detached_room == room);
        }
    }
    free(buffer);
}

static void synchronous_waits_for_the_receive(int bytes) {
    unsigned char *data = filled(bytes, rank);
    MPI_Request request;
    int done;
    if (rank == 0) MPI_Issend(data, bytes, MPI_BYTE, 1, 0, WORLD, &request);
    else MPI_Probe(0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    for (int i = 0; rank == 0 && i < 100; i++) {
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        CHECK(!done);
    }
    MPI_Barrier(WORLD);
    if (rank == 0) MPI_Wait(&request, MPI_STATUS_IGNORE);
    else MPI_Recv_c(data, bytes, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(holds(data, bytes, 0));
    free(data);
}

/* Both ranks send before either receives, and overwrite their data at once. */
static void buffered_needs_no_receive(int bytes) {
    MPI_Count room = 2 * (bytes + MPI_BSEND_OVERHEAD);
    unsigned char *data = malloc(bytes + 1);
    void *buffer = malloc(room);
    MPI_Buffer_attach_c(buffer, room);
    for (int tag = 0; tag < 2; tag++) MPI_Bsend(fill(data, bytes, tag), bytes, MPI_BYTE, 1 - rank, tag, WORLD);
    for (int tag = 1; tag >= 0; tag--) {
        MPI_Recv(fill(data, bytes, 9), bytes, MPI_BYTE, 1 - rank, tag, WORLD, MPI_STATUS_IGNORE);
        CHECK(holds(data, bytes, tag));
    }
    MPI_Buffer_detach_c(&buffer, &room);
    CHECK_EQ(room, 2 * (bytes + MPI_BSEND_OVERHEAD));
    free(buffer);
    free(data);
}

static void exchange(int bytes, int peer) {
    for (int variant = 0; variant < 8; variant++) {
        unsigned char *out = filled(bytes, rank), *in = variant < 4 ? filled(bytes, 9) : out;
        MPI_Status status = junk_status();
        MPI_Request request = MPI_REQUEST_NULL;
#define BOTH out, bytes, MPI_BYTE, peer, rank, in, bytes, MPI_BYTE, peer, MPI_ANY_TAG, WORLD
#define REPLACE out, bytes, MPI_BYTE, peer, rank, peer, MPI_ANY_TAG, WORLD
        switch (variant) {
        case 0: MPI_Sendrecv(BOTH, &status); break;
        case 1: MPI_Sendrecv_c(BOTH, &status); break;
        case 2: MPI_Isendrecv(BOTH, &request); break;
        case 3: MPI_Isendrecv_c(BOTH, &request); break;
        case 4: MPI_Sendrecv_replace(REPLACE, &status); break;
        case 5: MPI_Sendrecv_replace_c(REPLACE, &status); break;
        case 6: MPI_Isendrecv_replace(REPLACE, &request); break;
        case 7: MPI_Isendrecv_replace_c(REPLACE, &request); break;
        }
        if (request != MPI_REQUEST_NULL) MPI_Wait(&request, &status);
        if (peer == MPI_PROC_NULL) CHECK_FROM_NOBODY(status);
        else CHECK_STATUS(status, peer, peer, bytes);
        CHECK(holds(in, bytes, peer != MPI_PROC_NULL ? peer : in == out ? rank : 9));
        if (in != out) free(in);
        free(out);
    }
}

/* The send still happens, and the reply shows when its buffer is free. */
static void freed_while_active(int bytes) {
    unsigned char *data = filled(bytes, rank);
    MPI_Request request;
    if (rank == 0) {
        MPI_Isend(data, bytes, MPI_BYTE, 1, 0, WORLD, &request);
        MPI_Request_free(&request);
        CHECK(request == MPI_REQUEST_NULL);
    } else {
        MPI_Recv(data, bytes, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(holds(data, bytes, 0));
    }
    MPI_Barrier(WORLD);
    free(data);
}

int main(void) {
    start();
    const int sizes[] = {0, SMALL, 5000, LARGE / 4};
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        RUN(every_mode_and_form(sizes[i]));
        RUN(synchronous_waits_for_the_receive(sizes[i]));
        RUN(buffered_needs_no_receive(sizes[i]));
        RUN(exchange(sizes[i], 1 - rank));
        RUN(exchange(sizes[i], rank));
        RUN(exchange(sizes[i], MPI_PROC_NULL));
        RUN(freed_while_active(sizes[i]));
    }
    return MPI_Finalize();
}
