/* The part of CUDA's driver API that the tests use. With -DHAVE_CUDA_H it is checked against the real header. */
#ifndef DRIVER_H
#define DRIVER_H

#include <stddef.h>
#include <stdint.h>

#define DRIVER_CONSTANTS(X) \
    X(CUDA_SUCCESS, 0) X(CUDA_ERROR_INVALID_VALUE, 1) X(CUDA_ERROR_OUT_OF_MEMORY, 2) X(CUDA_ERROR_NOT_INITIALIZED, 3) \
    X(CUDA_ERROR_INVALID_CONTEXT, 201) X(CUDA_ERROR_NOT_READY, 600) X(CUDA_ERROR_ILLEGAL_ADDRESS, 700) \
    X(CUDA_ERROR_CONTEXT_IS_DESTROYED, 709) X(CUDA_ERROR_NOT_SUPPORTED, 801) \
    X(CU_POINTER_ATTRIBUTE_CONTEXT, 1) X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2) X(CU_POINTER_ATTRIBUTE_BUFFER_ID, 7) \
    X(CU_POINTER_ATTRIBUTE_IS_MANAGED, 8) X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9) \
    X(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, 11) X(CU_POINTER_ATTRIBUTE_RANGE_SIZE, 12) \
    X(CU_MEMORYTYPE_DEVICE, 2) X(CU_MEMORYTYPE_UNIFIED, 4) X(CU_MEM_ATTACH_GLOBAL, 1) X(CU_STREAM_DEFAULT, 0) \
    X(CU_MEMHOSTREGISTER_PORTABLE, 1) X(CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, 1)

#ifdef HAVE_CUDA_H
#include <cuda.h>
#define AGREES(name, value) _Static_assert(name == value, #name);
DRIVER_CONSTANTS(AGREES)
#else
#define DEFINE(name, value) name = value,
enum { DRIVER_CONSTANTS(DEFINE) };
#define CU_STREAM_LEGACY ((CUstream)1)
typedef unsigned CUresult, CUpointer_attribute, CUmemorytype;
typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
typedef struct { char reserved[64]; } CUipcMemHandle;
typedef struct {
    size_t srcXInBytes, srcY;
    CUmemorytype srcMemoryType;
    const void *srcHost;
    CUdeviceptr srcDevice;
    void *srcArray;
    size_t srcPitch, dstXInBytes, dstY;
    CUmemorytype dstMemoryType;
    void *dstHost;
    CUdeviceptr dstDevice;
    void *dstArray;
    size_t dstPitch, WidthInBytes, Height;
} CUDA_MEMCPY2D;
#endif
_Static_assert(sizeof(CUDA_MEMCPY2D) == 128 && offsetof(CUDA_MEMCPY2D, dstDevice) == 88, "CUDA_MEMCPY2D");

/* What the programs call. */
CUresult cuInit(unsigned flags);
CUresult cuDeviceGetCount(int *count);
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device);
CUresult cuDevicePrimaryCtxReset_v2(CUdevice device);
CUresult cuCtxSetCurrent(CUcontext context);
CUresult cuCtxGetCurrent(CUcontext *context);
CUresult cuStreamSynchronize(CUstream stream);
CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t len);
CUresult cuMemAllocAsync(CUdeviceptr *address, size_t len, CUstream stream);
CUresult cuMemAllocManaged(CUdeviceptr *address, size_t len, unsigned flags);
CUresult cuMemFree_v2(CUdeviceptr address);
CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t len);
CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t len);
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t len, CUstream stream);

#endif
