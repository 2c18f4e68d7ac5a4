/* Correct uses of each kind of transfer, whose results --check must not change. It needs 4 ranks. */
#include "twins.h"

enum { LONG = 300000 };
static int out[LONG], in[LONG];

static void check_message(MPI_Status *status, int count) {
    int received;
    MPI_Get_count(status, MPI_INT, &received);
    CHECK_EQ(received, count);
    CHECK_EQ(status->MPI_SOURCE, previous);
    for (int i = 0; i < count; i++) CHECK_EQ(in[i], i + previous);
    memset(in, 0, sizeof in);
}

static void transfers(int count) {
    MPI_Request requests[2];
    MPI_Status status, statuses[2];
    MPI_Message message;
    int probed;
    MPI_Isend(out, count, MPI_INT, next, 1, WORLD, &requests[0]);
    MPI_Probe(previous, 1, WORLD, &status);
    MPI_Get_count(&status, MPI_INT, &probed);
    CHECK_EQ(probed, count);
    MPI_Mprobe(MPI_ANY_SOURCE, 1, WORLD, &message, IGNORE);
    MPI_Mrecv(in, LONG, MPI_INT, &message, &status);
    check_message(&status, count);
    MPI_Wait(&requests[0], IGNORE);

    MPI_Recv_init(in, LONG, MPI_INT, previous, 2, WORLD, &requests[0]);
    MPI_Send_init(out, count, MPI_INT, next, 2, WORLD, &requests[1]);
    for (int round = 0; round < 2; round++) {
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, statuses);
        check_message(&statuses[0], count);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);

    static char room[sizeof out + MPI_BSEND_OVERHEAD];
    void *detached;
    MPI_Buffer_attach(room, count * sizeof(int) + MPI_BSEND_OVERHEAD);
    MPI_Bsend(out, count, MPI_INT, next, 3, WORLD);
    MPI_Recv(in, sizeof in, MPI_BYTE, previous, 3, WORLD, &status);
    check_message(&status, count);
    MPI_Buffer_detach(&detached, &probed);

    memcpy(in, out, sizeof in);
    MPI_Isendrecv_replace(in, count, MPI_INT, next, 4, previous, 4, WORLD, &requests[0]);
    MPI_Wait(&requests[0], &status);
    check_message(&status, count);
}

static void edges(void) {
    MPI_Request request;
    MPI_Status status;
    int cancelled;
    MPI_Irecv(in, 1, MPI_INT, previous, 5, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(cancelled);
    MPI_Sendrecv(in, 1, MPI_INT, MPI_PROC_NULL, 0, in, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &status);
    CHECK_EQ(status.MPI_SOURCE, MPI_PROC_NULL);
    MPI_Isend(out, 3, MPI_INT, next, 6, WORLD, &request);
    MPI_Request_free(&request);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Recv(in, 2, MPI_INT, previous, 6, WORLD, &status), MPI_ERR_TRUNCATE);
    CHECK_EQ(in[2], 0);
    check_message(&status, 2);
}

static void collectives(void) {
    int counts[] = {0, 1, 2, 3}, starts[] = {0, 8, 16, 24}, mine[] = {rank, rank, rank, rank};
    MPI_Gatherv(rank == 1 ? MPI_IN_PLACE : out, rank, MPI_INT, in, counts, starts, MPI_INT, 1, WORLD);
    MPI_Scatter(in, 2, MPI_2INT, rank == 2 ? MPI_IN_PLACE : out, 4, MPI_INT, 2, WORLD);
    MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, counts, starts, MPI_INT, WORLD);
    MPI_Alltoallv(out, counts, starts, MPI_INT, in, mine, starts, MPI_INT, WORLD);
    MPI_Reduce_scatter(MPI_IN_PLACE, in, counts, MPI_INT, MPI_SUM, WORLD);
    MPI_Exscan(out, rank == 0 ? NULL : in, 1, MPI_INT, MPI_SUM, WORLD);
    MPI_Reduce(out, rank == 3 ? in : out, 1, MPI_INT, MPI_SUM, 3, WORLD);
}

static void everything(void) {
    for (int i = 0; i < LONG; i++) out[i] = i + rank;
    transfers(0), transfers(3), transfers(LONG);
    edges();
    collectives();
}

int main(int argc, char **argv) {
    return run_case(2, (char *[]){argv[0], "everything", NULL}, (struct twins[]){CASE(everything), {0}});
}
