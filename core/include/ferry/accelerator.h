/* Memory that the processor cannot or should not touch, framework "accelerator". Include <ferry/plugin.h>.
 *
 * A component says which addresses are on a device, and copies. The library does the rest, so that every other
 * component sees a buffer in device memory as one that has a layout. docs/gpu.md is the guide.
 *
 * A slot that fails calls the host's refuse() first. Any thread may call, so a slot that needs a context makes it
 * current, and puts back the thread's own. Only wait() and share() may block.
 */
#ifndef FERRY_ACCELERATOR_H
#define FERRY_ACCELERATOR_H

#include "component.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The component's own name for a device, or for one context on it. Each has one queue of copies, which run in order. */
typedef uint64_t ferry_device;

enum { FERRY_ACCELERATOR_NO, FERRY_ACCELERATOR_YES, FERRY_ACCELERATOR_FAILED };

/* One allocation. */
struct ferry_allocation {
    ferry_device device;
    uintptr_t base;
    size_t len;
    uint64_t id; /* No other allocation that the process ever makes has it. */
};

/* Rows of width bytes. Each end is in the host's memory, pinned or not, or inside one allocation or mapping. With
 * more than one row, a pitch is the distance from each row to the next, and is at least the width. */
struct ferry_rows {
    uintptr_t to, from;
    size_t width, count;
    size_t to_pitch, from_pitch;
};

/* What another process of the host needs in order to map an allocation. */
struct ferry_share_key {
    uint8_t bytes[128];
};

struct ferry_accelerator {
    /* The soname of the library without which a process has no device memory, such as "libcuda.so.1". Until the
     * program has loaded it, the only other slot that is called is kinds(). */
    const char *(*driver)(void *state);
    /* The kinds of memory for mpi_memory_alloc_kinds, separated by commas, such as "cuda,cuda:device". It is empty
     * if the machine has no driver. The text is never freed. */
    const char *(*kinds)(void *state);
    /* Whether address is in device memory, as a FERRY_ACCELERATOR_..., and if so, where. It is asked of every buffer,
     * so it must be quick for the host's memory. */
    uint32_t (*locate)(void *state, uintptr_t address, struct ferry_allocation *allocation);
    /* Adds a copy to a device's queue. */
    bool (*copy)(void *state, ferry_device device, const struct ferry_rows *copy);
    /* Waits until the queue is empty. */
    bool (*wait)(void *state, ferry_device device);
    /* Adds a mark to the queue. Marks are forgotten when wait() returns, whether or not it has failed. */
    bool (*mark)(void *state, ferry_device device);
    /* Whether the queue has passed its oldest mark, which is then forgotten, as a FERRY_ACCELERATOR_.... */
    uint32_t (*test)(void *state, ferry_device device);

    /* The slots from here on may be null, and the library does without one that fails. */

    /* Makes copies to and from some of the host's memory fast and asynchronous, for every device and for good. */
    bool (*pin)(void *state, ferry_device device, uint8_t *start, size_t len);
    /* Fills in the key of an allocation, for each message that is sent from it. Whatever a copy in the queue would
     * wait for, such as the program's earlier work, must be over when it returns. */
    bool (*share)(void *state, const struct ferry_allocation *allocation, struct ferry_share_key *key);
    /* The address at which device's queue reaches the base of another process's allocation, or 0. */
    uintptr_t (*map)(void *state, ferry_device device, const struct ferry_share_key *key);
    /* Ends that. No copy is using it, but its owner may have freed the allocation. */
    void (*unmap)(void *state, ferry_device device, uintptr_t address);
};

#ifdef __cplusplus
}
#endif

#endif
