/* Two ranks. A buffer that is sent again and again is registered once, and one whose pages change arrives with its new
 * bytes. Usage: remapped SENDS. Link it with -rdynamic, so that it sees libibverbs' calls. */
#define _GNU_SOURCE
#include "check.h"
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LEN = 96 << 10, ROOM = 1 << 20 };
static char *buffer;
static int registrations, round_number;

typedef void *registrar(void *, void *, size_t, uint64_t, uint64_t);

/* One of these functions may call the other. */
static void *counted(const char *name, void *domain, char *start, size_t len, uint64_t fourth, uint64_t fifth) {
    static __thread int depth;
    registrations += !depth++ && start <= buffer && buffer < start + len;
    void *region = ((registrar *)dlsym(dlopen("libibverbs.so.1", RTLD_NOW), name))(domain, start, len, fourth, fifth);
    depth--;
    return region;
}

void *ibv_reg_mr(void *domain, void *start, size_t len, int access) { return counted(__func__, domain, start, len, access, 0); }

void *ibv_reg_mr_iova2(void *domain, void *start, size_t len, uint64_t address, unsigned access) {
    return counted(__func__, domain, start, len, address, access);
}

static void pass(void) {
    char mark = ++round_number;
    if (world_rank() == 0) return (void)MPI_Send(memset(buffer, mark, LEN), LEN, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(buffer, LEN, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(buffer[0] == mark && !memcmp(buffer, buffer + 1, LEN - 1));
}

static char *map(char *at, size_t len) {
    char *start = mmap(at, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1, 0);
    CHECK(start != MAP_FAILED);
    return start;
}

static void unmapped(void) { CHECK(!munmap(buffer, ROOM)); map(buffer, ROOM); }
static void mapped_over(void) { map(buffer + (64 << 10), 64 << 10); }
static void discarded(void) { CHECK(!madvise(buffer, ROOM, MADV_DONTNEED)); }

static void moved_over(void) {
    CHECK(mremap(map(NULL, ROOM), ROOM, ROOM, MREMAP_MAYMOVE | MREMAP_FIXED, buffer) == buffer);
}

static void moved_away(void) {
    CHECK(mremap(buffer, ROOM, ROOM, MREMAP_MAYMOVE | MREMAP_FIXED, map(NULL, ROOM)) != MAP_FAILED);
    map(buffer, ROOM);
}

/* The parent writes while the child still shares its pages. */
static void forked(void) {
    pid_t child = fork();
    if (!child) _exit(pause());
    memset(buffer, 0, LEN);
    pass();
    CHECK(!kill(child, SIGKILL) && waitpid(child, NULL, 0) == child);
}

int main(int argc, char **argv) {
    void (*const changes[])(void) = {unmapped, mapped_over, discarded, moved_over, moved_away, forked};
    MPI_Init(&argc, &argv);
    buffer = map(NULL, ROOM);
    for (int i = 0; i < atoi(argv[1]); i++) pass();
    printf("rank %d registered it %d times\n", world_rank(), registrations);
    for (int i = 0; i < COUNT_OF(changes); i++) {
        if (world_rank() == 0) printf("change %d\n", i), fflush(stdout);
        changes[i]();
        pass();
        pass();
    }
    for (int i = 0; i < 4; i++) {
        buffer = malloc(64 << 20);
        pass();
        free(buffer);
        MPI_Alloc_mem(64 << 20, MPI_INFO_NULL, &buffer);
        pass();
        CHECK(!madvise((void *)((uintptr_t)(buffer + LEN / 2) & -sysconf(_SC_PAGESIZE)), ROOM, MADV_DONTNEED));
        pass();
        MPI_Free_mem(buffer);
    }
    return MPI_Finalize();
}
