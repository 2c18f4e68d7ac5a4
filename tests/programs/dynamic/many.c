/* Threads spawn one short-lived child after another, and the parent keeps nothing open for them, and
 * little memory. Usage: many CHILDREN_PER_THREAD_AND_ROUND. */
#include <dirent.h>
#include <limits.h>
#include <malloc.h>
#include <pthread.h>

#include "link.h"

enum { THREADS = 3, ROUNDS = 6 };
static char **arguments;

static int open_files(void) {
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

static int shared_mappings(void) {
    char line[512];
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) count += strstr(line, "memfd:ferry") != NULL;
    fclose(maps);
    return count;
}

static long allocated(void) { return mallinfo2().uordblks + mallinfo2().hblkhd; }

static void *spawn_many(void *comm) {
    for (int left = atoi(arguments[1]); left > 0; left--) {
        MPI_Comm child;
        MPI_Comm_spawn(arguments[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, *(MPI_Comm *)comm, &child, MPI_ERRCODES_IGNORE);
        talk(child);
        MPI_Comm_disconnect(&child);
    }
    return NULL;
}

int main(int argc, char **argv) {
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    arguments = argv;
    if (parent_comm() != MPI_COMM_NULL) {
        talk(parent_comm());
        return MPI_Finalize();
    }
    MPI_Comm comms[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) MPI_Comm_dup(MPI_COMM_SELF, &comms[i]);
    /* A pool of buffers may grow in any round, but a leak shows in all. */
    long least = LONG_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        long before = allocated();
        for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, spawn_many, &comms[i]);
        for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
        long growth = allocated() - before;
        if (growth < least) least = growth;
    }
    long each = least / (THREADS * atoi(argv[1]));
    printf("%d files, %d mappings, %ld bytes for each child\n", open_files(), shared_mappings(), each);
    CHECK(open_files() < 48 && shared_mappings() < 96 && each < 8 << 10);
    return MPI_Finalize();
}
