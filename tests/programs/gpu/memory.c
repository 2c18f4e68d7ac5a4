/* Each kind of CUDA memory in each kind of call, with a driver that is loaded late.
 * Usage: memory FOLDER direct|staged, on two ranks. The word says how long messages are expected to go. */
#include <pthread.h>

#include "gpu.h"

enum { LONG = 300001 };

static int rank, other, is_direct;

/* A library comes and goes, and then another stays, before the driver does. */
static void load_driver_late(void) {
    void *library = NULL;
    for (int round = 0; round < 4; round++) {
        int sum = 1;
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD);
        CHECK_EQ(sum, 2);
        if (round == 1) dlclose(library);
        else if (round < 3) CHECK((library = dlopen("libBrokenLocale.so.1", RTLD_NOW)));
        CHECK(round != 1 || !dlopen("libBrokenLocale.so.1", RTLD_NOW | RTLD_NOLOAD));
    }
    use_device(0);
}

/* Rank 0 sends every `from_step`th int, and rank 1 finds its length and takes it into every `to_step`th. */
static void message(enum kind from, enum kind to, int count, int from_step, int to_step) {
    int step = rank ? to_step : from_step, found;
    struct array array = new_array(rank ? to : from, (size_t)count * step + 1, rank);
    MPI_Datatype type = every(step, count);
    MPI_Status status;
    struct device_counts before = counts();
    if (rank == 0) {
        MPI_Send(array.at, 1, type, 1, count, WORLD);
    } else {
        MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
        MPI_Get_count(&status, MPI_INT, &found);
        CHECK(found == count && status.MPI_TAG == count);
        MPI_Recv(array.at, 1, type, 0, count, WORLD, MPI_STATUS_IGNORE);
    }
    if (counts().copies && count == LONG && array.kind != HOST) {
        CHECK(counts().copies - before.copies <= 8);
        CHECK_EQ(counts().staged_bytes == before.staged_bytes, is_direct && from == DEVICE && to != HOST);
    }
    CHECK_ALL(array, rank && i % step == 0 && i / step < (size_t)count ? value(i / step * from_step, 0) : value(i, rank));
    MPI_Type_free(&type), free_array(array);
}

