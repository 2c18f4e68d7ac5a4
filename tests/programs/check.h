/* What the test programs share. */
#ifndef CHECK_H
#define CHECK_H

#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Ends the job with a message when a condition does not hold. */
#define CHECK(condition)                                                            \
    do {                                                                            \
        if (!(condition)) {                                                         \
            fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition); \
            MPI_Abort(MPI_COMM_WORLD, 1);                                           \
            abort();                                                                \
        }                                                                           \
    } while (0)

/* The same for two integers that must be equal, and shows both. */
#define CHECK_EQ(actual, expected) check_equal((actual), (expected), #actual, __FILE__, __LINE__)

/* Checks the class of the error that a call returns. See return_errors. */
#define CHECK_ERROR(call, expected) check_equal(error_class(call), (expected), #call, __FILE__, __LINE__)

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

static inline void check_equal(long long actual, long long expected, const char *text, const char *file, int line) {
    if (actual == expected) return;
    fprintf(stderr, "%s:%d: %s gave %lld, not %lld\n", file, line, text, actual, expected);
    MPI_Abort(MPI_COMM_WORLD, 1);
    abort();
}

static inline int world_rank(void) {
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

static inline int world_size(void) {
    int size;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    return size;
}

static inline int error_class(int code) {
    int found;
    MPI_Error_class(code, &found);
    return found;
}

/* Makes errors return, both those on MPI_COMM_WORLD and those that belong to no object. */
static inline void return_errors(void) {
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
}

#endif
