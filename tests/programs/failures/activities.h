/* The calls that mayhem.c interrupts. Each activity checks every byte that it is told has come, and says whether it
 * went well. All ranks draw the same numbers, so each knows what the others send. */
#include <time.h>

#include "failures.h"

enum { MOST_RANKS = 16, LONGEST = 1 << 16, WORDS = LONGEST * 2 };
#define WORD MPI_UINT32_T

static uint64_t state;
static uint32_t out[WORDS], in[WORDS], *exposed, key;
/* The whole job, and what the present round has made of it. */
static MPI_Comm everyone, half = MPI_COMM_NULL, derived = MPI_COMM_NULL;
static MPI_Win win = MPI_WIN_NULL;
static MPI_File file = MPI_FILE_NULL;
/* When this rank is to give up for no reason, if it is. */
static double revocation_time;
static int has_given_up;

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_REALTIME, &t);
    return t.tv_sec + t.tv_nsec * 1e-9;
}

static uint32_t draw(uint32_t below) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (state >> 33) % below;
}

/* A number from 1 to `most`, as likely to be small as large. */
static int draw_count(int most) {
    int limit = 1 + (most - 1) / (1 << draw(14));
    return 1 + draw(limit);
}

static uint32_t word(int owner, int at) { return (key + owner * 7919u + at) * 2654435761u ^ key; }

static void fill(int count, int owner) {
    key = draw(1 << 30);
    for (int i = 0; i < count; i++) out[i] = word(owner, i), in[i] = 0;
}

/* Checks that `words` is the sum of what the ranks from `first` to `last` have at `start` and after. */
static int holds(const uint32_t *words, int count, int first, int last, int start) {
    for (int i = 0; i < count; i++) {
        uint32_t sum = 0;
        for (int owner = first; owner <= last; owner++) sum += word(owner, start + i);
        CHECK_EQ(words[i], sum);
    }
    return 1;
}

/* Releases every rank that may be waiting for this one. */
static int give_up(void) {
    has_given_up = 1;
    if (win != MPI_WIN_NULL) MPIX_Win_revoke(win);
    if (file != MPI_FILE_NULL) MPIX_File_revoke(file);
    if (half != MPI_COMM_NULL) MPIX_Comm_revoke(half);
    if (derived != MPI_COMM_NULL) MPIX_Comm_revoke(derived);
    MPIX_Comm_revoke(everyone);
    return 0;
}

static int goes_on(void) { return !has_given_up && (!revocation_time || now() < revocation_time || give_up()); }

static int wait_for(MPI_Request *request) {
    goes_on();
    int code = MPI_Wait(request, MPI_STATUS_IGNORE);
    if (error_class(code) == MPIX_ERR_PROC_FAILED_PENDING) give_up(), code = MPI_Wait(request, MPI_STATUS_IGNORE);
    return WORKS(code) || give_up();
}

static int wait_for_both(MPI_Request *requests) {
    MPI_Status statuses[2];
    int code = MPI_Waitall(2, requests, statuses);
    if (code == MPI_SUCCESS) return 1;
    CHECK_ERROR(code, MPI_ERR_IN_STATUS);
    give_up(), wait_for(requests), wait_for(requests + 1);
    return 0;
}

static int start_once(MPI_Request *request) {
    int went_well = WORKS(MPI_Start(request)) && wait_for(request);
    CHECK_ERROR(MPI_Request_free(request), MPI_SUCCESS);
    return went_well;
}

