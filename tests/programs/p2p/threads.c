/* ranks: 2. MPI_THREAD_MULTIPLE. */
#include "p2p.h"
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum { THREADS = 4, ROUNDS = 150, JOBS = 2000 };

static void on_threads(void *(*work)(void *)) {
    pthread_t threads[THREADS];
    for (intptr_t i = 0; i < THREADS; i++) CHECK(!pthread_create(&threads[i], NULL, work, (void *)i));
    for (int i = 0; i < THREADS; i++) CHECK(!pthread_join(threads[i], NULL));
}

static void *ping_pong(void *argument) {
    int tag = (intptr_t)argument, is_main;
    unsigned char *data = malloc(LARGE);
    MPI_Is_thread_main(&is_main);
    CHECK(!is_main);
    for (int round = 0; round < ROUNDS; round++) {
        int bytes = 1 << round % 18, seed = round * THREADS + tag;
        if (round % 2 == rank) {
            (round % 3 ? MPI_Send : MPI_Ssend)(fill(data, bytes, seed), bytes, MPI_BYTE, 1 - rank, tag, WORLD);
        } else {
            MPI_Recv(data, bytes, MPI_BYTE, 1 - rank, tag, WORLD, MPI_STATUS_IGNORE);
            CHECK(holds(data, bytes, seed));
        }
    }
    free(data);
    return NULL;
}

/* A thread that is asleep in a receive is woken by another thread of its own process. */
static void *to_own_process(void *argument) {
    int thread = (intptr_t)argument, value = -1;
    for (int round = 0; round < 5; round++) {
        if (thread % 2) {
            usleep(20000);
            MPI_Ssend(&round, 1, MPI_INT, rank, thread / 2, WORLD);
        } else {
            MPI_Recv(&value, 1, MPI_INT, rank, thread / 2, WORLD, MPI_STATUS_IGNORE);
            CHECK_EQ(value, round);
        }
    }
    return NULL;
}

static atomic_int times_taken[JOBS];

static void *take_jobs(void *unused) {
    for (int job;;) {
        MPI_Message message;
        MPI_Status status;
        MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &message, &status);
        MPI_Mrecv(&job, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
        CHECK_EQ(job, status.MPI_TAG);
        if (job >= JOBS) return NULL;
        times_taken[job]++;
    }
}

static void each_message_goes_to_one_thread(void) {
    for (int job = 0; rank == 0 && job < JOBS + THREADS; job++) MPI_Send(&job, 1, MPI_INT, 1, job, WORLD);
    if (rank == 1) on_threads(take_jobs);
    for (int job = 0; rank == 1 && job < JOBS; job++) CHECK_EQ(times_taken[job], 1);
}

static void *wait_to_be_cancelled(void *request) {
    MPI_Status status;
    MPI_Wait(request, &status);
    CHECK(cancelled(&status));
    return NULL;
}

static void cancel_while_another_waits(int pause_us) {
    int value;
    pthread_t waiter;
    MPI_Request request;
    MPI_Irecv(&value, 1, MPI_INT, 1 - rank, 0, WORLD, &request);
    MPI_Request copy = request;
    CHECK(!pthread_create(&waiter, NULL, wait_to_be_cancelled, &request));
    usleep(pause_us);
    MPI_Cancel(&copy);
    CHECK(!pthread_join(waiter, NULL));
}

int main(void) {
    int provided, queried;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    MPI_Query_thread(&queried);
    CHECK(provided == MPI_THREAD_MULTIPLE && queried == provided);
    rank = world_rank();
    size = world_size();
    RUN(on_threads(ping_pong));
    RUN(on_threads(to_own_process));
    RUN(each_message_goes_to_one_thread());
    RUN(cancel_while_another_waits(0));
    RUN(cancel_while_another_waits(100000));
    return MPI_Finalize();
}
