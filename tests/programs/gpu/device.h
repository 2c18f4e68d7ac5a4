/* A made-up GPU, for the stand-in driver and the test component.
 *
 * Its addresses are the host's with high bits set, so the processor and the kernel fault on them. It makes each
 * copy as late as it may. A misuse that a real one would pay for with wrong bytes ends the process. */
#ifndef DEVICE_H
#define DEVICE_H

#include <ferry/accelerator.h>

/* With this bit, any address of the program's is in device memory, of one vast allocation. */
#define DEVICE_ALIAS ((uintptr_t)1 << 48)

/* An allocation's device is whatever its maker says. That of the vast one is 0. */
uintptr_t device_allocate(size_t len, ferry_device device);
void device_free(uintptr_t address);
bool device_locate(uintptr_t address, struct ferry_allocation *allocation);

/* There is one queue, in which copies are numbered from 1. */
uint64_t device_copy(const struct ferry_rows *rows);
uint64_t device_last_copy(void);
void device_wait(uint64_t copy);
/* Says no a few times before it makes the copies up to this one. */
bool device_test(uint64_t copy);
bool device_is_done(uint64_t copy);

/* A key takes 64 bytes. */
void device_share(const struct ferry_allocation *allocation, void *key);
uintptr_t device_map(const void *key, ferry_device device);
void device_unmap(uintptr_t address);

/* What tests look at. */
struct device_counts {
    long copies, staged_bytes, mappings;
};
struct device_counts device_counts(void);
/* Has a function of the stand-in driver give this error from now on, or work again with 0. */
void device_refuse(const char *function, unsigned error);

#endif
