/* Every way to make an intracommunicator, with names and hints, on any number of ranks. */
#include "members.h"

static int compare(MPI_Comm a, MPI_Comm b) {
    int result;
    MPI_Comm_compare(a, b, &result);
    return result;
}

static int hinted(MPI_Comm comm, const char *key) {
    MPI_Info info;
    char value[8];
    int room = sizeof value, found;
    MPI_Comm_get_info(comm, &info);
    MPI_Info_get_string(info, key, &room, value, &found);
    MPI_Info_free(&info);
    return found && !strcmp(value, "true");
}

static void duplicates(int me, int size) {
    MPI_Comm copy, other, many[8];
    MPI_Request requests[8];
    MPI_Errhandler handler;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    CHECK(compare(copy, copy) == MPI_IDENT && compare(copy, MPI_COMM_WORLD) == MPI_CONGRUENT);
    MPI_Comm_get_errhandler(copy, &handler);
    CHECK(handler == MPI_ERRORS_RETURN);

    /* A wildcard receive sees neither another communicator's messages nor a constructor's. */
    int got = -1, done;
    MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, copy, &requests[0]);
    MPI_Comm_dup(copy, &other);
    use_and_free(other);
    MPI_Test(&requests[0], &done, MPI_STATUS_IGNORE);
    CHECK(!done);
    MPI_Send(&me, 1, MPI_INT, me, 0, copy);
    /* The receive outlives its communicator, and so do the duplications. */
    MPI_Request receive = requests[0];
    for (int i = 0; i < 8; i++) MPI_Comm_idup(copy, &many[i], &requests[i]);
    MPI_Comm_free(&copy);
    MPI_Wait(&receive, MPI_STATUS_IGNORE);
    CHECK_EQ(got, me);
    for (int i = 0; i < 8; i++) MPI_Wait(&requests[me % 2 ? i : 7 - i], MPI_STATUS_IGNORE);
    for (int i = 0; i < 8; i++) use_and_free(many[i]);

    /* Idup waits for nobody. */
    if (me == 0 && size > 1) MPI_Recv(NULL, 0, MPI_INT, 1, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Comm_idup(MPI_COMM_WORLD, &copy, &requests[0]);
    if (me == 1) MPI_Ssend(NULL, 0, MPI_INT, 0, 5, MPI_COMM_WORLD);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    use_and_free(copy);
}

static void names_and_hints(void) {
    MPI_Comm first, second;
    MPI_Request request;
    MPI_Info info;
    char name[2 * MPI_MAX_OBJECT_NAME] = {0};
    int length;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_assert_no_any_tag", "true");
    MPI_Info_set(info, "unheard_of", "true");
    MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &first);
    CHECK(hinted(first, "mpi_assert_no_any_tag") && !hinted(first, "unheard_of"));
    memset(name, 'n', sizeof name - 1);
    MPI_Comm_set_name(first, name);
    MPI_Comm_get_name(first, name, &length);
    CHECK_EQ(length, MPI_MAX_OBJECT_NAME - 1);
    MPI_Comm_dup(first, &second);
    MPI_Comm_get_name(second, name, &length);
    CHECK(length == 0 && !hinted(second, "mpi_assert_no_any_tag"));
    MPI_Comm_set_info(second, info);
    CHECK(hinted(second, "mpi_assert_no_any_tag"));
    MPI_Comm_free(&second);
    MPI_Comm_idup_with_info(first, info, &second, &request);
    MPI_Info_free(&info);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(hinted(second, "mpi_assert_no_any_tag"));
    MPI_Comm_get_name(MPI_COMM_WORLD, name, &length);
    CHECK(!strcmp(name, "MPI_COMM_WORLD"));
}

