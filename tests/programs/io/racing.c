/* Two threads of every rank race for the shared pointer, and then for the same bytes in atomic mode. */
#include <dirent.h>
#include <pthread.h>

#include "io.h"

enum { THREADS = 2, RECORDS = 200, PIECES = 64, ROUNDS = 100, MOST_WRITERS = 16 };
static MPI_File file;

static void *append(void *thread) {
    for (int i = 0; i < RECORDS; i++)
        MPI_File_write_shared(file, (int[]){rank * THREADS + (intptr_t)thread, i}, 2, MPI_INT, MPI_STATUS_IGNORE);
    return NULL;
}

/* Each access is many pieces, which must all come from one write. */
static void *overwrite(void *thread) {
    for (int round = 0; round < ROUNDS; round++) {
        int pieces[PIECES];
        for (int i = 0; i < PIECES; i++) pieces[i] = (round * size + rank) * THREADS + (intptr_t)thread;
        MPI_File_write_at(file, 0, pieces, PIECES, MPI_INT, MPI_STATUS_IGNORE);
        MPI_File_read_at(file, 0, pieces, PIECES, MPI_INT, MPI_STATUS_IGNORE);
        for (int i = 0; i < PIECES; i++) CHECK_EQ(pieces[i], pieces[0]);
    }
    return NULL;
}

static void in_threads(void *(*body)(void *)) {
    pthread_t threads[THREADS];
    for (intptr_t i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, body, (void *)i);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}

int main(int argc, char **argv) {
    start(argc, argv, MPI_THREAD_MULTIPLE);
    static int records[MOST_WRITERS * RECORDS][2], next[MOST_WRITERS];
    int count = size * THREADS * RECORDS, atomic, entries = 0;
    file = scratch_file("racing", MPI_INFO_NULL);
    in_threads(append);
    CHECK_EQ(contents("racing", records, sizeof records), count * sizeof *records);
    for (int i = 0; i < count; i++) CHECK_EQ(records[i][1], next[records[i][0]]++);
    /* The pointer has no file of its own. */
    DIR *folder = opendir(".");
    while (readdir(folder)) entries++;
    CHECK_EQ(entries, 3);

    MPI_File_set_view(file, 0, MPI_INT, one_in(2, MPI_INT), "native", MPI_INFO_NULL);
    MPI_File_get_atomicity(file, &atomic);
    CHECK(!atomic);
    MPI_File_set_atomicity(file, 1);
    MPI_File_get_atomicity(file, &atomic);
    CHECK(atomic);
    in_threads(overwrite);
    MPI_File_close(&file);
    return MPI_Finalize();
}
