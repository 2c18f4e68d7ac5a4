/* Heat spreading through a square plate whose top edge is held at 100 degrees and the others at 0.
 *
 * Each rank owns a band of rows, and swaps its outer rows with its neighbours before every Jacobi
 * step. The printed result is the same, bit for bit, on any number of ranks.
 *
 * Usage: heat [SIDE [STEPS]] */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_SIDE = 100000, MAX_STEPS = 1000000000 };

/* Temperatures are summed as whole millionths, because a floating-point sum depends on its order. */
static const double UNITS_PER_DEGREE = 1e6;

static void fail(const char *message) {
    fprintf(stderr, "heat: %s\n", message);
    MPI_Abort(MPI_COMM_WORLD, 2);
}

static int number(const char *text, long most) {
    char *end;
    long value = strtol(text, &end, 10);
    if (*end || value < 1 || value > most) fail("usage: heat [SIDE (1 to 100000) [STEPS (1 to 1000000000)]]");
    return (int)value;
}

/* A band has `rows` rows of its own, and a halo row above and below them. */
static void swap_halos(double *band, size_t rows, int width, int above, int below) {
    MPI_Request requests[4];
    MPI_Irecv(band, width, MPI_DOUBLE, above, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(band + (rows + 1) * width, width, MPI_DOUBLE, below, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(band + width, width, MPI_DOUBLE, above, 0, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(band + rows * width, width, MPI_DOUBLE, below, 0, MPI_COMM_WORLD, &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

/* Takes one step, and returns the largest change. */
static double relax(const double *now, double *next, size_t rows, size_t width) {
    double largest = 0;
    for (size_t row = 1; row <= rows; row++) {
        for (size_t at = row * width + 1; at < (row + 1) * width - 1; at++) {
            next[at] = (now[at - 1] + now[at + 1] + now[at - width] + now[at + width]) / 4;
            double change = fabs(next[at] - now[at]);
            if (change > largest) largest = change;
        }
    }
    return largest;
}

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int side = argc > 1 ? number(argv[1], MAX_SIDE) : 256;
    int steps = argc > 2 ? number(argv[2], MAX_STEPS) : 1000;
    if (size > side) fail("there are more ranks than rows");

    size_t rows = side / size + (rank < side % size);
    int width = side + 2;
    int above = rank > 0 ? rank - 1 : MPI_PROC_NULL;
    int below = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;
    double *now = calloc((rows + 2) * width, sizeof *now);
    double *next = calloc((rows + 2) * width, sizeof *next);
    if (!now || !next) fail("out of memory");
    for (int column = 0; rank == 0 && column < width; column++) now[column] = next[column] = 100;

    double change = 0;
    for (int step = 0; step < steps; step++) {
        swap_halos(now, rows, width, above, below);
        change = relax(now, next, rows, width);
        double *spare = now;
        now = next;
        next = spare;
    }

    long long own_heat = 0, heat;
    double largest_change;
    for (size_t at = width; at < (rows + 1) * width; at++) own_heat += (long long)(now[at] * UNITS_PER_DEGREE);
    MPI_Reduce(&own_heat, &heat, 1, MPI_LONG_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
    MPI_Reduce(&change, &largest_change, 1, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%d x %d plate after %d steps: mean temperature %.6f, last change %.9f\n", side, side, steps,
               heat / UNITS_PER_DEGREE / side / side, largest_change);

    free(now);
    free(next);
    MPI_Finalize();
    return 0;
}
