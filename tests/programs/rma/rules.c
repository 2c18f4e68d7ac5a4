/* Bad arguments and epochs, shared memory, and what a window holds. For two ranks. */
#include "check.h"

#define WORLD MPI_COMM_WORLD
static int handled, deleted;

static void count_error(MPI_Win *win, int *code, ...) { handled += *win != MPI_WIN_NULL && *code != MPI_SUCCESS; }

static int count_deletion(MPI_Win win, int key, void *value, void *state) {
    deleted += win != MPI_WIN_NULL && key != MPI_KEYVAL_INVALID && value == state;
    return MPI_SUCCESS;
}

static void misuse(MPI_Win win) {
    int peer = 1 - world_rank(), data[5] = {0};
    double real = 0;
    MPI_Request request;
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Put(data, 1, MPI_INT, peer, 0, 1, MPI_INT, win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Win_unlock(peer, win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Win_flush(peer, win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Win_complete(win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Win_wait(win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Win_lock(0, peer, 0, win), MPI_ERR_LOCKTYPE);
    CHECK_ERROR(MPI_Win_lock(MPI_LOCK_SHARED, 2, 0, win), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Win_lock_all(64, win), MPI_ERR_ASSERT);
    CHECK_ERROR(MPI_Win_attach(win, data, 4), MPI_ERR_RMA_FLAVOR);

    MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, win);
    CHECK_ERROR(MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Win_fence(0, win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Win_free(&win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Rget(data, 1, MPI_INT, 1 - peer, 0, 1, MPI_INT, win, &request), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Put(data, 5, MPI_INT, peer, 0, 5, MPI_INT, win), MPI_ERR_RMA_RANGE);
    CHECK_ERROR(MPI_Get(data, 1, MPI_INT, peer, 4, 1, MPI_INT, win), MPI_ERR_RMA_RANGE);
    CHECK_ERROR(MPI_Get(data, 1, MPI_INT, peer, INTPTR_MAX, 1, MPI_INT, win), MPI_ERR_RMA_RANGE);
    CHECK_ERROR(MPI_Get(data, 1, MPI_INT, peer, -1, 1, MPI_INT, win), MPI_ERR_DISP);
    CHECK_ERROR(MPI_Put(data, 2, MPI_INT, peer, 0, 1, MPI_INT, win), MPI_ERR_TRUNCATE);
    CHECK_ERROR(MPI_Accumulate(data, 1, MPI_INT, peer, 0, 1, MPI_FLOAT, MPI_SUM, win), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Accumulate(&real, 1, MPI_DOUBLE, peer, 0, 1, MPI_DOUBLE, MPI_BOR, win), MPI_ERR_OP);
    CHECK_ERROR(MPI_Compare_and_swap(&real, &real, &real, MPI_DOUBLE, peer, 0, win), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Accumulate(data, 1, MPI_INT, peer, 0, 1, MPI_INT, MPI_NO_OP, win), MPI_ERR_OP);
    CHECK_ERROR(MPI_Put(NULL, 1, MPI_INT, peer, 0, 1, MPI_INT, win), MPI_ERR_BUFFER);
    CHECK_EQ(MPI_Win_unlock(peer, win), MPI_SUCCESS);

    /* No epoch outlives its end, and only a passive one can be flushed. */
    CHECK_ERROR(MPI_Get(data, 1, MPI_INT, peer, 0, 1, MPI_INT, win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Win_flush(peer, win), MPI_ERR_RMA_SYNC);
    MPI_Win_fence(0, win);
    CHECK_EQ(MPI_Get(data, 1, MPI_INT, peer, 0, 1, MPI_INT, win), MPI_SUCCESS);
    CHECK_ERROR(MPI_Win_flush(peer, win), MPI_ERR_RMA_SYNC);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    CHECK_ERROR(MPI_Get(data, 1, MPI_INT, peer, 0, 1, MPI_INT, win), MPI_ERR_RMA_SYNC);
    MPI_Win_free(&win);
}

static void unattached_memory(void) {
    static int data[10000];
    MPI_Request request;
    MPI_Win win;
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_attach(win, data, 8);
    CHECK_ERROR(MPI_Win_attach(win, data + 1, 8), MPI_ERR_RMA_ATTACH);
    CHECK_ERROR(MPI_Win_detach(win, data + 1), MPI_ERR_BASE);
    CHECK_ERROR(MPI_Win_attach(win, NULL, 8), MPI_ERR_BASE);
    for (int i = 0; i < 2; i++) CHECK_EQ(MPI_Win_attach(win, data + 1, 0), MPI_SUCCESS);
    for (int i = 0; i < 2; i++) CHECK_EQ(MPI_Win_detach(win, data + 1), MPI_SUCCESS);
    MPI_Win_lock_all(0, win);
    for (int count = 1; count <= 10000; count *= 100) {
        MPI_Put(data, count, MPI_INT, 1 - world_rank(), 8, count, MPI_INT, win);
        CHECK_ERROR(MPI_Win_flush_all(win), MPI_ERR_RMA_RANGE);
        MPI_Get(data, count, MPI_INT, 1 - world_rank(), 8, count, MPI_INT, win);
        CHECK_ERROR(MPI_Win_flush_all(win), MPI_ERR_RMA_RANGE);
        MPI_Accumulate(data, count, MPI_INT, 1 - world_rank(), 8, count, MPI_INT, MPI_SUM, win);
        CHECK_ERROR(MPI_Win_flush_all(win), MPI_ERR_RMA_RANGE);
        MPI_Rget_accumulate(NULL, 0, MPI_INT, data, count, MPI_INT, 1 - world_rank(), 8, count, MPI_INT, MPI_NO_OP, win, &request);
        CHECK_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_RMA_RANGE);
    }
    CHECK_EQ(MPI_Win_unlock_all(win), MPI_SUCCESS);
    MPI_Win_free(&win);
}

static void shared_memory(void) {
    const MPI_Aint half = 128 << 20;
    char *mine, *first;
    int unit, rank = world_rank();
    MPI_Aint size;
    MPI_Win win;
    CHECK_ERROR(MPI_Win_allocate_shared((MPI_Aint)1 << 50, 1, MPI_INFO_NULL, WORLD, &mine, &win), MPI_ERR_NO_MEM);
    CHECK_ERROR(MPI_Win_allocate(rank ? (MPI_Aint)1 << 60 : 8, 1, MPI_INFO_NULL, WORLD, &mine, &win), MPI_ERR_NO_MEM);
    MPI_Win_allocate_shared(half + 1, 1, MPI_INFO_NULL, WORLD, &mine, &win);
    MPI_Win_shared_query(win, MPI_PROC_NULL, &size, &unit, &first);
    CHECK(size == half + 1 && unit == 1 && mine == first + rank * size);
    memset(mine, 1 + rank, size);
    MPI_Win_fence(0, win);
    CHECK(first[half] == 1 && first[half + 1] == 2);
    MPI_Win_free(&win);
}

static void belongings(MPI_Win win) {
    char text[MPI_MAX_OBJECT_NAME];
    int key, found, len = sizeof text;
    void *value;
    MPI_Info info;
    MPI_Errhandler handler, same;
    MPI_Info_create(&info);
    MPI_Info_set(info, "no_locks", "true");
    MPI_Win_set_info(win, info);
    MPI_Info_free(&info);
    MPI_Win_get_info(win, &info);
    MPI_Info_get_string(info, "no_locks", &len, text, &found);
    CHECK(found && !strcmp(text, "true"));
    MPI_Info_free(&info);

    MPI_Win_set_name(win, "view");
    MPI_Win_get_name(win, text, &len);
    CHECK(len == 4 && !strcmp(text, "view"));

    MPI_Win_create_errhandler(count_error, &handler);
    MPI_Win_set_errhandler(win, handler);
    MPI_Win_get_errhandler(win, &same);
    CHECK(same == handler);
    MPI_Win_call_errhandler(win, MPI_ERR_OTHER);
    MPI_Win_complete(win);
    CHECK_EQ(handled, 2);

    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, count_deletion, &key, &key);
    MPI_Win_set_attr(win, key, &key);
    MPI_Win_get_attr(win, key, &value, &found);
    CHECK(found && value == &key);
    MPI_Win_delete_attr(win, key);
    MPI_Win_set_attr(win, key, &key);
    MPI_Win_free_keyval(&key);
    MPI_Win_free(&win);
    CHECK_EQ(deleted, 2);
}

int main(int argc, char **argv) {
    int memory[4], *allocated;
    MPI_Win win;
    MPI_Init(&argc, &argv);
    return_errors();
    CHECK_ERROR(MPI_Win_create(memory, -1, 1, MPI_INFO_NULL, WORLD, &win), MPI_ERR_SIZE);
    CHECK_ERROR(MPI_Win_create(memory, 1, 0, MPI_INFO_NULL, WORLD, &win), MPI_ERR_DISP);
    CHECK_ERROR(MPI_Win_fence(0, MPI_WIN_NULL), MPI_ERR_WIN);
    MPI_Win_create(memory, sizeof memory, sizeof(int), MPI_INFO_NULL, WORLD, &win);
    misuse(win);
    MPI_Win_allocate(sizeof memory, sizeof(int), MPI_INFO_NULL, WORLD, &allocated, &win);
    misuse(win);
    unattached_memory();
    shared_memory();
    MPI_Win_create(NULL, 0, 1, MPI_INFO_NULL, WORLD, &win);
    belongings(win);
    return MPI_Finalize();
}
