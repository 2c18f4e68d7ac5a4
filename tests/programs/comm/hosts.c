/* Splitting by type when 5 ranks are dealt out over 2 hosts. */
#include "members.h"

int main(void) {
    MPI_Init(NULL, NULL);
    int types[] = {MPI_COMM_TYPE_SHARED, MPI_COMM_TYPE_HW_UNGUIDED}, me = world_rank();
    for (int i = 0; i < COUNT_OF(types); i++) {
        MPI_Comm comm;
        MPI_Comm_split_type(MPI_COMM_WORLD, types[i], 0, MPI_INFO_NULL, &comm);
        CHECK(rank_in(comm) == me / 2 && size_of(comm) == 3 - me % 2);
        use_and_free(comm);
    }
    return MPI_Finalize();
}
