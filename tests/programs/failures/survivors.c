/* Ranks fail in the middle of collectives, twice, and the others go on with right sums.
 *
 * Usage: survivors [hosts]. The last rank and then the first kill themselves. With `hosts`, the caller takes ranks
 * away after each line of output, and in the end new ones are spawned in their place. */
#include "failures.h"

static void add_up(MPI_Comm comm) {
    int one = 1, count = 0;
    CHECK_ERROR(MPI_Allreduce(&one, &count, 1, MPI_INT, MPI_SUM, comm), MPI_SUCCESS);
    CHECK_EQ(count, size_of(comm));
    if (rank_in(comm) == 0) printf("%d ranks\n", count), fflush(stdout);
}

static void join(MPI_Comm both, int is_new) {
    MPI_Comm whole;
    CHECK_ERROR(MPI_Intercomm_merge(both, is_new, &whole), MPI_SUCCESS);
    add_up(whole);
}

int main(int argc, char **argv) {
    MPI_Comm comm, both;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&both);
    if (both != MPI_COMM_NULL) return join(both, 1), MPI_Finalize();
    return_errors();
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    for (int losses = 0; losses < 2; losses++) {
        int size = size_of(comm), one = 1, count, is_victim = argc == 1 && rank_in(comm) == (losses ? 0 : size - 1);
        for (int round = 0; WORKS(MPI_Allreduce(&one, &count, 1, MPI_INT, MPI_SUM, comm)); round++) {
            CHECK_EQ(count, size);
            if (round == 0 && rank_in(comm) == 0) printf("%d ranks\n", count), fflush(stdout);
            if (round == 20 && is_victim) raise(SIGKILL);
        }
        MPIX_Comm_revoke(comm);
        shrink(&comm);
        CHECK(size_of(comm) < size);
    }
    CHECK(all_agree(comm, 1));
    add_up(comm);
    if (argc > 1) {
        int missing = world_size() - size_of(comm);
        CHECK_ERROR(MPI_Comm_spawn(argv[0], NULL, missing, MPI_INFO_NULL, 0, comm, &both, MPI_ERRCODES_IGNORE), MPI_SUCCESS);
        join(both, 0);
    }
    return MPI_Finalize();
}
