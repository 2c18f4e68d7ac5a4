/* Each case is a faulty program or, given "fixed", its corrected twin. Usage: PROGRAM CASE [fixed]
 *
 * A comment such as AT:name marks a line that the case's report must name. */
#include "check.h"

#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
#define CASE(name) {#name, name}

static int rank, size, next, previous, fixed;

struct twins {
    const char *name;
    void (*run)(void);
};

static int run_case(int argc, char **argv, const struct twins *cases) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    next = (rank + 1) % size, previous = (rank + size - 1) % size, fixed = argc > 2;
    for (; strcmp(cases->name, argv[1]); cases++) CHECK(cases[1].name);
    cases->run();
    MPI_Finalize();
    return 0;
}