static int exchange(MPI_Comm comm) {
    int rank = rank_in(comm), size = size_of(comm), shift = draw(size), count = draw_count(WORDS), tag = draw(1 << 30);
    int to = (rank + shift) % size, from = (rank + size - shift) % size, source = draw(3) ? from : MPI_ANY_SOURCE;
    int how = draw(6), went_well;
    MPI_Request requests[2];
    MPI_Message message;
    fill(count, rank);
    if (how == 0) {
        went_well = WORKS(MPI_Sendrecv(out, count, WORD, to, tag, in, count, WORD, source, tag, comm, MPI_STATUS_IGNORE));
    } else if (how == 1) {
        int parts = count % 4 ? 1 : 4;
        MPI_Psend_init(out, parts, count / parts, WORD, to, tag, comm, MPI_INFO_NULL, &requests[0]);
        MPI_Precv_init(in, parts, count / parts, WORD, from, tag, comm, MPI_INFO_NULL, &requests[1]);
        MPI_Startall(2, requests);
        for (int part = 0; part < parts; part++) MPI_Pready(part, requests[0]);
        went_well = wait_for(requests + 1) & wait_for(requests);
        for (int i = 0; i < 2; i++) CHECK_ERROR(MPI_Request_free(&requests[i]), MPI_SUCCESS);
    } else {
        CHECK_ERROR((draw(3) ? MPI_Isend : MPI_Issend)(out, count, WORD, to, tag, comm, requests), MPI_SUCCESS);
        if (how == 2) {
            MPI_Irecv(in, count, WORD, source, tag, comm, requests + 1);
            went_well = wait_for_both(requests);
        } else if (how == 3) {
            went_well = WORKS(MPI_Mprobe(source, tag, comm, &message, MPI_STATUS_IGNORE)) &&
                        WORKS(MPI_Mrecv(in, count, WORD, &message, MPI_STATUS_IGNORE));
        } else if (how == 4) {
            went_well = WORKS(MPI_Recv_init(in, count, WORD, source, tag, comm, requests + 1)) && start_once(requests + 1);
        } else {
            went_well = WORKS(MPI_Recv(in, count, WORD, source, tag, comm, MPI_STATUS_IGNORE));
        }
        if (went_well) holds(in, count, from, from, 0);
        return (went_well || give_up()) & wait_for(requests);
    }
    return went_well && holds(in, count, from, from, 0);
}

