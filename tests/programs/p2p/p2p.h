/* What the point-to-point programs share. */
#include "check.h"

#define WORLD MPI_COMM_WORLD

/* Sizes on each side of any transport's eager limit. */
enum { SMALL = 8, LARGE = 1 << 20 };

static int rank, size;

/* Byte `at` of message `seed`. It has no short period, so a misplaced fragment shows. */
static inline unsigned char pattern(size_t at, int seed) {
    return (unsigned char)(((uint32_t)at + (uint32_t)seed * 7919u + 1) * 2654435761u >> 24);
}

static inline unsigned char *fill(unsigned char *data, size_t bytes, int seed) {
    for (size_t at = 0; at < bytes; at++) data[at] = pattern(at, seed);
    return data;
}

static inline unsigned char *filled(size_t bytes, int seed) { return fill(malloc(bytes + 1), bytes, seed); }

static inline int holds(const unsigned char *data, size_t bytes, int seed) {
    for (size_t at = 0; at < bytes; at++)
        if (data[at] != pattern(at, seed)) return 0;
    return 1;
}

static inline int count_in(const MPI_Status *status, MPI_Datatype type) {
    int count;
    MPI_Get_count(status, type, &count);
    return count;
}

static inline int cancelled(const MPI_Status *status) {
    int flag;
    MPI_Test_cancelled(status, &flag);
    return flag;
}

/* A status full of junk, to show that a call writes all that it should. */
static inline MPI_Status junk_status(void) {
    MPI_Status status;
    memset(&status, 0x55, sizeof status);
    return status;
}

#define CHECK_STATUS(status, source, tag, bytes)          \
    do {                                                  \
        CHECK_EQ((status).MPI_SOURCE, source);            \
        CHECK_EQ((status).MPI_TAG, tag);                  \
        CHECK_EQ(count_in(&(status), MPI_BYTE), bytes);   \
        CHECK(!cancelled(&(status)));                     \
    } while (0)

#define CHECK_EMPTY(status) CHECK_STATUS(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0)
#define CHECK_FROM_NOBODY(status) CHECK_STATUS(status, MPI_PROC_NULL, MPI_ANY_TAG, 0)

static inline void start(void) {
    MPI_Init(NULL, NULL);
    rank = world_rank();
    size = world_size();
}

/* Runs one case, and keeps its messages apart from the next one's. */
#define RUN(call) (call, MPI_Barrier(WORLD))
