/* Mistakes with buffers, requests and types. */
#include "twins.h"

static void same_buffer(void) {
    static double row[100];
    MPI_Request send, receive;
    for (int step = 0; step < 3; step++) {
        if (fixed) {
            MPI_Sendrecv_replace(row, 100, MPI_DOUBLE, next, 0, previous, 0, WORLD, IGNORE);
            continue;
        }
        MPI_Isend(row, 100, MPI_DOUBLE, next, 0, WORLD, &send);        /* AT:same_buffer */
        MPI_Irecv(row, 100, MPI_DOUBLE, previous, 0, WORLD, &receive); /* AT:same_buffer */
    }
}

/* The twin's columns interleave without touching. The faulty row crosses the column in one element. */
static void strided(void) {
    double grid[8][8] = {{0}};
    MPI_Datatype column;
    MPI_Request requests[2];
    MPI_Type_vector(8, 1, 8, MPI_DOUBLE, &column);
    MPI_Type_commit(&column);
    MPI_Irecv(&grid[0][1], 1, column, previous, 0, WORLD, &requests[0]); /* AT:strided */
    if (fixed) MPI_Isend(&grid[0][2], 1, column, next, 0, WORLD, &requests[1]);
    else MPI_Isend(&grid[6][2], 8, MPI_DOUBLE, next, 0, WORLD, &requests[1]); /* AT:strided */
    MPI_Type_free(&column);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void reused_by_collective(void) {
    int in = 1, out;
    MPI_Request request;
    MPI_Iallreduce(&in, &out, 1, MPI_INT, MPI_SUM, WORLD, &request); /* AT:reused_by_collective */
    if (fixed) MPI_Wait(&request, IGNORE);
    MPI_Bcast(&out, 1, MPI_INT, 0, WORLD); /* AT:reused_by_collective */
    MPI_Wait(&request, IGNORE);
}

static void changed(void) {
    int out[4] = {0}, in[4];
    MPI_Request request;
    MPI_Isend(out, 3, MPI_INT, next, 0, WORLD, &request); /* AT:changed */
    out[fixed ? 3 : 2] = 1;
    MPI_Recv(in, 4, MPI_INT, previous, 0, WORLD, IGNORE);
    MPI_Wait(&request, IGNORE); /* AT:changed */
}

static void never_completed(void) {
    static int in;
    MPI_Request request;
    MPI_Irecv(&in, 1, MPI_INT, previous, 9, WORLD, &request); /* AT:never_completed */
    MPI_Send(&rank, 1, MPI_INT, next, 9, WORLD);
    if (fixed) MPI_Wait(&request, IGNORE);
}

static void never_received(void) {
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Comm_set_name(copy, "halo\n\033[2J");
    if (rank == 0) MPI_Send(&rank, 1, MPI_INT, 1, 5, copy); /* AT:never_received */
    if (rank == 1 && fixed) MPI_Recv(&next, 1, MPI_INT, 0, 5, copy, IGNORE);
    MPI_Comm_free(&copy);
}

/* The message is sent once its receiver has freed the communicator and many others, and many more follow. */
static void long_forgotten(void) {
    MPI_Comm copy, passing;
    MPI_Request request;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Comm_set_name(copy, "early");
    if (rank == 0) MPI_Send_init(&rank, 1, MPI_INT, 1, 5, copy, &request);
    if (rank == 1) MPI_Recv_init(&next, 1, MPI_INT, 0, 5, copy, &request);
    MPI_Comm_free(&copy);
    for (int i = 0; i < 600; i++) {
        if (i == 200 && rank == 0) {
            MPI_Start(&request); /* AT:long_forgotten */
            MPI_Request_free(&request);
        }
        MPI_Comm_dup(WORLD, &passing);
        MPI_Sendrecv_replace(&(int){0}, 1, MPI_INT, next, 0, previous, 0, passing, IGNORE);
        MPI_Comm_free(&passing);
    }
    if (rank == 1 && fixed) MPI_Start(&request), MPI_Wait(&request, IGNORE);
    if (rank == 1) MPI_Request_free(&request);
}

static void types(void) {
    int out[4] = {0}, in[4];
    MPI_Request request;
    MPI_Isend(out, 4, MPI_INT, next, 0, WORLD, &request);                       /* AT:types */
    MPI_Recv(in, 4, fixed ? MPI_INT : MPI_FLOAT, MPI_ANY_SOURCE, 0, WORLD, IGNORE); /* AT:types */
    MPI_Wait(&request, IGNORE);
}

static MPI_Datatype pair(MPI_Datatype first, MPI_Datatype second) {
    MPI_Datatype type;
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){first, second}, &type);
    MPI_Type_commit(&type);
    return type;
}

/* The twin's message ends in the middle of the receiver's type, which is allowed. */
static void field_order(void) {
    double out[8] = {0}, in[8];
    MPI_Datatype sent, two = pair(MPI_INT, MPI_DOUBLE), expected = fixed ? two : pair(MPI_DOUBLE, MPI_INT);
    MPI_Type_create_struct(2, (int[]){2, 1}, (MPI_Aint[]){0, 32}, (MPI_Datatype[]){two, MPI_INT}, &sent);
    MPI_Type_commit(&sent);
    MPI_Sendrecv(out, 1, sent, next, 0, in, 4, expected, previous, 0, WORLD, IGNORE); /* AT:field_order */
}

int main(int argc, char **argv) {
    return run_case(argc, argv,
                    (struct twins[]){CASE(same_buffer), CASE(strided), CASE(reused_by_collective), CASE(changed),
                                     CASE(never_completed), CASE(never_received), CASE(long_forgotten), CASE(types), CASE(field_order), {0}});
}
