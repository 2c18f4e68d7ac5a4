/* For with-cpus: affinity masks of CPUS made-up processors. Each is a file named for its process. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { BYTES = CPU_ALLOC_SIZE(CPUS) };

static int open_mask(pid_t pid, int flags) {
    char path[64];
    snprintf(path, sizeof path, "/sys/devices/system/affinity/%d", pid ? pid : getpid());
    return open(path, flags | O_CLOEXEC, 0644);
}

static pid_t parent(pid_t pid) {
    char path[64];
    pid_t found = 0;
    snprintf(path, sizeof path, "/proc/%d/stat", pid ? pid : getpid());
    FILE *file = fopen(path, "re");
    if (!file) return 0;
    if (fscanf(file, "%*d (%*[^)]) %*c %d", &found) != 1) found = 0;
    fclose(file);
    return found;
}

int sched_setaffinity(pid_t pid, size_t size, const cpu_set_t *mask) {
    int file = open_mask(pid, O_WRONLY | O_CREAT | O_TRUNC);
    int failed = write(file, mask, size < BYTES ? size : BYTES) < 0;
    close(file);
    return -failed;
}

/* A process that has set none has that of its nearest ancestor that has. */
int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *mask) {
    if (size < BYTES) return errno = EINVAL, -1;
    memset(mask, 0, size);
    do {
        int file = open_mask(pid, O_RDONLY);
        if (file < 0) continue;
        int failed = read(file, mask, BYTES) < 0;
        close(file);
        return -failed;
    } while ((pid = parent(pid)));
    for (int cpu = 0; cpu < CPUS; cpu++) CPU_SET_S(cpu, size, mask);
    return 0;
}