/* In its blocking, nonblocking or persistent form. */
#define COLLECTIVE(Name, name, ...)                                                          \
    (form == 0   ? WORKS(MPI_I##name(__VA_ARGS__, &request)) && wait_for(&request)           \
     : form == 1 ? WORKS(MPI_##Name##_init(__VA_ARGS__, MPI_INFO_NULL, &request)) && start_once(&request) \
                 : WORKS(MPI_##Name(__VA_ARGS__)))

static int collective(MPI_Comm comm) {
    int rank = rank_in(comm), size = size_of(comm), root = draw(size), form = draw(5), which = draw(10);
    int count = draw_count(which < 5 ? WORDS : WORDS / MOST_RANKS), last = size - 1, went_well;
    MPI_Request request;
    fill(which < 5 ? count : count * size, rank);
    switch (which) {
    case 0: return COLLECTIVE(Barrier, barrier, comm);
    case 1:
        return COLLECTIVE(Bcast, bcast, rank == root ? out : in, count, WORD, root, comm) &&
               (rank == root || holds(in, count, root, root, 0));
    case 2: return COLLECTIVE(Allreduce, allreduce, out, in, count, WORD, MPI_SUM, comm) && holds(in, count, 0, last, 0);
    case 3:
        return COLLECTIVE(Reduce, reduce, out, in, count, WORD, MPI_SUM, root, comm) &&
               (rank != root || holds(in, count, 0, last, 0));
    case 4: return COLLECTIVE(Scan, scan, out, in, count, WORD, MPI_SUM, comm) && holds(in, count, 0, rank, 0);
    case 5:
        return COLLECTIVE(Reduce_scatter_block, reduce_scatter_block, out, in, count, WORD, MPI_SUM, comm) &&
               holds(in, count, 0, last, rank * count);
    case 6:
        return COLLECTIVE(Scatter, scatter, out, count, WORD, in, count, WORD, root, comm) &&
               holds(in, count, root, root, rank * count);
    case 7:
        went_well = COLLECTIVE(Gather, gather, out, count, WORD, in, count, WORD, root, comm);
        if (rank != root) return went_well;
        break;
    case 8: went_well = COLLECTIVE(Allgather, allgather, out, count, WORD, in, count, WORD, comm); break;
    default: went_well = COLLECTIVE(Alltoall, alltoall, out, count, WORD, in, count, WORD, comm);
    }
    for (int i = 0; went_well && i < size; i++) holds(in + i * count, count, i, i, which == 9 ? rank * count : 0);
    return went_well;
}

static int communicate(MPI_Comm comm) { return draw(3) ? collective(comm) : exchange(comm); }

static int with_fences(MPI_Comm comm) {
    int rank = rank_in(comm), size = size_of(comm), count = draw_count(LONGEST);
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    fill(count, rank);
    return WORKS(MPI_Win_fence(0, win)) && WORKS(MPI_Put(out, count, WORD, next, 0, count, WORD, win)) && goes_on() &&
           WORKS(MPI_Win_fence(0, win)) && holds(exposed, count, previous, previous, 0) &&
           WORKS(MPI_Get(in, count, WORD, next, 0, count, WORD, win)) && WORKS(MPI_Win_fence(MPI_MODE_NOSUCCEED, win)) &&
           holds(in, count, rank, rank, 0);
}

static int with_neighbours(MPI_Comm comm) {
    int rank = rank_in(comm), size = size_of(comm), count = draw_count(LONGEST);
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    MPI_Group all, origin, target;
    MPI_Comm_group(comm, &all);
    MPI_Group_incl(all, 1, &previous, &origin);
    MPI_Group_incl(all, 1, &next, &target);
    fill(count, rank);
    int went_well = WORKS(MPI_Win_post(origin, 0, win)) && WORKS(MPI_Win_start(target, 0, win)) &&
                    WORKS(MPI_Put(out, count, WORD, next, 0, count, WORD, win)) && goes_on() &&
                    WORKS(MPI_Win_complete(win)) && WORKS(MPI_Win_wait(win));
    MPI_Group_free(&all), MPI_Group_free(&origin), MPI_Group_free(&target);
    return went_well && holds(exposed, count, previous, previous, 0);
}

/* Two counters are equal whenever the lock is free. */
static int with_a_lock(MPI_Comm comm) {
    int target = draw(size_of(comm));
    if (!(WORKS(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win)) && WORKS(MPI_Get(in, 2, WORD, target, 0, 2, WORD, win)) &&
          WORKS(MPI_Win_flush(target, win))))
        return 0;
    CHECK_EQ(in[0], in[1]);
    out[0] = in[0] + 1;
    return WORKS(MPI_Put(out, 1, WORD, target, 0, 1, WORD, win)) && WORKS(MPI_Win_flush(target, win)) && goes_on() &&
           WORKS(MPI_Put(out, 1, WORD, target, 1, 1, WORD, win)) && WORKS(MPI_Win_unlock(target, win));
}

static int with_atomics(MPI_Comm comm) {
    int rank = rank_in(comm), next = (rank + 1) % size_of(comm), count = draw_count(LONGEST);
    MPI_Request request;
    fill(count, rank);
    return WORKS(MPI_Win_lock_all(0, win)) && WORKS(MPI_Accumulate(out, count, WORD, next, 0, count, WORD, MPI_REPLACE, win)) &&
           WORKS(MPI_Rget_accumulate(out, count, WORD, in, count, WORD, next, 0, count, WORD, MPI_SUM, win, &request)) &&
           wait_for(&request) && holds(in, count, rank, rank, 0) && WORKS(MPI_Win_unlock_all(win));
}

static int with_the_file(MPI_Comm comm) {
    int rank = rank_in(comm), size = size_of(comm), next = (rank + 1) % size, run = draw_count(256), runs = draw_count(32);
    int count = run * runs, is_ordered = !draw(3), went_well;
    MPI_Datatype comb;
    fill(count, rank);
    if (is_ordered) {
        return WORKS(MPI_File_set_view(file, 0, WORD, WORD, "native", MPI_INFO_NULL)) &&
               WORKS(MPI_File_write_ordered(file, out, count, WORD, MPI_STATUS_IGNORE)) && WORKS(MPI_Barrier(comm)) &&
               WORKS(MPI_File_read_at(file, next * count, in, count, WORD, MPI_STATUS_IGNORE)) &&
               holds(in, count, next, next, 0) && WORKS(MPI_File_read_shared(file, in, 1, WORD, MPI_STATUS_IGNORE)) &&
               WORKS(MPI_Barrier(comm));
    }
    MPI_Type_vector(runs, run, run * size, WORD, &comb);
    MPI_Type_commit(&comb);
    went_well = WORKS(MPI_File_set_view(file, 4 * run * rank, WORD, comb, "native", MPI_INFO_NULL)) &&
                WORKS(MPI_File_write_all(file, out, count, WORD, MPI_STATUS_IGNORE)) && WORKS(MPI_Barrier(comm)) &&
                WORKS(MPI_File_set_view(file, 4 * run * next, WORD, comb, "native", MPI_INFO_NULL)) &&
                WORKS(MPI_File_read_all(file, in, count, WORD, MPI_STATUS_IGNORE)) && holds(in, count, next, next, 0) &&
                WORKS(MPI_Barrier(comm));
    MPI_Type_free(&comb);
    return went_well;
}
