/* Checks on who belongs to a group or a communicator. */
#include "check.h"

static inline MPI_Group group_of(MPI_Comm comm) {
    MPI_Group group;
    CHECK_EQ(MPI_Comm_group(comm, &group), MPI_SUCCESS);
    return group;
}

/* The rank in MPI_COMM_WORLD of a member of `group`. */
static inline int in_world(MPI_Group group, int rank) {
    MPI_Group world = group_of(MPI_COMM_WORLD);
    int found;
    MPI_Group_translate_ranks(group, 1, &rank, world, &found);
    MPI_Group_free(&world);
    return found;
}

static inline int rank_in(MPI_Comm comm) {
    int rank;
    CHECK_EQ(MPI_Comm_rank(comm, &rank), MPI_SUCCESS);
    return rank;
}

static inline int size_of(MPI_Comm comm) {
    int size;
    CHECK_EQ(MPI_Comm_size(comm, &size), MPI_SUCCESS);
    return size;
}

/* Has every process greet all that it can address, checks who answers, and frees `comm`. */
static inline void use_and_free(MPI_Comm comm) {
    int inter, size, me = world_rank();
    MPI_Group peers;
    MPI_Comm_test_inter(comm, &inter);
    (inter ? MPI_Comm_remote_group : MPI_Comm_group)(comm, &peers);
    MPI_Group_size(peers, &size);
    MPI_Request sends[size];
    for (int peer = 0; peer < size; peer++) MPI_Isend(&me, 1, MPI_INT, peer, 0, comm, &sends[peer]);
    for (int peer = 0, got; peer < size; peer++) {
        MPI_Recv(&got, 1, MPI_INT, peer, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
        CHECK_EQ(got, in_world(peers, peer));
    }
    for (int peer = 0; peer < size; peer++) MPI_Wait(&sends[peer], MPI_STATUS_IGNORE);
    MPI_Group_free(&peers);
    CHECK_EQ(MPI_Comm_free(&comm), MPI_SUCCESS);
    CHECK(comm == MPI_COMM_NULL);
}
