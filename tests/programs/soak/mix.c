/* A seeded mix of point-to-point, collective and one-sided calls from several threads, with every byte
 * checked. Usage: mix SECONDS SEED
 *
 * A thread draws the same numbers on every rank, so all know what is sent without being told. */
#include <pthread.h>
#include <unistd.h>

#include "check.h"

enum { THREADS = 3, LONGEST = 1 << 18, MESSAGES = 6, ROUNDS_PER_LOOK = 8 };
/* Buffers fill up early on. Past that, a rank may not grow by more than this. */
enum { SETTLED_AFTER_SECONDS = 120, MOST_GROWTH_KIB = 16 << 10 };

typedef struct {
    uint64_t state, rounds, bytes;
    MPI_Comm comm;
    MPI_Win win;
    uint32_t *window, *out[MESSAGES], *in[MESSAGES], additions;
} Thread;

static int rank, size;
static double seconds;
static MPI_Datatype spaced;

static uint32_t draw(Thread *t, uint32_t below) {
    t->state = t->state * 6364136223846793005u + 1442695040888963407u;
    return (t->state >> 33) % below;
}

/* A count of words, as likely to be short as long. */
static int draw_count(Thread *t, int most) { return draw(t, 1 + (most >> draw(t, 19))); }

static uint32_t word(uint32_t key, int owner, int at) { return (key + owner * 7919u + at) * 2654435761u ^ key; }

static void fill(uint32_t *words, int count, int step, uint32_t key, int owner) {
    for (int i = 0; i < count; i++) words[i * step] = word(key, owner, i);
}

static void verify(Thread *t, const uint32_t *words, int count, int step, uint32_t key, int owner) {
    for (int i = 0; i < count; i++) CHECK_EQ(words[i * step], word(key, owner, i));
    t->bytes += 4 * count;
}

static MPI_Datatype type_of(int step) { return step == 1 ? MPI_UINT32_T : spaced; }

static void exchange(Thread *t) {
    int messages = 1 + draw(t, MESSAGES), shift = draw(t, size), to = (rank + shift) % size;
    int from = (rank + size - shift) % size, counts[MESSAGES], step = 1 + !draw(t, 4), probes = !draw(t, 3);
    uint32_t key = draw(t, 1 << 30);
    MPI_Request requests[2 * MESSAGES];
    for (int i = 0; i < messages; i++) {
        int out_step = 1 + !draw(t, 4);
        fill(t->out[i], counts[i] = draw_count(t, LONGEST), out_step, key + i, rank);
        (draw(t, 4) ? MPI_Isend : MPI_Issend)(t->out[i], counts[i], type_of(out_step), to, i % 2, t->comm, &requests[i]);
    }
    for (int i = 0; i < messages; i++) {
        MPI_Message message;
        if (probes) {
            MPI_Mprobe(from, MPI_ANY_TAG, t->comm, &message, MPI_STATUS_IGNORE);
            MPI_Imrecv(t->in[i], counts[i], type_of(step), &message, &requests[messages + i]);
        } else {
            MPI_Irecv(t->in[i], counts[i], type_of(step), from, i % 2, t->comm, &requests[messages + i]);
        }
    }
    MPI_Waitall(2 * messages, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < messages; i++) verify(t, t->in[i], counts[i], step, key + i, from);
}

static void broadcast(Thread *t) {
    int count = draw_count(t, LONGEST), root = draw(t, size), step = 1 + (draw(t, 2 * size) == rank);
    uint32_t key = draw(t, 1 << 30);
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == root) fill(t->in[0], count, step, key, root);
    if (draw(t, 2)) MPI_Bcast(t->in[0], count, type_of(step), root, t->comm);
    else MPI_Ibcast(t->in[0], count, type_of(step), root, t->comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    verify(t, t->in[0], count, step, key, root);
}

static void allreduce(Thread *t) {
    int count = draw_count(t, LONGEST), in_place = draw(t, 2);
    uint32_t key = draw(t, 1 << 30);
    fill(in_place ? t->in[0] : t->out[0], count, 1, key, rank);
    MPI_Allreduce(in_place ? MPI_IN_PLACE : t->out[0], t->in[0], count, MPI_UINT32_T, MPI_SUM, t->comm);
    for (int i = 0; i < count; i++)
        for (int other = 1; other < size; other++) t->in[0][i] -= word(key, other, i);
    verify(t, t->in[0], count, 1, key, 0);
}

static void alltoall_on(Thread *t, MPI_Comm comm) {
    int count = draw_count(t, LONGEST / size);
    uint32_t key = draw(t, 1 << 30);
    for (int to = 0; to < size; to++) fill(t->out[0] + to * count, count, 1, key + to, rank);
    MPI_Alltoall(t->out[0], count, MPI_UINT32_T, t->in[0], count, MPI_UINT32_T, comm);
    for (int from = 0; from < size; from++) verify(t, t->in[0] + from * count, count, 1, key + rank, from);
}

