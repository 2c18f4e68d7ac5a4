/* See device.h. */
#define _GNU_SOURCE
#include "device.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "the device was misused: %s\n", #condition), abort()))
#define LOCKED pthread_mutex_t *held __attribute__((cleanup(unlock))) = lock()

/* The high bits of an address say which space it is in. Each mapping has one of its own. */
enum { HOST, ALIASED, ALLOCATED, FIRST_MAPPED, SPACES = 1000, BATCH = 512 };

struct allocation {
    struct ferry_allocation it;
    struct allocation *next;
};

struct key {
    pid_t owner;
    struct ferry_allocation it;
};

struct copy {
    struct ferry_rows rows;
    struct copy *next;
};

static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct allocation *allocations;
static struct key mappings[SPACES];
static struct copy *oldest, *newest;
static uint64_t issued, done, last_id = 1;
static struct device_counts counts;

static pthread_mutex_t *lock(void) { return pthread_mutex_lock(&mutex), &mutex; }
static void unlock(pthread_mutex_t **held) { pthread_mutex_unlock(*held); }
static size_t space(uintptr_t address) { return address / DEVICE_ALIAS; }
static char *backing(uintptr_t address) { return (char *)(address % DEVICE_ALIAS); }

uintptr_t device_allocate(size_t len, ferry_device device) {
    LOCKED;
    struct allocation *new = malloc(sizeof *new + len);
    *new = (struct allocation){{device, ALLOCATED * DEVICE_ALIAS + (uintptr_t)(new + 1), len, ++last_id}, allocations};
    allocations = new;
    return memset(new + 1, 0xdd, len), new->it.base;
}

void device_free(uintptr_t address) {
    LOCKED;
    struct allocation **link = &allocations;
    device_wait(issued);
    while (*link && (*link)->it.base != address) link = &(*link)->next;
    struct allocation *found = *link;
    REQUIRE(found);
    *link = found->next;
    explicit_bzero(found, sizeof *found);
    free(found);
}

bool device_locate(uintptr_t address, struct ferry_allocation *found) {
    size_t where = space(address);
    if (where == HOST || where >= SPACES) return false;
    if (where == ALIASED) return *found = (struct ferry_allocation){0, DEVICE_ALIAS, DEVICE_ALIAS, 1}, true;
    LOCKED;
    if (where >= FIRST_MAPPED) return *found = mappings[where].it, address - found->base < found->len;
    for (struct allocation *next = allocations; next; next = next->next)
        if (address - next->it.base < next->it.len) return *found = next->it, true;
    return false;
}

static void check_end(uintptr_t start, size_t pitch, const struct ferry_rows *rows) {
    struct ferry_allocation found;
    REQUIRE(rows->width > 0 && rows->count > 0 && (rows->count == 1 || pitch >= rows->width));
    if (space(start) == HOST) return;
    REQUIRE(device_locate(start, &found));
    REQUIRE(start + (rows->count - 1) * pitch + rows->width <= found.base + found.len);
}

/* The owner's record lies before its bytes, and shows whether the mapping has outlived them. */
static void read_mapped(const struct ferry_rows *rows) {
    struct key *key = &mappings[space(rows->from)];
    struct allocation record;
    struct iovec here[BATCH] = {{&record, sizeof record}}, there[BATCH] = {{backing(key->it.base) - sizeof record, sizeof record}};
    REQUIRE(key->it.id == 1 || (process_vm_readv(key->owner, here, 1, there, 1, 0) > 0 && record.it.id == key->it.id));
    for (size_t row = 0, count; row < rows->count;) {
        for (count = 0; count < BATCH && row < rows->count; count++, row++) {
            here[count] = (struct iovec){backing(rows->to + row * rows->to_pitch), rows->width};
            there[count] = (struct iovec){backing(rows->from + row * rows->from_pitch), rows->width};
        }
        REQUIRE(process_vm_readv(key->owner, here, count, there, count, 0) == (ssize_t)(count * rows->width));
    }
}

static void make(const struct ferry_rows *rows) {
    check_end(rows->to, rows->to_pitch, rows), check_end(rows->from, rows->from_pitch, rows);
    REQUIRE(space(rows->to) < FIRST_MAPPED);
    if (space(rows->from) >= FIRST_MAPPED) return read_mapped(rows);
    for (size_t row = 0; row < rows->count; row++) {
        char *to = backing(rows->to + row * rows->to_pitch), *from = backing(rows->from + row * rows->from_pitch);
        REQUIRE(to + rows->width <= from || from + rows->width <= to);
        memcpy(to, from, rows->width);
    }
}

uint64_t device_copy(const struct ferry_rows *rows) {
    LOCKED;
    struct copy *new = calloc(1, sizeof *new);
    new->rows = *rows;
    newest = *(oldest ? &newest->next : &oldest) = new;
    counts.copies++;
    if (space(rows->to) == HOST || space(rows->from) == HOST) counts.staged_bytes += rows->width * rows->count;
    return ++issued;
}

uint64_t device_last_copy(void) {
    LOCKED;
    return issued;
}

void device_wait(uint64_t copy) {
    LOCKED;
    for (; done < copy; done++) {
        struct copy *next = oldest;
        make(&next->rows);
        oldest = next->next;
        free(next);
    }
}

bool device_is_done(uint64_t copy) {
    LOCKED;
    return done >= copy;
}

bool device_test(uint64_t copy) {
    LOCKED;
    static unsigned asked;
    if (++asked % 3 == 0) device_wait(copy);
    return done >= copy;
}

void device_share(const struct ferry_allocation *allocation, void *key) {
    prctl(PR_SET_PTRACER, getppid());
    memcpy(key, &(struct key){getpid(), *allocation}, sizeof(struct key));
}

uintptr_t device_map(const void *key, ferry_device device) {
    LOCKED;
    size_t where = FIRST_MAPPED;
    while (where < SPACES && mappings[where].owner) where++;
    REQUIRE(where < SPACES);
    struct key *mapping = memcpy(&mappings[where], key, sizeof *mapping);
    REQUIRE(mapping->owner != getpid());
    counts.mappings++;
    mapping->it.device = device;
    return mapping->it.base = where * DEVICE_ALIAS + mapping->it.base % DEVICE_ALIAS;
}

void device_unmap(uintptr_t address) {
    LOCKED;
    REQUIRE(space(address) >= FIRST_MAPPED && mappings[space(address)].it.base == address);
    counts.mappings--;
    mappings[space(address)] = (struct key){0};
}

struct device_counts device_counts(void) {
    LOCKED;
    return counts;
}
