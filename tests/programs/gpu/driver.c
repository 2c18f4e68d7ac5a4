/* A stand-in for libcuda.so.1, with two of the GPUs of device.h. It refuses a call that lacks the right context. */
#include "driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device.h"

enum { DEVICES = 2, DEPTH = 8, MOST_REFUSALS = 32 };
/* An allocation's device holds its ordinal, and whether it is from a pool or is managed. */
enum { ORDINAL = 1, OWNED = 2, MANAGED = 4 };

/* Its number is 0 while it is not there. */
struct CUctx_st {
    unsigned long long id;
};
struct CUstream_st {
    unsigned long long context;
};
struct CUevent_st {
    unsigned long long context;
    uint64_t copy;
};

static struct CUctx_st primaries[DEVICES];
static _Thread_local CUcontext stack[DEPTH];
static _Thread_local int depth;
static bool is_initialized;
/* The last copy that the program put in the default stream. */
static uint64_t legacy;
static struct {
    const char *function;
    unsigned error;
} refusals[MOST_REFUSALS];

void device_refuse(const char *function, unsigned error) {
    int index = 0;
    while (refusals[index].function && strcmp(refusals[index].function, function)) index++;
    refusals[index].function = function, refusals[index].error = error;
}

static CUresult refusal(const char *function) {
    for (int index = 0; refusals[index].function; index++)
        if (!strcmp(refusals[index].function, function)) return refusals[index].error;
    return is_initialized ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

static unsigned long long current(void) { return stack[depth] ? stack[depth]->id : 0; }

#define NEEDS(condition, error) do if (!(condition)) return error; while (0)
#define NEEDS_DRIVER NEEDS(!refusal(__func__), refusal(__func__))
#define NEEDS_CONTEXT NEEDS_DRIVER; NEEDS(current(), CUDA_ERROR_INVALID_CONTEXT)
#define NEEDS_OWN(it) NEEDS((uintptr_t)(it) <= 1 || (it)->context == current(), CUDA_ERROR_INVALID_CONTEXT)

CUresult cuInit(unsigned flags) { return is_initialized = true, flags; }
CUresult cuDriverGetVersion(int *version) { return *version = 12000, CUDA_SUCCESS; }
CUresult cuDeviceGetCount(int *count) { NEEDS_DRIVER; return *count = DEVICES, CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { NEEDS_DRIVER; return *device = ordinal, CUDA_SUCCESS; }
CUresult cuGetErrorString(CUresult error, const char **text) { return *text = "the stand-in says so", CUDA_SUCCESS; }

CUresult cuGetErrorName(CUresult error, const char **text) {
#define NAME(name, value) if (error == value && !strncmp(#name, "CUDA_", 5)) return *text = #name, CUDA_SUCCESS;
    DRIVER_CONSTANTS(NAME)
    return *text = NULL, CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    static unsigned long long last_id;
    NEEDS_DRIVER;
    *context = &primaries[device];
    if (!(*context)->id) (*context)->id = ++last_id;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) { NEEDS_DRIVER; return primaries[device].id = 0; }
CUresult cuCtxSetCurrent(CUcontext context) { NEEDS_DRIVER; return stack[depth] = context, CUDA_SUCCESS; }
CUresult cuCtxGetCurrent(CUcontext *context) { NEEDS_DRIVER; return *context = stack[depth], CUDA_SUCCESS; }

CUresult cuCtxPushCurrent_v2(CUcontext context) {
    NEEDS_DRIVER;
    NEEDS(context && depth + 1 < DEPTH, CUDA_ERROR_INVALID_CONTEXT);
    return stack[++depth] = context, CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context) {
    NEEDS(depth > 0, CUDA_ERROR_INVALID_CONTEXT);
    return *context = stack[depth--], CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id) {
    NEEDS_DRIVER;
    return (*id = context->id) ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

static CUresult allocate(CUdeviceptr *address, size_t len, int kind) {
    return *address = device_allocate(len, (stack[depth] - primaries) | kind), CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t len) { NEEDS_CONTEXT; return allocate(address, len, OWNED); }
CUresult cuMemAllocAsync(CUdeviceptr *address, size_t len, CUstream stream) { NEEDS_CONTEXT; return allocate(address, len, 0); }
CUresult cuMemAllocManaged(CUdeviceptr *address, size_t len, unsigned flags) { NEEDS_CONTEXT; return allocate(address, len, OWNED | MANAGED); }
CUresult cuMemFree_v2(CUdeviceptr address) { NEEDS_CONTEXT; return device_free(address), CUDA_SUCCESS; }

CUresult cuMemHostRegister_v2(void *start, size_t len, unsigned flags) {
    NEEDS_CONTEXT;
    return start && len && flags == CU_MEMHOSTREGISTER_PORTABLE ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **places, CUdeviceptr address) {
    NEEDS_DRIVER;
    struct ferry_allocation found;
    bool is_known = device_locate(address, &found);
    NEEDS(is_known || current(), CUDA_ERROR_INVALID_CONTEXT);
    if (!is_known) found = (struct ferry_allocation){0};
    for (unsigned index = 0; index < count; index++) {
        void *place = places[index];
        switch (attributes[index]) {
        case CU_POINTER_ATTRIBUTE_CONTEXT: *(CUcontext *)place = found.device & OWNED ? &primaries[found.device & ORDINAL] : NULL; break;
        case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: *(unsigned *)place = is_known ? CU_MEMORYTYPE_DEVICE : 0; break;
        case CU_POINTER_ATTRIBUTE_BUFFER_ID: *(unsigned long long *)place = found.id; break;
        case CU_POINTER_ATTRIBUTE_IS_MANAGED: *(unsigned *)place = !!(found.device & MANAGED); break;
        case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: *(int *)place = is_known ? (int)(found.device & ORDINAL) : -2; break;
        case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: *(CUdeviceptr *)place = found.base; break;
        case CU_POINTER_ATTRIBUTE_RANGE_SIZE: *(size_t *)place = found.len; break;
        default: return CUDA_ERROR_INVALID_VALUE;
        }
    }
    return CUDA_SUCCESS;
}

static uint64_t copy_block(uintptr_t to, uintptr_t from, size_t len) {
    return device_copy(&(struct ferry_rows){to, from, len, 1, len, len});
}

/* As with a real driver, the bytes may be on their way when it returns. */
CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t len) {
    static void *staged;
    NEEDS_CONTEXT;
    device_wait(legacy);
    staged = memcpy(realloc(staged, len), from, len);
    return legacy = copy_block(to, (uintptr_t)staged, len), CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t len) {
    NEEDS_CONTEXT;
    return device_wait(copy_block((uintptr_t)to, from, len)), CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t len, CUstream stream) {
    NEEDS_CONTEXT; NEEDS_OWN(stream);
    return copy_block(to, from, len), CUDA_SUCCESS;
}

CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *it, CUstream stream) {
    NEEDS_CONTEXT; NEEDS_OWN(stream);
    NEEDS(it->srcMemoryType == CU_MEMORYTYPE_UNIFIED && it->dstMemoryType == CU_MEMORYTYPE_UNIFIED, CUDA_ERROR_NOT_SUPPORTED);
    NEEDS(!(it->srcXInBytes | it->srcY | it->dstXInBytes | it->dstY), CUDA_ERROR_NOT_SUPPORTED);
    NEEDS((it->srcPitch | it->dstPitch) <= INT32_MAX, CUDA_ERROR_INVALID_VALUE);
    device_copy(&(struct ferry_rows){it->dstDevice, it->srcDevice, it->WidthInBytes, it->Height, it->dstPitch, it->srcPitch});
    return CUDA_SUCCESS;
}

/* There is only one queue, so every stream follows the default one. */
CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    NEEDS_CONTEXT; NEEDS(flags == CU_STREAM_DEFAULT, CUDA_ERROR_NOT_SUPPORTED);
    *stream = malloc(sizeof **stream);
    return (*stream)->context = current(), CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
    device_wait(device_last_copy());
    NEEDS_CONTEXT; NEEDS_OWN(stream);
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream stream) {
    NEEDS_CONTEXT; NEEDS(stream == CU_STREAM_LEGACY, CUDA_ERROR_NOT_SUPPORTED);
    return device_is_done(legacy) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    NEEDS_CONTEXT;
    *event = calloc(1, sizeof **event);
    return (*event)->context = current(), CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    NEEDS_CONTEXT; NEEDS_OWN(event); NEEDS_OWN(stream);
    return event->copy = device_last_copy(), CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
    NEEDS_CONTEXT; NEEDS_OWN(event);
    return device_test(event->copy) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent event) {
    NEEDS_CONTEXT; NEEDS_OWN(event);
    return device_wait(event->copy), CUDA_SUCCESS;
}

/* The vast allocation is shared too, though it has no context. */
CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address) {
    NEEDS_CONTEXT;
    struct ferry_allocation found;
    NEEDS(device_locate(address, &found) && found.base == address, CUDA_ERROR_INVALID_VALUE);
    NEEDS(address == DEVICE_ALIAS || (found.device & ~ORDINAL) == OWNED, CUDA_ERROR_INVALID_VALUE);
    return device_share(&found, handle), CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags) {
    NEEDS_CONTEXT; NEEDS(flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, CUDA_ERROR_INVALID_VALUE);
    return *address = device_map(&handle, (stack[depth] - primaries) | OWNED), CUDA_SUCCESS;
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address) { NEEDS_CONTEXT; return device_unmap(address), CUDA_SUCCESS; }