static void alltoall(Thread *t) { alltoall_on(t, t->comm); }

static void new_communicator(Thread *t) {
    MPI_Comm comm;
    MPI_Comm_split(t->comm, 0, rank, &comm);
    alltoall_on(t, comm);
    MPI_Comm_free(&comm);
}

static void put_and_get(Thread *t) {
    int count = draw_count(t, LONGEST), shift = draw(t, size), to = (rank + shift) % size, step = 1 + !draw(t, 4);
    uint32_t key = draw(t, 1 << 30);
    fill(t->out[0], count, 1, key, rank);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, t->win);
    MPI_Put(t->out[0], count, MPI_UINT32_T, to, 1, count, type_of(step), t->win);
    MPI_Win_fence(0, t->win);
    verify(t, t->window + 1, count, step, key, (rank + size - shift) % size);
    MPI_Get(t->in[0], count, MPI_UINT32_T, to, 1, count, type_of(step), t->win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, t->win);
    verify(t, t->in[0], count, 1, key, rank);
}

/* Every rank adds one to rank 0's counter, and between them they see each of its values once. */
static void count_up(Thread *t) {
    uint32_t one = 1, before, sum;
    MPI_Win_lock(draw(t, 2) ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, 0, 0, t->win);
    MPI_Fetch_and_op(&one, &before, MPI_UINT32_T, 0, 0, MPI_SUM, t->win);
    MPI_Win_unlock(0, t->win);
    before = 1u << (before - t->additions);
    MPI_Allreduce(&before, &sum, 1, MPI_UINT32_T, MPI_BOR, t->comm);
    CHECK_EQ(sum, (1u << size) - 1);
    t->additions += size;
}

static void *run(void *argument) {
    static void (*const calls[])(Thread *) = {exchange, exchange,    exchange, broadcast,       allreduce,
                                              alltoall, put_and_get, count_up, new_communicator};
    Thread *t = argument;
    double end = MPI_Wtime() + seconds;
    for (int goes_on = 1; goes_on;) {
        for (int i = 0; i < ROUNDS_PER_LOOK; i++, t->rounds++) calls[draw(t, COUNT_OF(calls))](t);
        goes_on = MPI_Wtime() < end;
        MPI_Bcast(&goes_on, 1, MPI_INT, 0, t->comm);
    }
    return NULL;
}

static long resident_kib(void) {
    long pages;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fscanf(file, "%*d %ld", &pages) == 1);
    fclose(file);
    return pages * (getpagesize() / 1024);
}

static uint32_t *words(void) { return memset(malloc(8 * LONGEST), 1, 8 * LONGEST); }

int main(int argc, char **argv) {
    static Thread threads[THREADS];
    pthread_t ids[THREADS];
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    rank = world_rank(), size = world_size(), seconds = atof(argv[1]);
    CHECK(provided == MPI_THREAD_MULTIPLE && size < 32);
    MPI_Type_create_resized(MPI_UINT32_T, 0, 8, &spaced);
    MPI_Type_commit(&spaced);
    for (int i = 0; i < THREADS; i++) {
        Thread *t = &threads[i];
        t->state = atoi(argv[2]) * THREADS + i;
        for (int j = 0; j < MESSAGES; j++) t->out[j] = words(), t->in[j] = words();
        MPI_Comm_dup(MPI_COMM_WORLD, &t->comm);
        MPI_Win_allocate(8 * LONGEST + 4, 4, MPI_INFO_NULL, t->comm, &t->window, &t->win);
        memset(t->window, 0, 8 * LONGEST + 4);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < THREADS; i++) CHECK_EQ(pthread_create(&ids[i], NULL, run, &threads[i]), 0);

    int settles = seconds > SETTLED_AFTER_SECONDS;
    if (settles) sleep(SETTLED_AFTER_SECONDS);
    long settled = resident_kib();
    uint64_t rounds = 0, bytes = 0;
    for (int i = 0; i < THREADS; i++) {
        pthread_join(ids[i], NULL);
        rounds += threads[i].rounds, bytes += threads[i].bytes;
    }
    long last = resident_kib();
    printf("rank %d: %lu rounds and %lu MiB were intact", rank, (unsigned long)rounds, (unsigned long)(bytes >> 20));
    printf(settles ? "; %ld MiB resident, from %ld\n" : "\n", last >> 10, settled >> 10);
    CHECK(!settles || last - settled < MOST_GROWTH_KIB);
    for (int i = 0; i < THREADS; i++) MPI_Win_free(&threads[i].win), MPI_Comm_free(&threads[i].comm);
    return MPI_Finalize();
}
