/* ranks: 5 to 16. Timers kill ranks in the middle of every kind of call, and of the recovery from an earlier death.
 * The others check what they get, shrink, and spawn replacements. Some epochs end with a revocation instead.
 *
 * Usage: mayhem EPOCHS SECONDS SEED FILE. It stops at whichever limit comes first. */
#include <dirent.h>

#include "activities.h"

/* Rank 0 is spared in every other stretch of epochs, so that what it leaks adds up. */
enum { STRETCH = 300, MOST_DESCRIPTORS = 200, UNTOUCHED = 0x5a };

/* What a new rank is told. */
static struct {
    double end;
    int epoch, ranks, replaced;
} job;
static char **arguments;

static int descriptors(void) {
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

/* Ends a step that every rank of the job takes. */
static int step(int went_well) { return all_agree(everyone, (went_well && !has_given_up) || give_up()) || give_up(); }

static int derive(void) {
    int rank = rank_in(everyone), size = size_of(everyone), periodic = 1, went_well;
    MPI_Request request;
    MPI_Group group;
    MPI_Comm both;
    switch (draw(7)) {
    case 0: return step(goes_on() && WORKS(MPI_Comm_dup(everyone, &derived)));
    case 1: return step(goes_on() && WORKS(MPI_Comm_split(everyone, rank % 2, -rank, &derived)));
    case 2: return step(goes_on() && WORKS(MPI_Cart_create(everyone, 1, &size, &periodic, 1, &derived)));
    case 3:
        went_well = WORKS(MPI_Comm_idup(everyone, &both, &request)) && wait_for(&request);
        if (went_well) derived = both;
        return step(went_well);
    case 4:
        MPI_Comm_group(everyone, &group);
        went_well = goes_on() && WORKS(MPI_Comm_create_group(everyone, group, 3, &derived));
        MPI_Group_free(&group);
        return step(went_well);
    case 5:
        if (!step(WORKS(MPI_Comm_split(everyone, rank % 2, 0, &half)))) return 0;
        went_well = goes_on() && WORKS(MPI_Intercomm_create(half, 0, everyone, !(rank % 2), 5, &both));
        MPI_Comm local = half;
        if (went_well) MPI_Comm_free(&local), half = both;
        return step(went_well) && step(goes_on() && WORKS(MPI_Intercomm_merge(half, rank % 2, &derived)));
    default: return step(WORKS(MPI_Comm_split_type(everyone, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &derived)));
    }
}

static int open_window(void) {
    static uint32_t own[LONGEST];
    int allocates = draw(2);
    exposed = own;
    int went_well = goes_on() && WORKS(allocates ? MPI_Win_allocate(sizeof own, 4, MPI_INFO_NULL, everyone, &exposed, &win)
                                                 : MPI_Win_create(own, sizeof own, 4, MPI_INFO_NULL, everyone, &win));
    if (went_well) MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN), exposed[0] = exposed[1] = 0;
    return step(went_well);
}

static int open_file(void) {
    int is_atomic = draw(2);
    return step(goes_on() && WORKS(MPI_File_open(everyone, arguments[4], MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file))) &&
           step(WORKS(MPI_File_set_atomicity(file, is_atomic)));
}

/* Makes an object, uses it and frees it. After a failure the buffers are the program's again. */
static int play_round(void) {
    int (*const accesses[])(MPI_Comm) = {with_fences, with_neighbours, with_a_lock, with_atomics};
    int kind = draw(8), turns = 1 + draw(12);
    int (*activity)(MPI_Comm) = kind < 2 ? accesses[draw(4)] : kind == 2 ? with_the_file : communicate;
    int is_made = kind < 2 ? open_window() : kind == 2 ? open_file() : kind < 5 ? derive() : 1, went_well = is_made;
    while (went_well && turns--) went_well = goes_on() && activity(derived == MPI_COMM_NULL ? everyone : derived);
    if (!went_well) give_up();
    memset(out, 0xee, sizeof out), memset(in, UNTOUCHED, sizeof in);
    went_well = is_made && step(went_well);
    if (win != MPI_WIN_NULL) WORKS(MPI_Win_free(&win));
    if (file != MPI_FILE_NULL) WORKS(MPI_File_close(&file));
    if (half != MPI_COMM_NULL) MPI_Comm_free(&half);
    if (derived != MPI_COMM_NULL) MPI_Comm_free(&derived);
    CHECK(win == MPI_WIN_NULL && file == MPI_FILE_NULL && derived == MPI_COMM_NULL);
    return went_well;
}

