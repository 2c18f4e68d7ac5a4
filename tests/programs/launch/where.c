/* Prints its rank, its host and its CPUs, under any launcher. It needs no MPI library. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(void) {
    enum { MOST = 8192 };
    static cpu_set_t mask[MOST / CPU_SETSIZE];
    char host[256], *rank = getenv("OMPI_COMM_WORLD_RANK");
    if (gethostname(host, sizeof host) || sched_getaffinity(0, sizeof mask, mask)) return 1;
    printf("%s %s", rank ? rank : getenv("PMI_RANK"), host);
    for (int cpu = 0, mark = ':'; cpu < MOST; cpu++)
        if (CPU_ISSET_S(cpu, sizeof mask, mask)) printf("%c%d", mark, cpu), mark = ',';
    return puts("") < 0;
}