static void splits(int me, int size) {
    MPI_Comm comm;
    MPI_Info info;
    MPI_Comm_split(MPI_COMM_WORLD, me % 3 == 2 ? MPI_UNDEFINED : me % 3, -me, &comm);
    CHECK_EQ(comm == MPI_COMM_NULL, me % 3 == 2);
    if (comm != MPI_COMM_NULL) {
        CHECK_EQ(rank_in(comm), (size - 1 - me) / 3);
        CHECK_EQ(size_of(comm), (size - 1 - me % 3) / 3 + 1);
        use_and_free(comm);
    }
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, -me, MPI_INFO_NULL, &comm);
    CHECK_EQ(compare(comm, MPI_COMM_WORLD), size > 1 ? MPI_SIMILAR : MPI_CONGRUENT);
    use_and_free(comm);
    MPI_Comm_split_type(MPI_COMM_WORLD, me ? MPI_COMM_TYPE_SHARED : MPI_UNDEFINED, 0, MPI_INFO_NULL, &comm);
    CHECK(me ? rank_in(comm) == me - 1 : comm == MPI_COMM_NULL);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, MPI_INFO_NULL, &comm);
    CHECK(comm == MPI_COMM_NULL);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_HW_UNGUIDED, 0, MPI_INFO_NULL, &comm);
    CHECK(comm == MPI_COMM_NULL || compare(comm, MPI_COMM_WORLD) == MPI_UNEQUAL);
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_hw_resource_type", "mpi_shared_memory");
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, info, &comm);
    CHECK_EQ(compare(comm, MPI_COMM_WORLD), MPI_CONGRUENT);
    char resource[MPI_MAX_INFO_KEY];
    MPI_Get_hw_resource_info(&info);
    MPI_Info_get_nthkey(info, 0, resource);
    MPI_Info_set(info, "mpi_hw_resource_type", resource);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_RESOURCE_GUIDED, 0, info, &comm);
    CHECK_EQ(compare(comm, MPI_COMM_WORLD), MPI_CONGRUENT);
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_pset_name", "mpi://SELF");
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_RESOURCE_GUIDED, 0, info, &comm);
    CHECK_EQ(compare(comm, MPI_COMM_SELF), MPI_CONGRUENT);
}

static void from_groups(int me, int size) {
    MPI_Comm comm;
    MPI_Group world = group_of(MPI_COMM_WORLD), mine, even;
    int last = size - 1 - (size - 1 - me) % 2;
    MPI_Group_range_incl(world, 1, (int[][3]){{last, me % 2, -2}}, &mine);
    MPI_Group_range_incl(world, 1, (int[][3]){{0, size - 1, 2}}, &even);
    MPI_Comm_create(MPI_COMM_WORLD, mine, &comm);
    CHECK_EQ(rank_in(comm), (last - me) / 2);
    use_and_free(comm);
    MPI_Comm_create(MPI_COMM_WORLD, even, &comm);
    CHECK_EQ(comm == MPI_COMM_NULL, me % 2);
    if (me % 2 == 0) {
        use_and_free(comm);
        MPI_Comm_create_group(MPI_COMM_WORLD, mine, 9, &comm);
        use_and_free(comm);
    }
    MPI_Comm_create_group(MPI_COMM_WORLD, MPI_GROUP_EMPTY, 9, &comm);
    CHECK(comm == MPI_COMM_NULL);
    MPI_Comm_create_from_group(mine, "halves", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
    CHECK_EQ(rank_in(comm), (last - me) / 2);
    use_and_free(comm);
    if (size > 1) CHECK_ERROR(MPI_Comm_create(MPI_COMM_SELF, world, &comm), MPI_ERR_GROUP);
    CHECK_ERROR(MPI_Comm_create_group(MPI_COMM_WORLD, world, -1, &comm), MPI_ERR_TAG);
}

static void bad_input(int me) {
    MPI_Comm comm = MPI_COMM_WORLD, stale;
    int size;
    CHECK_ERROR(MPI_Comm_free(&comm), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Comm_dup(MPI_COMM_NULL, &comm), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Comm_remote_size(MPI_COMM_WORLD, &size), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Intercomm_merge(MPI_COMM_WORLD, 0, &comm), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Comm_split_type(MPI_COMM_WORLD, 12345, 0, MPI_INFO_NULL, &comm), MPI_ERR_ARG);
    /* The others do not wait for the rank with the bad colour. */
    CHECK_ERROR(MPI_Comm_split(MPI_COMM_WORLD, me ? 0 : -7, 0, &comm), me ? MPI_SUCCESS : MPI_ERR_ARG);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    stale = comm;
    use_and_free(comm);
    CHECK_ERROR(MPI_Comm_size(stale, &size), MPI_ERR_COMM);
}

int main(void) {
    MPI_Init(NULL, NULL);
    return_errors();
    duplicates(world_rank(), world_size());
    names_and_hints();
    splits(world_rank(), world_size());
    from_groups(world_rank(), world_size());
    bad_input(world_rank());
    return MPI_Finalize();
}
