/* Every call that reads or writes, in both count forms, checked against the file's own bytes. */
#include "io.h"

enum { N = 100, SKIP = 3, MOST_RANKS = 8, LONG = 300000 };
static int data[N], whole[(N + SKIP) * MOST_RANKS];
static MPI_File file;
static MPI_Status status;
static MPI_Request request;
static int serial;

enum layout { INTERLEAVED, IN_RANK_ORDER, IN_ANY_ORDER };

static int value(int of_rank, int index) { return serial * 10000 + of_rank * N + index; }

static void rewind_for(enum layout layout) {
    if (layout == INTERLEAVED) interleave(file);
    else MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    memset(&status, 0xff, sizeof status);
}

static void before_write(enum layout layout) {
    serial++;
    MPI_File_set_size(file, 0);
    rewind_for(layout);
    for (int i = 0; i < N; i++) data[i] = value(rank, i);
}

static void check_pointers(enum layout layout, int explicit) {
    MPI_Offset own, shared;
    CHECK_EQ(count_of(&status, MPI_INT), N);
    MPI_Barrier(WORLD);
    MPI_File_get_position(file, &own);
    MPI_File_get_position_shared(file, &shared);
    CHECK_EQ(own, layout == INTERLEAVED && !explicit ? N : 0);
    CHECK_EQ(shared, layout == INTERLEAVED ? 0 : N * size);
}

/* Checks that `block` is the data of a rank that is not in `seen`, and returns the longer set. */
static int another_block(const int *block, int seen) {
    int writer = (block[0] - value(0, 0)) / N;
    CHECK(writer >= 0 && writer < size && !(seen >> writer & 1));
    for (int i = 0; i < N; i++) CHECK_EQ(block[i], value(writer, i));
    return seen | 1 << writer;
}

static void after_write(enum layout layout, int skip) {
    check_pointers(layout, skip);
    CHECK_EQ(contents("calls", whole, sizeof whole), (N + skip) * size * sizeof(int));
    for (int r = 0, seen = 0; r < size; r++) {
        if (layout == IN_ANY_ORDER) seen = another_block(whole + r * N, seen);
        for (int i = 0; i < N && layout != IN_ANY_ORDER; i++)
            CHECK_EQ(whole[layout == INTERLEAVED ? (skip + i) * size + r : r * N + i], value(r, i));
    }
    rewind_for(layout);
    memset(data, 0, sizeof data);
}

static void after_read(enum layout layout, int skip) {
    check_pointers(layout, skip);
    int mine = another_block(data, 0), all;
    MPI_Allreduce(&mine, &all, 1, MPI_INT, MPI_BOR, WORLD);
    CHECK_EQ(all, (1 << size) - 1);
    CHECK(layout == IN_ANY_ORDER || mine == 1 << rank);
}

#define PAIR(layout, skip, write, read) \
    before_write(layout), write, after_write(layout, skip), read, after_read(layout, skip)
#define OWN(call) call(file, data, N, MPI_INT, &status)
#define AT(call) call(file, SKIP, data, N, MPI_INT, &status)
#define I_OWN(call) call(file, data, N, MPI_INT, &request), MPI_Wait(&request, &status)
#define I_AT(call) call(file, SKIP, data, N, MPI_INT, &request), MPI_Wait(&request, &status)
#define SPLIT_OWN(begin, end) begin(file, data, N, MPI_INT), end(file, data, &status)
#define SPLIT_AT(begin, end) begin(file, SKIP, data, N, MPI_INT), end(file, data, &status)

