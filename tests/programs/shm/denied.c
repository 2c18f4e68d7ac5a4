/* Sends long messages where the kernel withholds single copy. The argument says how.
 * Each rank prints how many bytes it asked the kernel to copy and got. */
#define _GNU_SOURCE
#include <errno.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "pattern.h"
#include "../deny.h"

static size_t longest_copy = -1, copied;
static int reads_until_denial = -1;

static ssize_t copy(int call, pid_t pid, struct iovec local, struct iovec remote) {
    if (local.iov_len > longest_copy) local.iov_len = remote.iov_len = longest_copy;
    ssize_t result = syscall(call, pid, &local, 1, &remote, 1, 0);
    if (result > 0) copied += result;
    return result;
}

/* These two take the place of the C library's, for the MPI library too. */
ssize_t process_vm_readv(pid_t pid, const struct iovec *local, unsigned long locals, const struct iovec *remote,
                         unsigned long remotes, unsigned long flags) {
    if (reads_until_denial >= 0 && reads_until_denial-- == 0) deny(SYS_process_vm_readv);
    return copy(SYS_process_vm_readv, pid, *local, *remote);
}

ssize_t process_vm_writev(pid_t pid, const struct iovec *local, unsigned long locals, const struct iovec *remote,
                          unsigned long remotes, unsigned long flags) {
    return copy(SYS_process_vm_writev, pid, *local, *remote);
}

int main(int argc, char **argv) {
    const char *how = argv[1];
    if (!strcmp(how, "start")) deny(SYS_process_vm_readv);
    if (!strcmp(how, "start") || !strcmp(how, "writes")) deny(SYS_process_vm_writev);
    if (!strcmp(how, "midway")) reads_until_denial = 3;
    if (!strcmp(how, "short")) longest_copy = 5000;
    if (!strcmp(how, "hidden")) CHECK_EQ(prctl(PR_SET_DUMPABLE, 0), 0);
    MPI_Init(&argc, &argv);
    if (world_rank() == 0) send_pattern(1, (8 << 20) + 1, 1);
    if (world_rank() == 1) receive_pattern(1, (8 << 20) + 1, 0);
    shift_patterns(3, (2 << 20) + 3);
    shift_patterns(40, 300000);
    shift_patterns(2, 8);
    printf("%zu\n", copied);
    return MPI_Finalize();
}
