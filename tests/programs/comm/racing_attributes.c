/* Each value gets exactly one delete callback, and none while it is being copied, whatever other threads
 * and the callbacks themselves do to its attribute. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "check.h"

enum { THREADS = 3, ROUNDS = 2000, MOST = 2 * THREADS * ROUNDS };
static atomic_int deletions[MOST], copiers[MOST], made;
static MPI_Comm comm;
static int key;

/* Runs once, inside the next callback. */
static void (*interlude)(void);

static void *new_value(void) { return (void *)(intptr_t)made++; }

static void play(void) {
    void (*once)(void) = interlude;
    if (once) interlude = NULL, once();
    sched_yield();
}

static int copy_value(MPI_Comm from, int key, void *state, void *in, void *out, int *flag) {
    copiers[(intptr_t)in]++;
    play();
    CHECK_EQ(deletions[(intptr_t)in], 0);
    copiers[(intptr_t)in]--;
    *(void **)out = new_value();
    *flag = 1;
    return MPI_SUCCESS;
}

static int delete_value(MPI_Comm from, int key, void *value, void *state) {
    CHECK_EQ(deletions[(intptr_t)value]++, 0);
    CHECK_EQ(copiers[(intptr_t)value], 0);
    play();
    return MPI_SUCCESS;
}

static void set(void) { MPI_Comm_set_attr(comm, key, new_value()); }
static void set_twice(void) { set(), set(); }
static void delete(void) { MPI_Comm_delete_attr(comm, key); }
static void free_comm(void) { MPI_Comm_free(&comm); }

static void duplicate(void) {
    MPI_Comm copy;
    MPI_Comm_dup(comm, &copy);
    MPI_Comm_free(&copy);
}

static void (*second)(void);
static void *run_second(void *unused) { return second(), NULL; }

static void second_in_a_thread(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, run_second, NULL);
    pthread_join(thread, NULL);
}

static void begin(void) {
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    set();
}

static void end(void) {
    if (comm != MPI_COMM_NULL) free_comm();
    CHECK(!interlude);
    for (; made > 0; made--) CHECK_EQ(atomic_exchange(&deletions[made - 1], 0), 1);
}

/* The `inner` call is made while the callback of the `outer` one runs. */
static void nest(void (*outer)(void), void (*inner)(void), int in_a_thread) {
    begin();
    second = inner;
    interlude = in_a_thread ? second_in_a_thread : inner;
    outer();
    end();
}

static void *race(void *thread) {
    for (int round = 0; round < ROUNDS; round++) (thread == NULL ? duplicate : round % 5 ? set : delete)();
    return NULL;
}

static int set_again(MPI_Comm from, int key, void *value, void *state) { return MPI_Comm_set_attr(from, key, NULL); }

int main(void) {
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_create_keyval(copy_value, delete_value, &key, NULL);
    void (*changes[])(void) = {set, set_twice, delete};
    for (int i = 0; i < COUNT_OF(changes); i++) {
        for (int in_a_thread = 0; in_a_thread < 2; in_a_thread++) {
            nest(set, changes[i], in_a_thread);
            nest(delete, changes[i], in_a_thread);
            nest(free_comm, changes[i], in_a_thread);
        }
        nest(duplicate, changes[i], 1);
        nest(changes[i], duplicate, 1);
    }
    nest(delete, free_comm, 1);

    pthread_t threads[THREADS];
    begin();
    for (intptr_t i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, race, (void *)i);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    end();

    /* A callback that always leaves a new value is an error, not a hang. */
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, set_again, &key, NULL);
    begin();
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Comm_set_attr(comm, key, NULL), MPI_ERR_OTHER);
    return MPI_Finalize();
}