#define EVERY_CALL(c)                                                                                 \
    PAIR(INTERLEAVED, 0, OWN(MPI_File_write##c), OWN(MPI_File_read##c));                              \
    PAIR(INTERLEAVED, 0, OWN(MPI_File_write_all##c), OWN(MPI_File_read_all##c));                      \
    PAIR(INTERLEAVED, SKIP, AT(MPI_File_write_at##c), AT(MPI_File_read_at##c));                       \
    PAIR(INTERLEAVED, SKIP, AT(MPI_File_write_at_all##c), AT(MPI_File_read_at_all##c));               \
    PAIR(IN_ANY_ORDER, 0, OWN(MPI_File_write_shared##c), OWN(MPI_File_read_shared##c));               \
    PAIR(IN_RANK_ORDER, 0, OWN(MPI_File_write_ordered##c), OWN(MPI_File_read_ordered##c));            \
    PAIR(INTERLEAVED, 0, I_OWN(MPI_File_iwrite##c), I_OWN(MPI_File_iread##c));                        \
    PAIR(INTERLEAVED, 0, I_OWN(MPI_File_iwrite_all##c), I_OWN(MPI_File_iread_all##c));                \
    PAIR(INTERLEAVED, SKIP, I_AT(MPI_File_iwrite_at##c), I_AT(MPI_File_iread_at##c));                 \
    PAIR(INTERLEAVED, SKIP, I_AT(MPI_File_iwrite_at_all##c), I_AT(MPI_File_iread_at_all##c));         \
    PAIR(IN_ANY_ORDER, 0, I_OWN(MPI_File_iwrite_shared##c), I_OWN(MPI_File_iread_shared##c));         \
    PAIR(INTERLEAVED, 0, SPLIT_OWN(MPI_File_write_all_begin##c, MPI_File_write_all_end),              \
         SPLIT_OWN(MPI_File_read_all_begin##c, MPI_File_read_all_end));                               \
    PAIR(INTERLEAVED, SKIP, SPLIT_AT(MPI_File_write_at_all_begin##c, MPI_File_write_at_all_end),      \
         SPLIT_AT(MPI_File_read_at_all_begin##c, MPI_File_read_at_all_end));                          \
    PAIR(IN_RANK_ORDER, 0, SPLIT_OWN(MPI_File_write_ordered_begin##c, MPI_File_write_ordered_end),    \
         SPLIT_OWN(MPI_File_read_ordered_begin##c, MPI_File_read_ordered_end))

/* Nonblocking collectives pile up, and starting them waits for nobody. */
static void many_at_once(void) {
    MPI_Request requests[N];
    before_write(INTERLEAVED);
    if (rank > 0) MPI_Recv(NULL, 0, MPI_INT, rank - 1, 0, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < N; i++) MPI_File_iwrite_all(file, &data[i], 1, MPI_INT, &requests[i]);
    if (rank + 1 < size) MPI_Ssend(NULL, 0, MPI_INT, rank + 1, 0, WORLD);
    for (int i = N - 1; i >= 0; i--) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    MPI_Status_set_elements(&status, MPI_INT, N);
    after_write(INTERLEAVED, 0);
}

/* A collective read finds what a rank wrote just before it, though the others came sooner. */
static void after_a_late_write(void) {
    before_write(IN_RANK_ORDER);
    if (rank == 0) {
        usleep(20000);
        MPI_File_write_at(file, 0, data, N, MPI_INT, &status);
    }
    MPI_File_read_at_all(file, 0, data, N, MPI_INT, &status);
    CHECK_EQ(count_of(&status, MPI_INT), N);
    CHECK_EQ(another_block(data, 0), 1);
}

/* Long ones run in the background, outlive their datatype and their request, and precede a sync. */
static void in_the_background(void) {
    static int out[2 * LONG], in[LONG];
    MPI_Datatype spaced = one_in(2, MPI_INT);
    for (int i = 0; i < LONG; i++) out[2 * i] = rank * LONG + i;
    rewind_for(IN_RANK_ORDER);
    MPI_File_iwrite_at(file, rank * LONG, out, LONG, spaced, &request);
    MPI_Type_free(&spaced);
    MPI_Request_free(&request);
    MPI_File_sync(file);
    int next = (rank + 1) % size;
    MPI_File_iread_at(file, next * LONG, in, LONG, MPI_INT, &request);
    for (int done = 0; !done;) MPI_Test(&request, &done, &status);
    CHECK_EQ(count_of(&status, MPI_INT), LONG);
    for (int i = 0; i < LONG; i++) CHECK_EQ(in[i], next * LONG + i);
}

/* Scattered on both sides, and longer than the library's buffers. */
static void in_several_windows(void) {
    static int out[2 * LONG], in[2 * LONG];
    MPI_Datatype spaced = one_in(2, MPI_INT);
    for (int i = 0; i < LONG; i++) out[2 * i] = ~(i * size + rank);
    interleave(file);
    MPI_File_write_all(file, out, LONG, spaced, &status);
    MPI_File_read_at(file, 0, in, LONG, spaced, &status);
    CHECK(!memcmp(in, out, sizeof in));
    MPI_Type_free(&spaced);
}

int main(int argc, char **argv) {
    start(argc, argv, MPI_THREAD_SINGLE);
    CHECK(size <= MOST_RANKS);
    file = scratch_file("calls", MPI_INFO_NULL);
    EVERY_CALL();
    EVERY_CALL(_c);
    many_at_once();
    after_a_late_write();
    in_the_background();
    in_several_windows();
    MPI_File_close(&file);
    CHECK(file == MPI_FILE_NULL && access(stored("calls"), F_OK) != 0);
    return MPI_Finalize();
}
