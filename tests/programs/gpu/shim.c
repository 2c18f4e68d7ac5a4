/* Linked into any MPI program, this puts the buffers of its calls in device memory. With DEVICE_RANKS=odd it does so
 * only on the odd ranks. tests/gpu/build makes wrappers.h, which has a wrapper for each call that concerns a buffer.
 *
 * On the made-up GPU, every address has an alias in device memory. On a real one, or with DEVICE_TWINS set, a block
 * from malloc, the static variables or the top of the stack gets a twin there, and what has changed on either side is
 * carried over around each call. That needs the linker's --wrap for the allocator, and that no two threads use one block. */
#define _GNU_SOURCE
#include <malloc.h>
#include <mpi.h>
#include <pthread.h>
#include <string.h>

#include "device.h"
#include "use_driver.h"

/* A buffer's address may be outside its block by the margin, as it is for a type with a lower bound. */
enum { STACK = 1 << 17, PAGE = 4096, MARGIN = 16384 };

struct block {
    char *start, *snapshot;
    size_t len;
    CUdeviceptr twin;
    struct block *next;
};

static enum { HOST, ALIASES, TWINS } mode;
static struct block *blocks;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
extern char __data_start[], _end[], *__libc_stack_end;
void *__real_malloc(size_t), *__real_calloc(size_t, size_t), *__real_realloc(void *, size_t), __real_free(void *);

static void track(char *start, size_t len) {
    struct block *new = __real_malloc(sizeof *new);
    pthread_mutex_lock(&mutex);
    *new = (struct block){start, NULL, len, 0, blocks};
    blocks = new;
    pthread_mutex_unlock(&mutex);
}

/* The link to the block that holds an address, or to none. The caller holds the mutex. */
static struct block **find(const char *address) {
    static _Thread_local CUcontext context;
    struct block **link = &blocks;
    if (!context) context = use_device(0);
    while (*link && (size_t)(address - (*link)->start) >= (*link)->len) link = &(*link)->next;
    return link;
}

void *__wrap_malloc(size_t len) {
    if (mode != TWINS) return __real_malloc(len);
    char *start = __real_malloc(len + 2 * MARGIN);
    return track(start, len + 2 * MARGIN), start + MARGIN;
}

void __wrap_free(void *address) {
    if (mode != TWINS) return __real_free(address);
    pthread_mutex_lock(&mutex);
    struct block **link = find(address), *block = *link;
    if (block) *link = block->next;
    pthread_mutex_unlock(&mutex);
    if (!block) return __real_free(address);
    if (block->twin) CU(cuMemFree_v2, block->twin);
    __real_free(block->start), __real_free(block->snapshot), __real_free(block);
}

void *__wrap_calloc(size_t count, size_t len) {
    return mode == TWINS ? memset(__wrap_malloc(count * len), 0, count * len) : __real_calloc(count, len);
}

void *__wrap_realloc(void *address, size_t len) {
    if (mode != TWINS) return __real_realloc(address, len);
    void *moved = __wrap_malloc(len);
    size_t room = address ? malloc_usable_size((char *)address - MARGIN) - 2 * MARGIN : 0;
    if (address) memcpy(moved, address, room < len ? room : len), __wrap_free(address);
    return moved;
}

__attribute__((constructor)) static void start(void) {
    const char *rank = getenv("OMPI_COMM_WORLD_RANK");
    if (getenv("DEVICE_RANKS") && rank && atoi(rank) % 2 == 0) return;
    CU(cuInit, 0);
    mode = driver_function("device_counts") && !getenv("DEVICE_TWINS") ? ALIASES : TWINS;
    volatile char touched[STACK];
    memset((char *)touched, 0, STACK);
    track(__data_start, _end - __data_start), track(__libc_stack_end - STACK, STACK);
}

static void *on_device(const void *address) {
    if (mode == HOST || (uintptr_t)address < PAGE || address == MPI_IN_PLACE) return (void *)address;
    if (mode == ALIASES) return (void *)((uintptr_t)address | DEVICE_ALIAS);
    pthread_mutex_lock(&mutex);
    struct block *block = *find(address);
    if (block && !block->twin) {
        block->snapshot = memcpy(__real_malloc(block->len), block->start, block->len);
        CU(cuMemAlloc_v2, &block->twin, block->len);
        CU(cuMemcpyHtoD_v2, block->twin, block->snapshot, block->len);
    }
    pthread_mutex_unlock(&mutex);
    return block ? (char *)block->twin + ((char *)address - block->start) : (void *)address;
}

/* Takes what the device has changed. Before a call, it also gives the device what the program has. */
static void merge(struct block *block, int gives) {
    static char *seen;
    static size_t room;
    if (gives && !memcmp(block->start, block->snapshot, block->len)) return;
    if (room < block->len) seen = __real_realloc(seen, room = block->len);
    CU(cuMemcpyDtoH_v2, seen, block->twin, block->len);
    size_t first = block->len, end = 0;
    for (size_t page = 0, len; page < block->len; page += len) {
        char *program = block->start + page, *snapshot = block->snapshot + page, *device = seen + page;
        len = block->len - page < PAGE ? block->len - page : PAGE;
        if (memcmp(device, snapshot, len))
            for (size_t at = 0; at < len; at++)
                if (device[at] != snapshot[at]) program[at] = snapshot[at] = device[at];
        if (gives && memcmp(program, snapshot, len)) memcpy(snapshot, program, len), first = end ? first : page, end = page + len;
    }
    if (end) CU(cuMemcpyHtoD_v2, block->twin + first, block->snapshot + first, end - first);
}

static void merge_all(int gives) {
    if (mode != TWINS) return;
    pthread_mutex_lock(&mutex);
    find(NULL);
    for (struct block *block = blocks; block; block = block->next)
        if (block->twin) merge(block, gives);
    pthread_mutex_unlock(&mutex);
}

#define WRAP(name, parameters, arguments) \
    int name parameters {                 \
        merge_all(1);                     \
        int code = P##name arguments;     \
        return merge_all(0), code;        \
    }
#include "wrappers.h"
