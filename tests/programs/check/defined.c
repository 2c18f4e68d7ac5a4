/* A correct program that looks at all that it receives, into memory that was never written. For valgrind. */
#include "check.h"

static int rank, other;

static int *filled(int count, int from) {
    int *data = malloc(count * sizeof *data);
    for (int i = 0; i < count; i++) data[i] = i + from;
    return data;
}

static void expect(int *data, int count, int stride, int from) {
    for (int i = 0; i < count; i++) CHECK_EQ(data[i * stride], i + from);
    free(data);
}

static void exchange(int count) {
    int *mine = filled(count, rank), *got = malloc(count * sizeof *got);
    if (rank == 0) MPI_Send(mine, count, MPI_INT, 1, 0, MPI_COMM_WORLD), free(got);
    else MPI_Recv(got, count, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), expect(got, count, 1, 0);

    MPI_Datatype sparse;
    MPI_Type_vector(count, 1, 2, MPI_INT, &sparse);
    MPI_Type_commit(&sparse);
    got = malloc(2 * count * sizeof *got);
    MPI_Sendrecv(mine, count, MPI_INT, other, 0, got, 1, sparse, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    expect(got, count, 2, other);
    MPI_Type_free(&sparse);

    got = rank ? malloc(count * sizeof *got) : filled(count, 0);
    MPI_Bcast(got, count, MPI_INT, 0, MPI_COMM_WORLD);
    expect(got, count, 1, 0);
    got = malloc(count * sizeof *got);
    MPI_Allreduce(mine, got, count, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    expect(got, count, 1, 1);
    got = malloc(count * sizeof *got);
    MPI_Request request;
    MPI_Ireduce(mine, got, count, MPI_INT, MPI_MIN, 0, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect(got, rank ? 0 : count, 1, 0);

    MPI_Win window;
    int *exposed = malloc(count * sizeof *exposed);
    MPI_Win_create(exposed, count * sizeof *exposed, sizeof *exposed, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(mine, count, MPI_INT, other, 0, count, MPI_INT, window);
    MPI_Win_fence(0, window);
    got = malloc(count * sizeof *got);
    MPI_Get(got, count, MPI_INT, other, 0, count, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    expect(exposed, count, 1, other);
    expect(got, count, 1, rank);
    free(mine);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    rank = world_rank(), other = 1 - rank;
    for (int count = 1; count <= 1 << 15; count *= 32) exchange(count);
    /* Ciphers are slow under valgrind, so only the run over shared memory goes further. */
    if (argc > 1) exchange(1 << 18);
    /* With an argument, it reads past what it was sent, which valgrind must still see. */
    if (argc > 1) {
        enum { COUNT = 1 << 18 };
        int *data = rank ? malloc((COUNT + 1) * sizeof *data) : filled(COUNT, 0);
        if (rank == 0) MPI_Send(data, COUNT, MPI_INT, 1, 0, MPI_COMM_WORLD);
        else MPI_Recv(data, COUNT + 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank && data[COUNT] == 7) puts("seven");
        free(data);
    }
    return MPI_Finalize();
}
