/* Time and memory as one thing grows. Usage: scale CASE COUNT, in a folder that may be written to.
 * Rank 0 prints the seconds that the case took, and the most memory of any rank in KiB.
 *
 * While a case's objects are pending or have just been freed, rank 0 polls once for each of them. So any
 * cost of progress that follows what is or was alive makes the time quadratic. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define EACH(i) for (int i = 0; i < count; i++)

static int rank, size, count;
static char *program;
static MPI_Request *all;
static long *values;

/* Tests count the instructions of this function. */
__attribute__((noinline)) void poll_beside(void) {
    int found;
    EACH(i) MPI_Iprobe(rank, 0, MPI_COMM_SELF, &found, MPI_STATUS_IGNORE);
}

/* Lets rank 0 poll while the others wait. */
static void linger(void) {
    MPI_Barrier(WORLD);
    if (rank == 0) poll_beside();
    MPI_Barrier(WORLD);
}

/* Rank 0 starts all of its calls before the others start any. */
static void start_early(void (*start)(int)) {
    if (rank == 0) EACH(i) start(i);
    linger();
    if (rank != 0) EACH(i) start(i);
    MPI_Waitall(count, all, MPI_STATUSES_IGNORE);
}

static void ring(void) {
    EACH(lap)
    MPI_Sendrecv(&lap, 1, MPI_INT, (rank + 1) % size, 0, values, 1, MPI_INT, (rank + size - 1) % size, 0, WORLD,
                 MPI_STATUS_IGNORE);
}

/* Messages come in the opposite order to their receives. */
static void start_message(int i) {
    if (rank == 0) MPI_Irecv(&values[i], 1, MPI_LONG, 1, i, WORLD, &all[i]);
    else MPI_Isend(&values[i], 1, MPI_LONG, 0, count - 1 - i, WORLD, &all[i]);
}
static void requests(void) { start_early(start_message); }

static void start_freed(int i) {
    if (rank == 0) MPI_Issend(&values[i], 1, MPI_LONG, 1, 0, WORLD, &all[i]), MPI_Request_free(&all[i]);
    else MPI_Irecv(&values[i], 1, MPI_LONG, 0, 0, WORLD, &all[i]);
}
static void freed_requests(void) { start_early(start_freed); }

/* More sends than there is credit for, which are then received one at a time. */
static void backlog(void) {
    static char message[64];
    if (rank == 0) EACH(i) MPI_Isend(message, sizeof message, MPI_CHAR, 1, 0, WORLD, &all[i]);
    linger();
    if (rank == 0) MPI_Waitall(count, all, MPI_STATUSES_IGNORE);
    else EACH(i) MPI_Recv(message, sizeof message, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

static MPI_Comm copy;
static void start_collective(int i) { MPI_Iallreduce(MPI_IN_PLACE, &values[i], 1, MPI_LONG, MPI_SUM, copy, &all[i]); }
static void collectives(void) { start_early(start_collective); }

/* Only its rank 0 could finish alone, so the order of the ranks is reversed. */
static MPI_Comm *comms;
static void start_duplicate(int i) { MPI_Comm_idup(copy, &comms[i], &all[i]); }
static void communicators(void) {
    comms = malloc(count * sizeof *comms);
    start_early(start_duplicate);
    EACH(i) MPI_Comm_free(&comms[i]);
    linger();
}

static MPI_File file;
static void start_write(int i) {
    MPI_File_iwrite_at_all(file, sizeof(long) * (2L * i + rank), &values[i], 1, MPI_LONG, &all[i]);
}
static void files(void) {
    MPI_File_open(WORLD, "scale.data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    start_early(start_write);
    MPI_File_close(&file);
}

/* Accumulates in one epoch, and then gets with a request each. */
static void one_sided(void) {
    MPI_Win win;
    long one = 1, sum = 0;
    MPI_Win_create(&sum, sizeof sum, 1, MPI_INFO_NULL, WORLD, &win);
    MPI_Win_lock_all(0, win);
    if (rank == 0) EACH(i) MPI_Accumulate(&one, 1, MPI_LONG, 1, 0, 1, MPI_LONG, MPI_SUM, win);
    MPI_Win_flush_all(win);
    if (rank == 0) EACH(i) MPI_Rget(&values[i], 1, MPI_LONG, 1, 0, 1, MPI_LONG, win, &all[i]);
    linger();
    if (rank == 0) MPI_Waitall(count, all, MPI_STATUSES_IGNORE);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
}

static void windows(void) {
    MPI_Win *wins = malloc(count * sizeof *wins);
    EACH(i) MPI_Win_create(&values[i], sizeof *values, 1, MPI_INFO_NULL, WORLD, &wins[i]);
    linger();
    EACH(i) if (i != 0) MPI_Win_free(&wins[i]);
    linger();
    MPI_Win_free(&wins[0]);
}

static void spawns(void) {
    EACH(i) {
        MPI_Comm child;
        MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &child, MPI_ERRCODES_IGNORE);
        MPI_Comm_disconnect(&child);
    }
    linger();
}

/* Makes an irregular type, and sends it. */
static void blocks(void) {
    int *places = malloc(count * sizeof *places);
    MPI_Datatype type;
    EACH(i) places[i] = 4 * i + i % 3;
    MPI_Type_create_indexed_block(count, 1, places, MPI_CHAR, &type);
    MPI_Type_commit(&type);
    MPI_Bcast(values, 1, type, 0, WORLD);
    MPI_Type_free(&type);
}

static long peak_kib(void) {
    char line[256];
    long peak = -1;
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status)) sscanf(line, "VmHWM: %ld", &peak);
    return peak;
}

int main(int argc, char **argv) {
    const struct { const char *name; void (*run)(void); } cases[] = {
        {"ring", ring}, {"requests", requests}, {"freed-requests", freed_requests}, {"backlog", backlog},
        {"collectives", collectives}, {"communicators", communicators}, {"files", files}, {"one-sided", one_sided},
        {"windows", windows}, {"spawns", spawns}, {"blocks", blocks}};
    MPI_Comm parent;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL) return MPI_Comm_disconnect(&parent), MPI_Finalize();
    void (*run)(void) = NULL;
    for (size_t i = 0; argc == 3 && i < sizeof cases / sizeof *cases; i++)
        if (!strcmp(argv[1], cases[i].name)) run = cases[i].run;
    if (!run) return fputs("usage: scale CASE COUNT\n", stderr), 2;

    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    program = argv[0], count = atoi(argv[2]);
    all = malloc(count * sizeof *all), values = calloc(count, sizeof *values);
    MPI_Comm_split(WORLD, 0, -rank, &copy);
    double seconds = -MPI_Wtime();
    run();
    seconds += MPI_Wtime();
    long peak = peak_kib(), most;
    MPI_Reduce(&peak, &most, 1, MPI_LONG, MPI_MAX, 0, WORLD);
    if (rank == 0) printf("%.4f %ld\n", seconds, most);
    return MPI_Finalize();
}
