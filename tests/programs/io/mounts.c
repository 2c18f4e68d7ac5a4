/* Two ranks reach one folder through a mount each, and see what they would see on one host.
 * Usage: mounts FOLDER atomic|refused, which says whether the mounts' locks hold between them. */
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <sys/wait.h>

#include "io.h"

enum { RECORD = 1000, RECORDS = 20, LEN = 2 * RECORDS * RECORD, LONG = 300001, ROUNDS = 5 };
static char data[LONG], found[2 * LONG + 1];
static MPI_Status status;

static MPI_File opened(MPI_Comm comm, const char *name, int amode) {
    MPI_File file;
    OK(MPI_File_open(comm, name, amode, MPI_INFO_NULL, &file));
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    return file;
}

static void sync_barrier_sync(MPI_File file) {
    MPI_File_sync(file);
    MPI_Barrier(WORLD);
    MPI_File_sync(file);
}

static MPI_Offset size_of(MPI_File file) {
    MPI_Offset len;
    MPI_File_get_size(file, &len);
    return len;
}

/* The first `len` bytes must be pieces that the two ranks wrote in turn, of `first` and the next letter. */
static void check_pieces(int len, int piece, char first) {
    for (int at = 0; at < len; at++) CHECK_EQ(found[at], first + at / piece % 2);
}

static void check_file(MPI_File file, const char *name, int len, int piece, char first) {
    sync_barrier_sync(file);
    MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL);
    memset(found, 0, len);
    MPI_File_read_at(file, 0, found, len + 1, MPI_BYTE, &status);
    CHECK_EQ(count_of(&status, MPI_BYTE), len);
    check_pieces(len, piece, first);
    CHECK_EQ(contents(name, found, len + 1), len);
    check_pieces(len, piece, first);
    sync_barrier_sync(file);
}

static void view_own_records(MPI_File file, MPI_Info info) {
    MPI_Datatype record, spaced;
    MPI_Type_contiguous(RECORD, MPI_BYTE, &record);
    spaced = one_in(2, record);
    MPI_File_set_view(file, rank * RECORD, MPI_BYTE, spaced, "native", info);
    MPI_Type_free(&record);
    MPI_Type_free(&spaced);
}

/* Each way of writing goes over bytes that both ranks have just read, and shares its pages with the other. */
static void neighbours(const char *sieving) {
    MPI_Info info;
    MPI_Request request;
    MPI_Info_create(&info);
    MPI_Info_set(info, "romio_ds_write", sieving);
    MPI_Info_set(info, "cb_buffer_size", "5000");
    MPI_File file;
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(WORLD, "neighbours", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, info, &file);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN);
    for (int way = 0; way < 5; way++) {
        memset(data, 'A' + 2 * way + rank, LEN);
        if (way >= 1 && way <= 3) view_own_records(file, info);
        for (int i = 0; i < RECORDS; i++) {
            if (way == 0) MPI_File_write_at(file, (2 * i + rank) * RECORD, data, RECORD, MPI_BYTE, &status);
            if (way == 4) MPI_File_write_ordered(file, data, RECORD, MPI_BYTE, &status);
        }
        if (way == 1) MPI_File_write(file, data, LEN / 2, MPI_BYTE, &status);
        if (way == 2) MPI_File_write_all(file, data, LEN / 2, MPI_BYTE, &status);
        if (way == 3) MPI_File_iwrite_all(file, data, LEN / 2, MPI_BYTE, &request), MPI_Wait(&request, &status);
        check_file(file, "neighbours", LEN, RECORD, 'A' + 2 * way);
    }
    for (int turn = 0; turn < 2 * RECORDS; turn++) {
        memset(data, 'a' + rank, RECORD);
        if (turn % 2 == rank) MPI_File_write_shared(file, data, RECORD, MPI_BYTE, &status);
        MPI_Barrier(WORLD);
    }
    check_file(file, "neighbours", LEN, RECORD, 'a');

    /* A rank reads its own writes with no sync, though the other reads half of them for it. */
    view_own_records(file, info);
    memset(data, 'x' + rank, LEN);
    MPI_File_write_at(file, LEN / 4, data, LEN / 2, MPI_BYTE, &status);
    MPI_File_read_at_all(file, LEN / 4, found, LEN / 2, MPI_BYTE, &status);
    CHECK(count_of(&status, MPI_BYTE) == LEN / 2 && !memcmp(found, data, LEN / 2));
    MPI_File_close(&file);
    MPI_Info_free(&info);
}

