/* What the programs that join two groups share. */
#ifndef LINK_H
#define LINK_H

#include "check.h"

static inline int rank_in(MPI_Comm comm) {
    int rank;
    MPI_Comm_rank(comm, &rank);
    return rank;
}

static inline int size_of(MPI_Comm comm) {
    int size;
    MPI_Comm_size(comm, &size);
    return size;
}

static inline int remote_size_of(MPI_Comm comm) {
    int size;
    MPI_Comm_remote_size(comm, &size);
    return size;
}

static inline MPI_Comm parent_comm(void) {
    MPI_Comm parent;
    MPI_Comm_get_parent(&parent);
    return parent;
}

static inline MPI_Info info_of(const char *key, const char *value) {
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    return info;
}

/* Every member swaps a short and a long message with every member of the other group. */
static inline void talk(MPI_Comm inter) {
    enum { LONGEST = 100000 };
    int me = rank_in(inter), others = remote_size_of(inter);
    int *out = malloc(LONGEST * sizeof *out), *in = malloc(LONGEST * sizeof *in);
    MPI_Request *sends = malloc(others * sizeof *sends);
    for (int i = 0; i < LONGEST; i++) out[i] = me + 7 * i;
    for (int count = 1; count <= LONGEST; count *= LONGEST) {
        for (int other = 0; other < others; other++) MPI_Isend(out, count, MPI_INT, other, 3, inter, &sends[other]);
        for (int other = 0; other < others; other++) {
            MPI_Recv(in, count, MPI_INT, other, 3, inter, MPI_STATUS_IGNORE);
            for (int i = 0; i < count; i++) CHECK_EQ(in[i], other + 7 * i);
        }
        MPI_Waitall(others, sends, MPI_STATUSES_IGNORE);
        if (count == LONGEST) break;
    }
    free(out), free(in), free(sends);
}

/* Collectives, a split by host and a window work on a communicator of several jobs. */
static inline void work_together(MPI_Comm all) {
    int me = rank_in(all), size = size_of(all), sum, cell = -1;
    for (int round = 0; round < 12; round++) {
        MPI_Allreduce(&me, &sum, 1, MPI_INT, MPI_SUM, all);
        CHECK_EQ(sum, size * (size - 1) / 2);
    }
    char(*hosts)[MPI_MAX_PROCESSOR_NAME] = calloc(size, sizeof *hosts);
    int length, neighbours = 0;
    MPI_Get_processor_name(hosts[me], &length);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_CHAR, hosts, sizeof *hosts, MPI_CHAR, all);
    for (int other = 0; other < size; other++) neighbours += !strcmp(hosts[other], hosts[me]);
    free(hosts);
    MPI_Comm host;
    MPI_Comm_split_type(all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    CHECK_EQ(size_of(host), neighbours);
    MPI_Comm_free(&host);

    MPI_Win win;
    MPI_Win_create(&cell, sizeof cell, sizeof cell, MPI_INFO_NULL, all, &win);
    MPI_Win_fence(0, win);
    MPI_Put(&me, 1, MPI_INT, (me + 1) % size, 0, 1, MPI_INT, win);
    MPI_Win_fence(0, win);
    CHECK_EQ(cell, (me + size - 1) % size);
    MPI_Win_free(&win);
}

/* All of the above on a new intercommunicator, of whose sides one is `high`. */
static inline void exercise(MPI_Comm inter, int high) {
    MPI_Comm all;
    talk(inter);
    MPI_Intercomm_merge(inter, high, &all);
    CHECK_EQ(rank_in(all), rank_in(inter) + (high ? remote_size_of(inter) : 0));
    work_together(all);
    MPI_Comm_free(&all);
}

#endif