/* Makes `everyone` of the old ranks and the new, if all live. A new rank that is not taken on kills itself. */
static int unite(MPI_Comm both, int is_new) {
    MPI_Comm whole = MPI_COMM_NULL;
    MPI_Comm_set_errhandler(both, MPI_ERRORS_RETURN);
    int root = is_new ? 0 : rank_in(both) == 0 ? MPI_ROOT : MPI_PROC_NULL;
    int went_well = WORKS(MPI_Bcast(&job, sizeof job, MPI_BYTE, root, both)) && WORKS(MPI_Barrier(both)) &&
                    WORKS(MPI_Intercomm_merge(both, is_new, &whole));
    if (!went_well && is_new) raise(SIGKILL);
    if (!went_well) MPIX_Comm_revoke(both);
    /* Each group hears only the other's flags, and so its own in the second agreement. */
    int others_went_well = all_agree(both, went_well);
    went_well = all_agree(both, others_went_well) && others_went_well;
    if (!went_well && is_new) raise(SIGKILL);
    MPI_Comm_free(&both);
    if (went_well && !is_new) MPI_Comm_free(&everyone);
    if (went_well) everyone = whole;
    if (!went_well && whole != MPI_COMM_NULL) MPI_Comm_free(&whole);
    return went_well;
}

static void repair(void) {
    for (;;) {
        MPI_Comm both = MPI_COMM_NULL;
        shrink(&everyone);
        int missing = job.ranks - size_of(everyone);
        if (missing == 0) return;
        job.replaced += missing;
        int code = MPI_Comm_spawn(arguments[0], arguments + 1, missing, MPI_INFO_NULL, 0, everyone, &both, MPI_ERRCODES_IGNORE);
        if (all_agree(everyone, error_class(code) != MPI_ERR_SPAWN && WORKS(code))) {
            if (unite(both, 0)) return;
        } else if (both != MPI_COMM_NULL) {
            MPI_Comm_free(&both);
        }
    }
}

/* Chooses who is to die or to give up, and when. A second death comes soon after the first. */
static void plan_trouble(timer_t timer) {
    int rank = rank_in(everyone), spared = job.epoch / STRETCH % 2, victims = draw(3);
    long nanoseconds = 1000L * (1 + draw(30000));
    revocation_time = victims == 0 && (int)draw(job.ranks) == rank ? now() + nanoseconds * 1e-9 : 0;
    for (; victims > 0; victims--, nanoseconds += 1000L * draw_count(60000))
        if (spared + (int)draw(job.ranks - spared) == rank)
            timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = nanoseconds}, NULL);
}

int main(int argc, char **argv) {
    MPI_Comm parent;
    timer_t timer;
    MPI_Init(&argc, &argv);
    return_errors();
    arguments = argv;
    CHECK(timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL}, &timer) == 0);
    MPI_Comm_get_parent(&parent);
    if (parent == MPI_COMM_NULL) {
        job.end = now() + atof(argv[2]), job.ranks = world_size();
        MPI_Comm_dup(MPI_COMM_WORLD, &everyone);
    } else {
        unite(parent, 1);
    }
    for (;;) {
        int is_early = job.epoch < atoi(argv[1]) && now() < job.end;
        timer_settime(timer, 0, &(struct itimerspec){0}, NULL);
        CHECK(descriptors() < MOST_DESCRIPTORS);
        memset(in, UNTOUCHED, sizeof in);
        if (WORKS(MPIX_Comm_agree(everyone, &is_early))) {
            if (!is_early) break;
            state = (uint64_t)atoi(argv[3]) << 32 | ++job.epoch, has_given_up = 0;
            draw(1), draw(1);
            plan_trouble(timer);
            while (play_round()) {}
        }
        repair();
        for (int i = 0; i < WORDS; i++) CHECK_EQ(in[i], UNTOUCHED * 0x01010101u);
    }
    if (rank_in(everyone) == 0) printf("%d epochs, and %d ranks replaced\n", job.epoch, job.replaced);
    return MPI_Finalize();
}
