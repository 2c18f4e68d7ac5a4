/* Group constructors and comparisons, on 5 ranks. */
#include "members.h"

#define CHECK_MEMBERS(group, text) CHECK(!strcmp(members(group), text))

static const char *members(MPI_Group group) {
    static char text[8];
    int size;
    MPI_Group_size(group, &size);
    for (int rank = 0; rank < size; rank++) text[rank] = '0' + in_world(group, rank);
    text[size] = 0;
    return text;
}

static int compare(MPI_Group a, MPI_Group b) {
    int result;
    MPI_Group_compare(a, b, &result);
    return result;
}

int main(void) {
    MPI_Init(NULL, NULL);
    return_errors();
    MPI_Group world = group_of(MPI_COMM_WORLD), a, b, c;
    MPI_Group_incl(world, 3, (int[]){4, 0, 2}, &a);
    CHECK_MEMBERS(a, "402");
    MPI_Group_excl(world, 2, (int[]){3, 0}, &b);
    CHECK_MEMBERS(b, "124");
    MPI_Group_union(a, b, &c);
    CHECK_MEMBERS(c, "4021");
    MPI_Group_intersection(a, b, &c);
    CHECK_MEMBERS(c, "42");
    MPI_Group_difference(b, a, &c);
    CHECK_MEMBERS(c, "1");
    MPI_Group_difference(a, world, &c);
    CHECK(c == MPI_GROUP_EMPTY);
    CHECK(MPI_Group_free(&c) == MPI_SUCCESS && c == MPI_GROUP_NULL);
    MPI_Group_range_incl(world, 2, (int[][3]){{4, 1, -2}, {1, 3, 2}}, &c);
    CHECK_MEMBERS(c, "4213");
    MPI_Group_range_excl(world, 1, (int[][3]){{1, 4, 2}}, &c);
    CHECK_MEMBERS(c, "024");
    CHECK(compare(a, c) == MPI_SIMILAR && compare(a, b) == MPI_UNEQUAL && compare(a, a) == MPI_IDENT);
    MPI_Group_excl(world, 0, NULL, &c);
    CHECK_EQ(compare(c, world), MPI_IDENT);

    int ranks[3], rank;
    MPI_Group_translate_ranks(a, 3, (int[]){0, 1, MPI_PROC_NULL}, b, ranks);
    CHECK(ranks[0] == 2 && ranks[1] == MPI_UNDEFINED && ranks[2] == MPI_PROC_NULL);
    MPI_Group_rank(a, &rank);
    CHECK_EQ(rank, ((int[]){1, MPI_UNDEFINED, 2, MPI_UNDEFINED, 0})[world_rank()]);

    CHECK_ERROR(MPI_Group_incl(world, 2, ((int[]){1, 1}), &c), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Group_excl(world, 1, (int[]){5}, &c), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Group_incl(world, -1, ranks, &c), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Group_range_incl(world, 1, ((int[][3]){{0, 4, 0}}), &c), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Group_range_incl(world, 1, ((int[][3]){{0, INT32_MAX, 1}}), &c), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Group_translate_ranks(a, 1, (int[]){3}, b, ranks), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Group_size(MPI_GROUP_NULL, &rank), MPI_ERR_GROUP);
    return MPI_Finalize();
}