/* More at once than the staging memory holds, to the other rank and to this one, of which the last is too long. */
static void many_at_once(enum kind kind, int peer) {
    enum { MANY = 24, EACH = 70000 };
    struct array from = new_array(kind, MANY * EACH, rank), to = new_array(kind, MANY * EACH, 9);
    MPI_Request requests[2 * MANY];
    for (int i = 0; i < MANY; i++) MPI_Irecv(to.at + i * EACH, EACH - (i == MANY - 1), MPI_INT, peer, 0, WORLD, &requests[MANY + i]);
    for (int i = 0; i < MANY; i++) MPI_Isend(from.at + i * EACH, EACH, MPI_INT, peer, 0, WORLD, &requests[i]);
    CHECK_ERROR(MPI_Waitall(2 * MANY - 1, requests, MPI_STATUSES_IGNORE), MPI_SUCCESS);
    CHECK_ERROR(MPI_Wait(&requests[2 * MANY - 1], MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    CHECK_ALL(to, value(i, i == to.count - 1 ? 9 : peer));
    free_array(from), free_array(to);
}

/* One datatype names the host's memory at both ends, and memory of two devices between. */
static void scattered_over_memories(void) {
    static int low = 5;
    int high = 7, devices, lengths[] = {1, 3000, 3000, 1};
    CU(cuDeviceGetCount, &devices);
    use_device(devices - 1);
    struct array far = new_array(DEVICE, 3000, rank);
    CUcontext context = use_device(0), after;
    struct array near = new_array(DEVICE, 3000, rank + 2);
    MPI_Aint places[] = {(MPI_Aint)&low, (MPI_Aint)far.at, (MPI_Aint)near.at, (MPI_Aint)&high};
    MPI_Datatype type;
    low += rank, high += rank;
    MPI_Type_create_hindexed(4, lengths, places, MPI_INT, &type), MPI_Type_commit(&type);
    MPI_Sendrecv_replace(MPI_BOTTOM, 1, type, other, 0, other, 0, WORLD, MPI_STATUS_IGNORE);
    CU(cuCtxGetCurrent, &after);
    CHECK(after == context && low == 5 + other && high == 7 + other);
    CHECK_ALL(far, value(i, other));
    CHECK_ALL(near, value(i, other + 2));
    MPI_Type_free(&type), free_array(far), free_array(near);
}

static void subtract(void *in, void *inout, int *count, MPI_Datatype *type) {
    for (int i = 0; i < *count; i++) ((int *)inout)[i] = ((int *)in)[i] - ((int *)inout)[i];
}

static void collectives(enum kind kind) {
    struct array from = new_array(kind, 2 * LONG, rank), to = new_array(rank ? kind : DEVICE, 2 * LONG, 9);
    MPI_Op op;
    MPI_Op_create(subtract, 0, &op);
    MPI_Allreduce(from.at, to.at, 2 * LONG, MPI_INT, MPI_SUM, WORLD);
    CHECK_ALL(to, value(i, 0) + value(i, 1));
    MPI_Reduce_local(from.at, to.at, 2 * LONG, MPI_INT, op);
    CHECK_ALL(to, -value(i, other));
    MPI_Allreduce(from.at, to.at, 2 * LONG, MPI_INT, op, WORLD);
    CHECK_ALL(to, value(i, 0) - value(i, 1));
    struct array copy = new_array(kind, LONG, rank);
    struct device_counts before = counts();
    MPI_Alltoall(from.at, LONG, MPI_INT, to.at, LONG, MPI_INT, WORLD);
    MPI_Allgather(to.at + rank * LONG, LONG, MPI_INT, from.at, LONG, MPI_INT, WORLD);
    MPI_Bcast(copy.at, LONG, MPI_INT, 1, WORLD);
    /* A broadcast's first piece goes through shared memory. */
    CHECK(!is_direct || kind != DEVICE || counts().staged_bytes - before.staged_bytes <= 128 << 10);
    CHECK_ALL(from, value(i, i / LONG));
    CHECK_ALL(copy, value(i, 1));
    CHECK_ALL(to, value(rank * LONG + i % LONG, i / LONG));
    MPI_Op_free(&op), free_array(copy), free_array(from), free_array(to);
}

static void window(enum kind kind, int is_dynamic) {
    struct array memory = new_array(kind, 2 * LONG, 9), from = new_array(DEVICE, LONG, rank), to = new_array(DEVICE, LONG, 8);
    MPI_Aint starts[2], mine = is_dynamic ? (MPI_Aint)memory.at : 0;
    MPI_Datatype type = every(2, LONG);
    MPI_Win win;
    if (is_dynamic) MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win), MPI_Win_attach(win, memory.at, 8 * LONG);
    else MPI_Win_create(memory.at, 8 * LONG, 1, MPI_INFO_NULL, WORLD, &win);
    MPI_Allgather(&mine, 1, MPI_AINT, starts, 1, MPI_AINT, WORLD);
    MPI_Win_lock_all(0, win);
    MPI_Put(from.at, LONG, MPI_INT, rank, mine + 4, 1, type, win);
    MPI_Get_accumulate(from.at, LONG, MPI_INT, to.at, LONG, MPI_INT, other, starts[other], 1, type, MPI_SUM, win);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    CHECK_ALL(to, value(2 * i, 9));
    CHECK_ALL(memory, i % 2 ? value(i / 2, rank) : value(i, 9) + value(i / 2, other));
    MPI_Type_free(&type), free_array(memory), free_array(from), free_array(to);
}

static void file(enum kind kind, const char *folder, const char *representation) {
    struct array from = new_array(kind, 2 * LONG, rank), to = new_array(kind, LONG, 9);
    MPI_Datatype type = every(2, LONG);
    MPI_Request request;
    MPI_File file;
    char name[4096];
    snprintf(name, sizeof name, "%s/device-memory", folder);
    CHECK(!MPI_File_open(WORLD, name, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file));
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, representation, MPI_INFO_NULL);
    MPI_File_iwrite_at(file, rank * LONG, from.at, 1, type, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_sync(file), MPI_Barrier(WORLD), MPI_File_sync(file);
    MPI_File_read_at_all(file, other * LONG, to.at, LONG, MPI_INT, MPI_STATUS_IGNORE);
    CHECK_ALL(to, value(2 * i, other));
    MPI_File_close(&file), MPI_Type_free(&type), free_array(from), free_array(to);
}

static void *exchange(void *array) {
    MPI_Sendrecv_replace(((struct array *)array)->at, LONG, MPI_INT, other, 0, other, 0, WORLD, MPI_STATUS_IGNORE);
    CUcontext context;
    CU(cuCtxGetCurrent, &context);
    return context;
}

static void from_a_thread_without_a_context(void) {
    struct array array = new_array(DEVICE, LONG, rank);
    pthread_t thread;
    void *context;
    pthread_create(&thread, NULL, exchange, &array), pthread_join(thread, &context);
    CHECK(!context);
    CHECK_ALL(array, value(i, other));
    free_array(array);
}

int main(int argc, char **argv) {
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
    rank = world_rank(), other = 1 - rank, is_direct = !strcmp(argv[2], "direct");
    load_driver_late();
    CHECK_EQ(MPIX_Query_cuda_support(), 1);
    for (enum kind from = 0; from < KINDS; from++) {
        for (enum kind to = 0; to < KINDS; to++) {
            message(from, to, 1, 1, 1), message(from, to, 2049, 3, 1);
            for (int steps = 0; steps < 4; steps++) message(from, to, LONG, 1 + steps / 2, 1 + steps % 2 * 2);
        }
        collectives(from), window(from, 0), window(from, 1);
        file(from, argv[1], "native"), file(from, argv[1], "external32");
    }
    scattered_over_memories(), from_a_thread_without_a_context();
    MPI_Barrier(WORLD);
    CU(cuDevicePrimaryCtxReset_v2, 0);
    use_device(0);
    return_errors();
    for (enum kind kind = DEVICE; kind < KINDS; kind++) many_at_once(kind, other), many_at_once(kind, rank);
    return MPI_Finalize();
}
