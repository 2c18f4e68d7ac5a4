/* ranks: 2. The large-count forms of packing, local reduction and one-sided calls. */
#include "check.h"

/* Cut to 32 bits, it would be 1. */
static const MPI_Count BEYOND_INT = (1LL << 32) + 1;

static void packing(void) {
    int out[2] = {0x01020304, -2}, in[2] = {0};
    unsigned char packed[8];
    MPI_Count position = 0, bound, extent;
    CHECK(!MPI_Pack_c(out, 2, MPI_INT, packed, sizeof packed, &position, MPI_COMM_SELF));
    position = 0;
    CHECK_ERROR(MPI_Unpack_c(packed, sizeof packed, &position, in, BEYOND_INT, MPI_INT, MPI_COMM_SELF), MPI_ERR_TRUNCATE);
    CHECK(!MPI_Unpack_c(packed, sizeof packed, &position, in, 2, MPI_INT, MPI_COMM_SELF));
    CHECK(position == 8 && in[0] == out[0] && in[1] == out[1]);

    position = 0;
    CHECK(!MPI_Pack_external_c("external32", out, 2, MPI_INT, packed, sizeof packed, &position));
    CHECK(position == 8 && !memcmp(packed, "\1\2\3\4\xff\xff\xff\xfe", 8));
    position = 4;
    CHECK(!MPI_Unpack_external_c("external32", packed, sizeof packed, &position, in, 1, MPI_INT));
    CHECK(position == 8 && in[0] == -2);
    CHECK(!MPI_Reduce_local_c(out, in, 2, MPI_INT, MPI_SUM) && in[0] == out[0] - 2 && in[1] == -4);

    MPI_Datatype far;
    MPI_Type_create_hindexed_c(1, &BEYOND_INT, (MPI_Count[]){-8}, MPI_BYTE, &far);
    CHECK(!MPI_Type_get_true_extent_x(far, &bound, &extent) && bound == -8 && extent == BEYOND_INT);
    MPI_Type_free(&far);
}

static void completes(int code, MPI_Request *request) { CHECK(!code && !MPI_Wait(request, MPI_STATUS_IGNORE)); }

/* Each rank works on the other's two cells. */
static void access_cells(MPI_Win win) {
    int other = 1 - world_rank(), pair[2] = {10, 20}, seen[2];
    MPI_Request request;
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, other, 0, win);
    CHECK_ERROR(MPI_Put_c(pair, BEYOND_INT, MPI_INT, other, 0, BEYOND_INT, MPI_INT, win), MPI_ERR_RMA_RANGE);
    CHECK(!MPI_Put_c(pair, 2, MPI_INT, other, 0, 2, MPI_INT, win));
    MPI_Win_flush(other, win);
    completes(MPI_Rput_c(pair, 1, MPI_INT, other, 1, 1, MPI_INT, win, &request), &request);
    MPI_Win_flush(other, win);
    CHECK(!MPI_Accumulate_c(pair, 2, MPI_INT, other, 0, 2, MPI_INT, MPI_SUM, win));
    completes(MPI_Raccumulate_c(pair, 2, MPI_INT, other, 0, 2, MPI_INT, MPI_SUM, win, &request), &request);
    CHECK(!MPI_Get_accumulate_c(pair, 2, MPI_INT, seen, 2, MPI_INT, other, 0, 2, MPI_INT, MPI_SUM, win));
    MPI_Win_flush(other, win);
    CHECK(seen[0] == 30 && seen[1] == 50);
    completes(MPI_Rget_accumulate_c(pair, 2, MPI_INT, seen, 2, MPI_INT, other, 0, 2, MPI_INT, MPI_SUM, win, &request), &request);
    CHECK(seen[0] == 40 && seen[1] == 70);
    MPI_Win_flush(other, win);
    completes(MPI_Rget_c(seen, 2, MPI_INT, other, 0, 2, MPI_INT, win, &request), &request);
    CHECK(seen[0] == 50 && seen[1] == 90);
    MPI_Win_unlock(other, win);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void windows(void) {
    int cells[2], *mine, *theirs;
    MPI_Aint size, unit;
    MPI_Win win;
    CHECK(!MPI_Win_create_c(cells, sizeof cells, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    access_cells(win);
    MPI_Win_free(&win);
    CHECK(cells[0] == 50 && cells[1] == 90);

    CHECK(!MPI_Win_allocate_shared_c(sizeof cells, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &mine, &win));
    access_cells(win);
    CHECK(!MPI_Win_shared_query_c(win, 1 - world_rank(), &size, &unit, &theirs));
    CHECK(size == sizeof cells && unit == sizeof(int) && theirs != mine && theirs[1] == 90);
    MPI_Win_free(&win);
}

int main(void) {
    MPI_Init(NULL, NULL);
    return_errors();
    packing();
    windows();
    return MPI_Finalize();
}
