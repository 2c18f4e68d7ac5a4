/* Writes of many small pieces change only their own bytes, and whatever befalls the file, they raise no signal.
 * Usage: gaps FOLDER shared|cut|full|quota. The last two need a small file system of their own. */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/quota.h>
#include <sys/syscall.h>

#include "io.h"

enum { MOST = 4 << 20, NOBODY = 65534 };
static unsigned char data[MOST], found[MOST + 1];
/* The file is rows of one piece for each rank, and then one for a thread that does not use MPI. */
static int piece, rows, descriptor;
static atomic_int stop;

static int row_len(void) { return (size + 1) * piece; }
static unsigned char byte_at(int place) { return 1 + (place + place / 251) % 251; }

static MPI_File open_rows(int its_piece, int bytes, int mode) {
    MPI_File file;
    MPI_Datatype block, type;
    piece = its_piece, rows = bytes / row_len();
    for (int i = 0; i < rows * piece; i++) data[i] = byte_at(i / piece * row_len() + rank * piece + i % piece);
    OK(MPI_File_open(WORLD, "rows", MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_DELETE_ON_CLOSE | mode, MPI_INFO_NULL, &file));
    MPI_Type_contiguous(piece, MPI_BYTE, &block);
    type = one_in(size + 1, block);
    OK(MPI_File_set_view(file, rank * piece, MPI_BYTE, type, "native", MPI_INFO_NULL));
    MPI_Type_free(&type);
    MPI_Type_free(&block);
    CHECK((descriptor = open("rows", O_RDWR)) >= 0);
    return file;
}

static int write_rows(MPI_File file, int together, int first, int count) {
    return (together ? MPI_File_write_at_all : MPI_File_write_at)(file, first * piece, data + first * piece, count * piece,
                                                                  MPI_BYTE, MPI_STATUS_IGNORE);
}

/* Checks every byte, and closes the file. */
static void finish(MPI_File file, int has_last_column) {
    int len = rows * row_len() - (has_last_column ? 0 : piece);
    CHECK_EQ(contents("rows", found, sizeof found), len);
    for (int i = 0; i < len; i++) CHECK_EQ(found[i], has_last_column || i % row_len() < size * piece ? byte_at(i) : 0);
    close(descriptor);
    int mode;
    MPI_Status status;
    MPI_File_get_amode(file, &mode);
    if (mode & MPI_MODE_RDWR) {
        /* The second read goes on past the file's end. */
        for (int more = 0; more < 2; more++) {
            memset(found, 0, sizeof found);
            OK(MPI_File_read_at(file, 1, found + 1, (rows + more) * piece - 1, MPI_BYTE, &status));
            CHECK_EQ(count_of(&status, MPI_BYTE), rows * piece - 1);
            CHECK(!memcmp(found + 1, data + 1, rows * piece - 1) && found[rows * piece] == 0);
        }
    }
    OK(MPI_File_close(&file));
}

static void *write_last_column(void *unused) {
    unsigned char bytes[piece];
    for (int at = size * piece; at < rows * row_len(); at += row_len()) {
        for (int i = 0; i < piece; i++) bytes[i] = byte_at(at + i);
        CHECK_EQ(pwrite(descriptor, bytes, piece, at), piece);
    }
    return unused;
}

/* Everyone makes the file longer at once, in steps that end inside pages. */
static void shared(int its_piece, int together, int mode) {
    MPI_File file = open_rows(its_piece, its_piece < 100 ? 100000 : MOST, mode);
    pthread_t thread;
    if (rank == 0) pthread_create(&thread, NULL, write_last_column, NULL);
    for (int first = 0, step = 9; first < rows; first += step, step *= 2)
        OK(write_rows(file, together, first, step < rows - first ? step : rows - first));
    if (rank == 0) pthread_join(thread, NULL);
    finish(file, 1);
}

static void *keep_cutting(void *unused) {
    for (int turn = 0; !stop; turn++, usleep(100)) CHECK(ftruncate(descriptor, turn % 5 * 3001) == 0);
    return unused;
}

/* A write extends the file again, and a read ends early. */
static void cut(int together) {
    MPI_File file = open_rows(200, 1 << 18, MPI_MODE_RDWR);
    pthread_t thread;
    stop = 0;
    if (rank == 0) pthread_create(&thread, NULL, keep_cutting, NULL);
    for (int turn = 0; turn < 30; turn++) {
        OK(write_rows(file, together, 0, rows));
        OK(MPI_File_read_at(file, 0, found, rows * piece, MPI_BYTE, MPI_STATUS_IGNORE));
    }
    MPI_Barrier(WORLD);
    stop = 1;
    if (rank == 0) pthread_join(thread, NULL);
    OK(MPI_File_set_size(file, 0));
    OK(write_rows(file, together, 0, rows));
    finish(file, 0);
}

static void set_quota(int kibibytes) {
    struct dqblk limits = {.dqb_bhardlimit = kibibytes, .dqb_valid = QIF_BLIMITS};
    CHECK(syscall(SYS_quotactl_fd, descriptor, QCMD(Q_SETQUOTA, USRQUOTA), NOBODY, &limits) == 0);
}

static void fill_the_disk(void) {
    int ballast = open("ballast", O_CREAT | O_WRONLY, 0600);
    off_t len = 0;
    for (off_t step = 1 << 30; step >= 4096; step /= 2)
        while (fallocate(ballast, 0, len, step) == 0) len += step;
    CHECK(errno == ENOSPC && ftruncate(ballast, len - (256 << 10)) == 0 && close(ballast) == 0);
}

/* The file has its length and its last row, so space runs out among the holes. */
static void no_room(int by_quota) {
    MPI_File file = open_rows(300, MOST, MPI_MODE_RDWR);
    OK(write_rows(file, 0, rows - 1, 1));
    MPI_Barrier(WORLD);
    if (rank == 0 && by_quota) CHECK(fchown(descriptor, NOBODY, -1) == 0);
    if (rank == 0) by_quota ? set_quota(256) : fill_the_disk();
    MPI_Barrier(WORLD);
    /* No quota binds root. */
    if (by_quota) CHECK(syscall(SYS_setresuid, -1, NOBODY, -1) == 0);
    for (int together = 0; together < 2; together++)
        CHECK_ERROR(write_rows(file, together, 0, rows), by_quota ? MPI_ERR_QUOTA : MPI_ERR_NO_SPACE);
    if (by_quota) CHECK(syscall(SYS_setresuid, -1, 0, -1) == 0);
    MPI_Barrier(WORLD);
    if (rank == 0) by_quota ? set_quota(0) : (void)unlink("ballast");
    if (rank == 0) CHECK(syncfs(descriptor) == 0);
    MPI_Barrier(WORLD);
    OK(write_rows(file, 0, 0, rows));
    finish(file, 0);
}

int main(int argc, char **argv) {
    start(argc, argv, MPI_THREAD_FUNNELED);
    if (!strcmp(argv[2], "shared")) {
        const int pieces[] = {3, 8, 50, 700, 3000, 9000};
        for (int i = 0; i < 2 * COUNT_OF(pieces); i++) shared(pieces[i / 2], i % 2, i % 3 ? MPI_MODE_RDWR : MPI_MODE_WRONLY);
    } else if (!strcmp(argv[2], "cut")) {
        cut(0), cut(1);
    } else {
        no_room(!strcmp(argv[2], "quota"));
    }
    return MPI_Finalize();
}
