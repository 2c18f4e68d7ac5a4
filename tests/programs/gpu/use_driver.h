/* Calls the driver, real or not, which the first call loads. */
#ifndef USE_DRIVER_H
#define USE_DRIVER_H

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "driver.h"

/* Null if the driver has no such function. */
static inline void *driver_function(const char *name) {
    static void *driver;
    if (!driver && !(driver = dlopen("libcuda.so.1", RTLD_NOW))) fprintf(stderr, "%s\n", dlerror()), exit(1);
    return dlsym(driver, name);
}

#define IN_DRIVER(name) ((__typeof__(&name))driver_function(#name))

/* Ends the program unless the call succeeds. */
#define CU(name, ...)                                                                                      \
    do {                                                                                                   \
        static __typeof__(&name) function;                                                                 \
        if (!function) function = IN_DRIVER(name);                                                         \
        CUresult result = function(__VA_ARGS__);                                                           \
        if (result) fprintf(stderr, "%s:%d: %s gave %u\n", __FILE__, __LINE__, #name, result), abort();    \
    } while (0)

/* Makes a device's primary context this thread's. */
static inline CUcontext use_device(int ordinal) {
    CUcontext context;
    CU(cuInit, 0);
    CU(cuDevicePrimaryCtxRetain, &context, ordinal);
    CU(cuCtxSetCurrent, context);
    return context;
}

#endif
