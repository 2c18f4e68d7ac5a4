/* Time and memory as one thing grows. Usage: scale ring|requests|communicators|blocks COUNT
 * Rank 0 prints the seconds that the case took, and the most memory of any rank in KiB. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD

static int rank, size;

static void ring(int laps) {
    for (int lap = 0, got; lap < laps; lap++)
        MPI_Sendrecv(&lap, 1, MPI_INT, (rank + 1) % size, 0, &got, 1, MPI_INT, (rank + size - 1) % size, 0, WORLD,
                     MPI_STATUS_IGNORE);
}

/* All are live at once, and messages come in the opposite order to their receives. */
static void requests(int count) {
    MPI_Request *all = malloc(count * sizeof *all);
    int *values = calloc(count, sizeof *values);
    for (int i = 0; i < count && rank == 1; i++) MPI_Irecv(&values[i], 1, MPI_INT, 0, i, WORLD, &all[i]);
    MPI_Barrier(WORLD);
    for (int i = 0; i < count && rank == 0; i++) MPI_Isend(&values[i], 1, MPI_INT, 1, count - 1 - i, WORLD, &all[i]);
    MPI_Waitall(count, all, MPI_STATUSES_IGNORE);
}

static void communicators(int count) {
    MPI_Comm *all = malloc(count * sizeof *all);
    for (int i = 0; i < count; i++) MPI_Comm_dup(WORLD, &all[i]);
    for (int i = 0; i < count; i++) MPI_Comm_free(&all[i]);
}

/* Makes an irregular type, and sends it. */
static void blocks(int count) {
    int *places = malloc(count * sizeof *places);
    char *bytes = calloc(count, 4);
    MPI_Datatype type;
    for (int i = 0; i < count; i++) places[i] = 4 * i + i % 3;
    MPI_Type_create_indexed_block(count, 1, places, MPI_CHAR, &type);
    MPI_Type_commit(&type);
    MPI_Bcast(bytes, 1, type, 0, WORLD);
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
    const struct { const char *name; void (*run)(int); } cases[] = {
        {"ring", ring}, {"requests", requests}, {"communicators", communicators}, {"blocks", blocks}};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    double seconds = -MPI_Wtime();
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (!strcmp(argv[1], cases[i].name)) cases[i].run(atoi(argv[2]));
    seconds += MPI_Wtime();
    long peak = peak_kib(), most;
    MPI_Reduce(&peak, &most, 1, MPI_LONG, MPI_MAX, 0, WORLD);
    if (rank == 0) printf("%.3f %ld\n", seconds, most);
    return MPI_Finalize();
}
