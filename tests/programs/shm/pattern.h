/* Messages whose every byte depends on a seed and on its place. */
#ifndef PATTERN_H
#define PATTERN_H

#include "check.h"

static inline unsigned char pattern_byte(unsigned seed, size_t place) {
    return ((place + seed * 7919u) * 2654435761u) >> 24;
}

static inline unsigned char *patterned(unsigned seed, size_t len) {
    unsigned char *bytes = malloc(len + 1);
    for (size_t place = 0; place < len; place++) bytes[place] = pattern_byte(seed, place);
    return bytes;
}

/* Checks the bytes, and frees them. */
static inline void check_pattern(unsigned char *bytes, unsigned seed, size_t len) {
    for (size_t place = 0; place < len; place++) CHECK_EQ(bytes[place], pattern_byte(seed, place));
    free(bytes);
}

static inline void send_pattern(unsigned seed, int len, int to) {
    unsigned char *bytes = patterned(seed, len);
    MPI_Send(bytes, len, MPI_BYTE, to, 0, MPI_COMM_WORLD);
    free(bytes);
}

static inline void receive_pattern(unsigned seed, int len, int from) {
    unsigned char *bytes = calloc(len + 1, 1);
    MPI_Status status;
    int count;
    MPI_Recv(bytes, len + 1, MPI_BYTE, from, 0, MPI_COMM_WORLD, &status);
    MPI_Get_count(&status, MPI_BYTE, &count);
    CHECK_EQ(count, len);
    CHECK_EQ(bytes[len], 0);
    check_pattern(bytes, seed, len);
}

/* Every rank sends `count` messages to the next at once, and receives as many from the one before. */
static inline void shift_patterns(int count, int len) {
    int rank = world_rank(), size = world_size(), from = (rank + size - 1) % size;
    unsigned char *out[count], *in[count];
    MPI_Request requests[2 * count];
    for (int i = 0; i < count; i++) {
        out[i] = patterned(rank * count + i, len);
        in[i] = calloc(len + 1, 1);
    }
    for (int i = 0; i < count; i++) {
        MPI_Irecv(in[i], len, MPI_BYTE, from, 1, MPI_COMM_WORLD, &requests[2 * i]);
        MPI_Isend(out[i], len, MPI_BYTE, (rank + 1) % size, 1, MPI_COMM_WORLD, &requests[2 * i + 1]);
    }
    MPI_Waitall(2 * count, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < count; i++) {
        check_pattern(in[i], from * count + i, len);
        free(out[i]);
    }
}

#endif
