/* Sums that depend on their order. Checks that every rank, form and count gets the same bits, and prints them. */
#include "forms.h"

int main(int argc, char **argv) {
    static const double terms[] = {1e16, 1, -1e16, 1, 0.1, 3e15, -0.7};
    enum { TERMS = COUNT_OF(terms), MOST = 5000 * TERMS };
    static double in[MOST], out[MOST], first[TERMS];
    MPI_Init(&argc, &argv);
    for (int i = 0; i < MOST; i++) in[i] = terms[(world_rank() + i) % (i % TERMS ? TERMS : 4) % TERMS];
    for (int i = TERMS; i < MOST; i++) in[i] = in[i % TERMS];
    MPI_Allreduce(in, first, TERMS, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    memcpy(out, first, sizeof first);
    MPI_Bcast(out, TERMS, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    CHECK(!memcmp(out, first, sizeof first));

    for (int round = 0; round < 2; round++)
        for (form = 0; form < FORMS; form++)
            for (int count = 1; count < MOST; count *= 8) {
                RUN(Allreduce, Iallreduce, in, out, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
                for (int i = 0; i < count; i++) CHECK(!memcmp(&out[i], &first[i % TERMS], sizeof *out));
                RUN(Reduce, Ireduce, in, out, count, MPI_DOUBLE, MPI_SUM, count % world_size(), MPI_COMM_WORLD);
                for (int i = 0; i < count; i++) CHECK(!memcmp(&out[i], &first[i % TERMS], sizeof *out));
            }
    for (int i = 0; i < TERMS && world_rank() == 0; i++) printf("%a\n", first[i]);
    return MPI_Finalize();
}