/* The program forks, and writes beside its buffer, while a read is in the background. */
static void in_the_background(void) {
    MPI_Request request;
    MPI_File file = scratch_file("long", MPI_INFO_NULL);
    memset(data, 'A' + rank, LONG);
    MPI_File_iwrite_at(file, rank * LONG, data, LONG, MPI_BYTE, &request);
    MPI_Wait(&request, &status);
    check_file(file, "long", 2 * LONG, LONG, 'A');
    for (int round = 0; round < ROUNDS; round++) {
        memset(found, 0, sizeof found);
        MPI_File_iread_at(file, 0, found, 2 * LONG, MPI_BYTE, &request);
        for (int done = 0; !done; MPI_Test(&request, &done, &status)) {
            pid_t child = fork();
            if (child == 0) _exit(0);
            ((volatile char *)found)[2 * LONG]++;
            CHECK(waitpid(child, NULL, 0) == child);
        }
        check_pieces(2 * LONG, LONG, 'A');
    }
    MPI_File_close(&file);
}

/* The ranks open the file apart: both to write it, and then rank 1 only to read it. */
static void apart(void) {
    MPI_File file = opened(MPI_COMM_SELF, "apart", MPI_MODE_CREATE | MPI_MODE_WRONLY);
    memset(data, 'A' + rank, RECORD);
    for (int i = 0; i < RECORDS; i++) MPI_File_write_at(file, (2 * i + rank) * RECORD, data, RECORD, MPI_BYTE, &status);
    MPI_File_close(&file);
    CHECK_EQ(contents("apart", found, sizeof found), LEN);
    check_pieces(LEN, RECORD, 'A');

    file = opened(MPI_COMM_SELF, "apart", rank ? MPI_MODE_RDONLY : MPI_MODE_RDWR);
    for (int round = 0; round < 2 * ROUNDS; round++) {
        int seen;
        MPI_File_read_at(file, 0, &seen, 1, MPI_INT, &status);
        MPI_Barrier(WORLD);
        if (rank == 0) MPI_File_write_at(file, 0, &round, 1, MPI_INT, &status);
        if (round < ROUNDS) {
            sync_barrier_sync(file);
        } else {
            MPI_File_close(&file);
            MPI_Barrier(WORLD);
            file = opened(MPI_COMM_SELF, "apart", rank ? MPI_MODE_RDONLY : MPI_MODE_RDWR);
        }
        MPI_File_read_at(file, 0, &seen, 1, MPI_INT, &status);
        CHECK_EQ(seen, round);
    }
    MPI_File_close(&file);
    MPI_Barrier(WORLD);
    if (rank == 0) OK(MPI_File_delete("apart", MPI_INFO_NULL));
}

/* Rank 1 makes the file longer, behind the back of rank 0, which changes its size. */
static void extend(MPI_File file, int at) {
    MPI_Barrier(WORLD);
    if (rank == 1) MPI_File_write_at(file, at, data, 5 * RECORD, MPI_BYTE, &status);
    sync_barrier_sync(file);
}

static void sizes(void) {
    MPI_Offset own, shared;
    MPI_File file = scratch_file("sizes", MPI_INFO_NULL);
    memset(data, 'A', LEN);
    CHECK_EQ(size_of(file), 0);
    extend(file, 0);
    CHECK_EQ(size_of(file), 5 * RECORD);
    extend(file, 5 * RECORD);
    MPI_File_set_size(file, 5 * RECORD);
    CHECK_EQ(size_of(file), 5 * RECORD);
    extend(file, 5 * RECORD);
    MPI_File_preallocate(file, LEN);
    CHECK_EQ(size_of(file), LEN);
    CHECK_EQ(contents("sizes", found, sizeof found), LEN);
    for (int at = 0; at < LEN; at++) CHECK_EQ(found[at], at < 10 * RECORD ? 'A' : 0);
    extend(file, LEN);
    MPI_File_seek(file, 0, MPI_SEEK_END);
    MPI_File_get_position(file, &own);
    CHECK_EQ(own, LEN + 5 * RECORD);

    extend(file, own);
    MPI_File appended = opened(WORLD, "sizes", MPI_MODE_WRONLY | MPI_MODE_APPEND);
    MPI_File_get_position(appended, &own);
    MPI_File_get_position_shared(appended, &shared);
    CHECK(own == LEN + 10 * RECORD && shared == own);
    MPI_File_preallocate(appended, 2 * LEN);
    MPI_File_close(&appended);
    CHECK_EQ(contents("sizes", found, sizeof found), 2 * LEN);
    CHECK(found[0] == 'A' && found[own - 1] == 'A' && found[own] == 0);
    MPI_File_close(&file);
}

