/* Intercommunicators between the even and the odd ranks, of which there are at least two in all. */
#include "members.h"

static int remote_size(MPI_Comm comm) {
    int size;
    CHECK_EQ(MPI_Comm_remote_size(comm, &size), MPI_SUCCESS);
    return size;
}

int main(void) {
    MPI_Init(NULL, NULL);
    return_errors();
    int me = world_rank(), size = world_size(), odd = me % 2, result;
    int sizes[2] = {(size + 1) / 2, size / 2};
    MPI_Comm half, inter, comm;
    MPI_Group remote, first;
    MPI_Request request;
    MPI_Comm_split(MPI_COMM_WORLD, odd, 0, &half);
    /* The last rank of each side leads, and only it has a peer communicator. */
    int leader = sizes[odd] - 1, other_leader = 2 * (sizes[!odd] - 1) + !odd;
    MPI_Intercomm_create(half, leader, me / 2 == leader ? MPI_COMM_WORLD : MPI_COMM_NULL, other_leader, 4, &inter);
    CHECK(rank_in(inter) == me / 2 && size_of(inter) == sizes[odd] && remote_size(inter) == sizes[!odd]);

    MPI_Comm_idup(inter, &comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_compare(inter, comm, &result);
    CHECK_EQ(result, MPI_CONGRUENT);
    MPI_Comm_compare(inter, half, &result);
    CHECK_EQ(result, MPI_UNEQUAL);
    use_and_free(comm);

    MPI_Intercomm_merge(inter, !odd, &comm);
    CHECK_EQ(rank_in(comm), me / 2 + (odd ? 0 : sizes[1]));
    use_and_free(comm);
    MPI_Intercomm_merge(inter, 1, &comm);
    use_and_free(comm);

    /* A colour that only one side has makes no communicator. */
    MPI_Comm_split(inter, me / 2, 0, &comm);
    CHECK_EQ(comm != MPI_COMM_NULL, me / 2 < sizes[1]);
    if (comm != MPI_COMM_NULL) use_and_free(comm);
    MPI_Comm_split(inter, 0, -me, &comm);
    CHECK_EQ(rank_in(comm), leader - me / 2);
    use_and_free(comm);

    MPI_Group_incl(group_of(half), 1, &leader, &first);
    MPI_Comm_create(inter, odd ? first : group_of(half), &comm);
    CHECK_EQ(comm != MPI_COMM_NULL, !odd || me / 2 == leader);
    if (comm != MPI_COMM_NULL) {
        CHECK_EQ(remote_size(comm), odd ? sizes[0] : 1);
        use_and_free(comm);
    }
    MPI_Comm_create(inter, odd ? MPI_GROUP_EMPTY : group_of(half), &comm);
    CHECK(comm == MPI_COMM_NULL);

    MPI_Comm_remote_group(inter, &remote);
    MPI_Intercomm_create_from_groups(group_of(half), leader, remote, sizes[!odd] - 1, "sides", MPI_INFO_NULL,
                                     MPI_ERRORS_RETURN, &comm);
    MPI_Comm_compare(inter, comm, &result);
    CHECK_EQ(result, MPI_CONGRUENT);
    use_and_free(comm);

    CHECK_ERROR(MPI_Intercomm_create(half, size, MPI_COMM_WORLD, 0, 4, &comm), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Intercomm_create(inter, 0, MPI_COMM_WORLD, 0, 4, &comm), MPI_ERR_COMM);
    /* What only the leader can know to be wrong fails on its whole side. */
    CHECK_ERROR(MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, size, 4, &comm), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, odd, 4, &comm), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Cart_create(inter, 1, (int[]){1}, (int[]){0}, 0, &comm), MPI_ERR_COMM);
    use_and_free(inter);
    return MPI_Finalize();
}
