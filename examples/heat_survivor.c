/* The plate of heat.c, in a program that outlives its ranks and prints the same result.
 *
 * Every few steps each rank keeps a copy of its band and gives one to the next rank. After a failure the survivors
 * share out the rows anew from those copies, and repeat the steps since. Only the loss of two neighbours between
 * checkpoints is fatal.
 *
 * Usage: mpirun --with-ft ulfm heat_survivor [SIDE [STEPS [RANK...]]]. Each RANK kills itself on the way. */
#include <math.h>
#include <mpi-ext.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SIDE = 40000, MAX_STEPS = 1000000000, STEPS_PER_CHECKPOINT = 50 };
static const double UNITS_PER_DEGREE = 1e6;

/* The plate after `step` steps, when it was cut into `bands` and this rank had the one at `index`. */
typedef struct {
    int step, bands, index;
    double *own, *previous;
} Checkpoint;

static MPI_Comm comm;
static int rank, size, side, width, rows, fatal_step = -1;
/* This rank's rows, with a halo row above and below them. */
static double *now, *next;

static void fail(const char *message) {
    fprintf(stderr, "heat_survivor: %s\n", message);
    MPI_Abort(MPI_COMM_WORLD, 2);
}

static int number(const char *text, long least, long most) {
    char *end;
    long value = strtol(text, &end, 10);
    if (*end || value < least || value > most) fail("usage: heat_survivor [SIDE (1 to 40000) [STEPS [RANK...]]]");
    return (int)value;
}

static double *new_rows(int count) {
    double *cells = calloc((size_t)count * width, sizeof *cells);
    if (!cells) fail("out of memory");
    return cells;
}

static int first_row(int band, int bands) { return (long)side * band / bands; }

static int rows_in(int band, int bands) { return first_row(band + 1, bands) - first_row(band, bands); }

/* This and the next three return MPI_SUCCESS, which is 0, or the first error. */
static int take_step(double *change) {
    int above = rank > 0 ? rank - 1 : MPI_PROC_NULL, below = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;
    double *top = now + width, *bottom = now + rows * width;
    int error = MPI_Sendrecv(top, width, MPI_DOUBLE, above, 0, bottom + width, width, MPI_DOUBLE, below, 0, comm, MPI_STATUS_IGNORE);
    if (!error) error = MPI_Sendrecv(bottom, width, MPI_DOUBLE, below, 0, now, width, MPI_DOUBLE, above, 0, comm, MPI_STATUS_IGNORE);
    *change = 0;
    for (int row = 1; row <= rows; row++) {
        for (int at = row * width + 1; at < (row + 1) * width - 1; at++) {
            next[at] = (now[at - 1] + now[at + 1] + now[at - width] + now[at + width]) / 4;
            if (fabs(next[at] - now[at]) > *change) *change = fabs(next[at] - now[at]);
        }
    }
    double *spare = now;
    now = next;
    next = spare;
    return error;
}

static int save(Checkpoint *saved) {
    int before = (rank + size - 1) % size, their_rows = rows_in(before, size);
    saved->own = memcpy(new_rows(rows), now + width, sizeof *now * rows * width);
    saved->previous = new_rows(their_rows);
    return MPI_Sendrecv(saved->own, rows * width, MPI_DOUBLE, (rank + 1) % size, 1, saved->previous, their_rows * width,
                        MPI_DOUBLE, before, 1, comm, MPI_STATUS_IGNORE);
}

/* Shares the plate out among the ranks that there are now. A rank that has a band of the checkpoint shows it to all. */
static int restore(const Checkpoint *saved) {
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    rows = rows_in(rank, size);
    free(now), free(next);
    now = new_rows(rows + 2), next = new_rows(rows + 2);
    for (int column = 0; rank == 0 && column < width; column++) now[column] = next[column] = 100;

    int error = MPI_SUCCESS;
    for (int band = 0; !error && band < saved->bands; band++) {
        double *held = band == saved->index ? saved->own : (band + 1) % saved->bands == saved->index ? saved->previous : NULL;
        int holder = held ? rank : -1, count = rows_in(band, saved->bands);
        if ((error = MPI_Allreduce(MPI_IN_PLACE, &holder, 1, MPI_INT, MPI_MAX, comm))) break;
        if (holder < 0) fail("both copies of a band are lost");
        double *cells = new_rows(count);
        error = MPI_Bcast(rank == holder ? held : cells, count * width, MPI_DOUBLE, holder, comm);
        for (int i = 0; i < count; i++) {
            int row = first_row(band, saved->bands) + i - first_row(rank, size);
            if (row >= 0 && row < rows) memcpy(now + (row + 1) * width, (held ? held : cells) + i * width, sizeof *now * width);
        }
        free(cells);
    }
    return error;
}

static int add_up(long long *heat, double *change) {
    *heat = 0;
    for (int at = width; at < (rows + 1) * width; at++) *heat += (long long)(now[at] * UNITS_PER_DEGREE);
    int error = MPI_Allreduce(MPI_IN_PLACE, heat, 1, MPI_LONG_LONG, MPI_SUM, comm);
    return error ? error : MPI_Allreduce(MPI_IN_PLACE, change, 1, MPI_DOUBLE, MPI_MAX, comm);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPIX_Comm_shrink(MPI_COMM_WORLD, &comm);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    side = argc > 1 ? number(argv[1], 1, MAX_SIDE) : 256;
    width = side + 2;
    int steps = argc > 2 ? number(argv[2], 1, MAX_STEPS) : 1000;
    if (size > side) fail("there are more ranks than rows");
    for (int i = 3; i < argc; i++)
        if (number(argv[i], 0, size - 1) == rank) fatal_step = (long)steps * (i - 2) / (argc - 2);

    Checkpoint saved = {0};
    long long heat = 0;
    double change = 0;
    int error = restore(&saved);
    while (saved.step < steps) {
        Checkpoint newer = {saved.step, size, rank, NULL, NULL};
        for (int i = 0; !error && i < STEPS_PER_CHECKPOINT && newer.step < steps; i++, newer.step++) {
            if (newer.step == fatal_step) raise(SIGKILL);
            error = take_step(&change);
        }
        if (!error) error = newer.step < steps ? save(&newer) : add_up(&heat, &change);

        /* A rank that has met an error releases those that wait for it. Then all find out whether any has. */
        if (error) MPIX_Comm_revoke(comm);
        int went_well = !error;
        if (MPIX_Comm_agree(comm, &went_well) == MPI_SUCCESS && went_well) {
            free(saved.own), free(saved.previous);
            saved = newer;
        } else {
            MPI_Comm broken = comm;
            MPIX_Comm_shrink(broken, &comm);
            MPI_Comm_free(&broken);
            free(newer.own), free(newer.previous);
            error = restore(&saved);
        }
    }
    if (rank == 0)
        printf("%d x %d plate after %d steps: mean temperature %.6f, last change %.9f\n", side, side, steps,
               heat / UNITS_PER_DEGREE / side / side, change);

    free(now), free(next);
    MPI_Comm_free(&comm);
    MPI_Finalize();
    return 0;
}