/* Rank 1 has just found that the name stands for nothing, or for another file. */
static void names(void) {
    MPI_File file;
    /* A client tells by a folder's timestamp that it has changed. */
    usleep(20000);
    CHECK_ERROR(MPI_File_open(MPI_COMM_SELF, "new/state", MPI_MODE_RDONLY, MPI_INFO_NULL, &file), MPI_ERR_NO_SUCH_FILE);
    MPI_Barrier(WORLD);
    if (rank == 0) CHECK(mkdir("new", 0777) == 0 && symlink("new/state", "link") == 0);
    for (int round = 0; round < 3; round++) {
        if (rank == 0 && round > 0) CHECK(rename("new/state", "new/old") == 0);
        file = opened(WORLD, round < 2 ? "new/state" : "link", MPI_MODE_CREATE | MPI_MODE_WRONLY);
        MPI_File_write_ordered(file, (char[]){'A' + 2 * round + rank}, 1, MPI_BYTE, &status);
        MPI_File_close(&file);
        CHECK_EQ(contents("new/state", found, sizeof found), 2);
        check_pieces(2, 1, 'A' + 2 * round);
        usleep(20000);
    }
    CHECK_ERROR(MPI_File_open(WORLD, "new/state", MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR, MPI_INFO_NULL, &file),
                MPI_ERR_FILE_EXISTS);
    CHECK_ERROR(MPI_File_delete("late", MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);
    MPI_Barrier(WORLD);
    if (rank == 0) CHECK(rename("new/old", "late") == 0);
    MPI_Barrier(WORLD);
    for (int i = 0; i < 3 && rank == 1; i++)
        OK(MPI_File_delete((char *[]){"late", "link", "new/state"}[i], MPI_INFO_NULL));
    MPI_Barrier(WORLD);
    CHECK_ERROR(MPI_File_open(WORLD, "new/state", MPI_MODE_RDONLY, MPI_INFO_NULL, &file), MPI_ERR_NO_SUCH_FILE);
    if (rank == 0) CHECK(rmdir("new") == 0);
}

/* Each access is several pieces, which must all come from one write. */
static void atomic(int is_refused) {
    enum { PIECES = 8 };
    int pieces[PIECES], is_atomic;
    MPI_File file = scratch_file("atomic", MPI_INFO_NULL);
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_File_set_atomicity(file, 1), is_refused ? MPI_ERR_IO : MPI_SUCCESS);
    MPI_File_get_atomicity(file, &is_atomic);
    CHECK_EQ(is_atomic, !is_refused);
    MPI_File_set_view(file, 0, MPI_INT, one_in(300, MPI_INT), "native", MPI_INFO_NULL);
    for (int round = 0; round < 4 * ROUNDS && !is_refused; round++) {
        /* In every other round only one writes, and the other needs no sync to see it. */
        int is_race = round % 2, writer = round / 2 % 2;
        for (int i = 0; i < PIECES; i++) pieces[i] = 2 * round + rank;
        if (is_race || rank == writer) OK(MPI_File_write_at(file, 0, pieces, PIECES, MPI_INT, &status));
        if (!is_race) MPI_Barrier(WORLD);
        OK(MPI_File_read_at(file, 0, pieces, PIECES, MPI_INT, &status));
        for (int i = 0; i < PIECES; i++) CHECK_EQ(pieces[i], is_race ? pieces[0] : 2 * round + writer);
        MPI_Barrier(WORLD);
    }
    MPI_File_close(&file);
}

static int is_locked(const char *name) {
    struct flock whole = {.l_type = F_WRLCK};
    int descriptor = open(name, O_RDWR);
    CHECK(fcntl(descriptor, F_GETLK, &whole) == 0 && close(descriptor) == 0);
    return whole.l_type != F_UNLCK;
}

/* NFS 4 can lose the next lock of a descriptor that has held none for a moment. Elsewhere none is kept. */
static void between_locks(int amode) {
    struct statfs mount;
    CHECK(statfs(".", &mount) == 0);
    MPI_File file = opened(WORLD, "between", MPI_MODE_CREATE | amode);
    MPI_File_set_atomicity(file, 1);
    MPI_File_write_at(file, 0, data, RECORD, MPI_BYTE, &status);
    MPI_Barrier(WORLD);
    CHECK_EQ(is_locked("between"), mount.f_type == NFS_SUPER_MAGIC);
    MPI_File_close(&file);
    MPI_Barrier(WORLD);
    CHECK(!is_locked("between"));
    MPI_Barrier(WORLD);
    if (rank == 0) CHECK(unlink("between") == 0);
}

int main(int argc, char **argv) {
    start(argc, argv, MPI_THREAD_SINGLE);
    CHECK(size == 2 && argc > 2);
    neighbours("disable");
    neighbours("enable");
    in_the_background();
    apart();
    sizes();
    names();
    int is_refused = !strcmp(argv[2], "refused");
    atomic(is_refused);
    if (!is_refused) between_locks(MPI_MODE_RDWR), between_locks(MPI_MODE_WRONLY);
    return MPI_Finalize();
}
