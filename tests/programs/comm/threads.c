/* Threads that make communicators and run collectives at once neither deadlock nor cross messages. */
#include "members.h"
#include <pthread.h>

enum { THREADS = 4, ROUNDS = 40 };
static MPI_Comm parents[THREADS];

static void *work(void *argument) {
    int thread = (intptr_t)argument, size = world_size();
    MPI_Group world = group_of(MPI_COMM_WORLD);
    char tag[] = {'a' + thread, 0};
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Comm comm;
        switch ((round + thread) % 4) {
        case 0: MPI_Comm_dup(parents[thread], &comm); break;
        case 1: MPI_Comm_split(parents[thread], 0, -world_rank(), &comm); break;
        case 2: MPI_Comm_create_group(MPI_COMM_WORLD, world, thread, &comm); break;
        default: MPI_Comm_create_from_group(world, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
        }
        int mine = thread * 1000 + round, sum;
        MPI_Allreduce(&mine, &sum, 1, MPI_INT, MPI_SUM, comm);
        CHECK_EQ(sum, mine * size);
        use_and_free(comm);
    }
    return NULL;
}

int main(void) {
    int provided;
    pthread_t threads[THREADS];
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    for (int i = 0; i < THREADS; i++) MPI_Comm_dup(MPI_COMM_WORLD, &parents[i]);
    for (intptr_t i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    return MPI_Finalize();
}
