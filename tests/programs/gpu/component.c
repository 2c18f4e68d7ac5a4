/* The accelerator "mock", for the made-up GPU of device.h. It pins nothing, and calls the whole machine one device. */
#include <ferry/plugin.h>
#include <stdlib.h>

#include "device.h"

/* The last copy before each mark, oldest first. */
struct marks {
    struct mark {
        uint64_t copy;
        struct mark *next;
    } *oldest, *newest;
};

static const char *driver(void *state) { return "libcuda.so.1"; }
static const char *kinds(void *state) { return "mock,mock:device"; }

static uint32_t locate(void *state, uintptr_t address, struct ferry_allocation *allocation) {
    if (!device_locate(address, allocation)) return FERRY_ACCELERATOR_NO;
    allocation->device = 0;
    return FERRY_ACCELERATOR_YES;
}

static bool copy(void *state, ferry_device device, const struct ferry_rows *rows) { return device_copy(rows); }

static void forget_oldest(struct marks *marks) {
    struct mark *oldest = marks->oldest;
    marks->oldest = oldest->next;
    free(oldest);
}

static bool wait_for_all(void *state, ferry_device device) {
    struct marks *marks = state;
    while (marks->oldest) forget_oldest(marks);
    device_wait(device_last_copy());
    return true;
}

static bool mark(void *state, ferry_device device) {
    struct marks *marks = state;
    struct mark *new = calloc(1, sizeof *new);
    new->copy = device_last_copy();
    marks->newest = *(marks->oldest ? &marks->newest->next : &marks->oldest) = new;
    return true;
}

static uint32_t test(void *state, ferry_device device) {
    struct marks *marks = state;
    if (!device_test(marks->oldest->copy)) return FERRY_ACCELERATOR_NO;
    forget_oldest(marks);
    return FERRY_ACCELERATOR_YES;
}

static bool share(void *state, const struct ferry_allocation *allocation, struct ferry_share_key *key) {
    device_wait(device_last_copy());
    device_share(allocation, key);
    return true;
}

static uintptr_t map(void *state, ferry_device device, const struct ferry_share_key *key) { return device_map(key, 0); }
static void unmap(void *state, ferry_device device, uintptr_t address) { device_unmap(address); }
static void *open_mock(const struct ferry_host *host) { return calloc(1, sizeof(struct marks)); }

static const struct ferry_accelerator table = {driver, kinds, locate, copy, wait_for_all, mark, test, NULL, share, map, unmap};

static const struct ferry_component component = {
    FERRY_COMPONENT_HEADER, .framework = "accelerator", .name = "mock", .about = "A made-up GPU", .priority = 90,
    .open = open_mock, .close = free, .table = &table, .table_size = sizeof table,
};

const struct ferry_component *ferry_plugin_component(size_t index) { return index == 0 ? &component : NULL; }
