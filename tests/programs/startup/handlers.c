/* ranks: 1. Each error reaches the handler of the right object, once. */
#include "check.h"

static int calls, last_code;
static MPI_Comm last_comm;

static void record(MPI_Comm *comm, int *code, ...) {
    int size;
    CHECK_EQ(MPI_Comm_size(*comm, &size), MPI_SUCCESS); /* A handler may call MPI. */
    calls++;
    last_comm = *comm;
    last_code = *code;
}

#define CHECK_RAISED(call, comm, class)           \
    do {                                          \
        calls = 0;                                \
        int code = call;                          \
        CHECK_ERROR(code, class);                 \
        CHECK_EQ(calls, 1);                       \
        CHECK(last_comm == (comm));               \
        CHECK_ERROR(last_code, class);            \
    } while (0)

static MPI_Request *doomed_receive(MPI_Comm comm) {
    static MPI_Request request;
    static int in, out[2];
    MPI_Irecv(&in, 1, MPI_INT, 0, 0, comm, &request);
    MPI_Send(out, 2, MPI_INT, 0, 0, comm);
    return &request;
}

int main(int argc, char **argv) {
    MPI_Comm world = MPI_COMM_WORLD, self = MPI_COMM_SELF;
    MPI_Comm no_object = argc > 1 && !strcmp(argv[1], "mpi3") ? world : self;
    MPI_Errhandler handler, found;
    char text[MPI_MAX_ERROR_STRING];
    int value;
    MPI_Init(NULL, NULL);
    MPI_Comm_get_errhandler(world, &found);
    CHECK(found == MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&found);

    MPI_Comm_create_errhandler(record, &handler);
    MPI_Comm_set_errhandler(world, handler);
    MPI_Comm_set_errhandler(self, handler);
    MPI_Comm_get_errhandler(world, &found);
    CHECK(found == handler);
    MPI_Errhandler_free(&found);
    MPI_Errhandler_free(&handler);
    CHECK(found == MPI_ERRHANDLER_NULL && handler == MPI_ERRHANDLER_NULL);

    CHECK_RAISED(MPI_Send(&value, 1, MPI_INT, 5, 0, world), world, MPI_ERR_RANK);
    MPI_Error_string(last_code, text, &value);
    CHECK(strstr(text, "rank"));
    CHECK_RAISED(MPI_Comm_rank(world, NULL), world, MPI_ERR_ARG);
    CHECK_RAISED(MPI_Send(&value, 1, MPI_INT, 0, -5, self), self, MPI_ERR_TAG);
    CHECK_RAISED(MPI_Comm_rank(MPI_COMM_NULL, &value), no_object, MPI_ERR_COMM);
    CHECK_RAISED(MPI_Errhandler_free(&handler), no_object, MPI_ERR_ERRHANDLER);
    CHECK_RAISED(MPI_Comm_create_errhandler(NULL, &handler), no_object, MPI_ERR_ARG);
    CHECK_RAISED(MPI_Error_class(-5, &value), no_object, MPI_ERR_ARG);
    CHECK_RAISED(MPI_Init(NULL, NULL), no_object, MPI_ERR_OTHER);
    CHECK_RAISED(MPI_Wait(doomed_receive(world), MPI_STATUS_IGNORE), world, MPI_ERR_TRUNCATE);
    CHECK_RAISED(MPI_Wait(doomed_receive(self), MPI_STATUS_IGNORE), self, MPI_ERR_TRUNCATE);

    /* The call returns MPI_ERR_IN_STATUS, but the handler is given the request's own error. */
    MPI_Status status;
    calls = 0;
    CHECK_ERROR(MPI_Waitall(1, doomed_receive(world), &status), MPI_ERR_IN_STATUS);
    CHECK(calls == 1 && last_comm == world);
    CHECK_ERROR(last_code, MPI_ERR_TRUNCATE);

    CHECK_EQ(MPI_Comm_call_errhandler(world, MPI_ERR_IO), MPI_SUCCESS);
    CHECK(calls == 2 && last_code == MPI_ERR_IO);
    return MPI_Finalize();
}
