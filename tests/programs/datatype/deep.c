/* A type nested 300,000 deep is committed, sent, counted and freed on a small stack. */
#include "check.h"
#include <pthread.h>

enum { DEPTH = 300000 };

static void *nest(void *unused) {
    static char memory[3 * DEPTH + 2], got[DEPTH + 1];
    MPI_Datatype type, outer;
    MPI_Status status;
    int count;
    for (size_t i = 0; i < sizeof memory; i++) memory[i] = i % 127;
    MPI_Type_dup(MPI_CHAR, &type);
    for (int level = 1; level <= DEPTH; level++) {
        MPI_Aint places[] = {0, 3 * level + level % 2};
        MPI_Type_create_struct(2, (int[]){1, 1}, places, (MPI_Datatype[]){type, MPI_CHAR}, &outer);
        MPI_Type_free(&type);
        type = outer;
    }
    MPI_Type_commit(&type);
    MPI_Sendrecv(memory, 1, type, 0, 0, got, DEPTH + 1, MPI_CHAR, 0, 0, MPI_COMM_SELF, &status);
    for (int level = 0; level <= DEPTH; level++) CHECK_EQ(got[level], memory[3 * level + level % 2]);
    MPI_Pack_external("external32", memory, 1, type, memset(got, 0, sizeof got), sizeof got, &(MPI_Aint){0});
    CHECK_EQ(got[DEPTH], memory[3 * DEPTH]);
    MPI_Status_set_elements(&status, MPI_CHAR, 5);
    MPI_Get_elements(&status, type, &count);
    CHECK_EQ(count, 5);
    MPI_Type_free(&type);
    return unused;
}

int main(int argc, char **argv) {
    pthread_attr_t small;
    pthread_t thread;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &(int){0});
    pthread_attr_init(&small);
    CHECK(!pthread_attr_setstacksize(&small, 256 << 10) && !pthread_create(&thread, &small, nest, NULL));
    pthread_join(thread, NULL);
    return MPI_Finalize();
}
