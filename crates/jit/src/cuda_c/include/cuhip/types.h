// Vectors, and those of the runtime's types that kernels use.

#define __CUHIP_VECTOR4(name, T, bytes)                                                              \
    struct __align__(bytes) name { T x, y, z, w; };                                                  \
    __host__ __CUHIP_INLINE name make_##name(T x, T y, T z, T w) { return {x, y, z, w}; }
#define __CUHIP_VECTORS(name, T)                                                                     \
    struct name##1 { T x; };                                                                         \
    struct __align__(2 * sizeof(T)) name##2 { T x, y; };                                             \
    struct name##3 { T x, y, z; };                                                                   \
    __host__ __CUHIP_INLINE name##1 make_##name##1(T x) { return {x}; }                              \
    __host__ __CUHIP_INLINE name##2 make_##name##2(T x, T y) { return {x, y}; }                      \
    __host__ __CUHIP_INLINE name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }              \
    __CUHIP_VECTOR4(name##4, T, sizeof(T) < 4 ? 4 * sizeof(T) : 16)
#define __CUHIP_LONG_VECTORS(name, T) __CUHIP_VECTORS(name, T) __CUHIP_VECTOR4(name##4_16a, T, 16) __CUHIP_VECTOR4(name##4_32a, T, 32)
__CUHIP_VECTORS(char, signed char)
__CUHIP_VECTORS(uchar, unsigned char)
__CUHIP_VECTORS(short, short)
__CUHIP_VECTORS(ushort, unsigned short)
__CUHIP_VECTORS(int, int)
__CUHIP_VECTORS(uint, unsigned)
__CUHIP_VECTORS(float, float)
__CUHIP_LONG_VECTORS(long, long)
__CUHIP_LONG_VECTORS(ulong, unsigned long)
__CUHIP_LONG_VECTORS(longlong, long long)
__CUHIP_LONG_VECTORS(ulonglong, unsigned long long)
__CUHIP_LONG_VECTORS(double, double)

struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
    constexpr dim3(uint3 sizes) : x(sizes.x), y(sizes.y), z(sizes.z) {}
    constexpr operator uint3() const { return {x, y, z}; }
};

#ifdef __CUHIP_HAS_TOOLKIT
#include <device_types.h>
#include <driver_types.h>
#include <library_types.h>
#include <surface_types.h>
#include <texture_types.h>
#else
#define __DEVICE_TYPES_H__
#define __DRIVER_TYPES_H__
#define __LIBRARY_TYPES_H__
#define __SURFACE_TYPES_H__
#define __TEXTURE_TYPES_H__
typedef enum cudaError {
    cudaSuccess = 0,
    cudaErrorInvalidValue = 1,
    cudaErrorMemoryAllocation = 2,
    cudaErrorInitializationError = 3,
    cudaErrorInvalidConfiguration = 9,
    cudaErrorInvalidDeviceFunction = 98,
    cudaErrorNoDevice = 100,
    cudaErrorInvalidDevice = 101,
    cudaErrorNotReady = 600,
    cudaErrorIllegalAddress = 700,
    cudaErrorLaunchOutOfResources = 701,
    cudaErrorAssert = 710,
    cudaErrorLaunchFailure = 719,
    cudaErrorNotPermitted = 800,
    cudaErrorNotSupported = 801,
    cudaErrorUnknown = 999
} cudaError_t;
typedef struct CUstream_st *cudaStream_t;
typedef struct CUevent_st *cudaEvent_t;
typedef unsigned long long cudaTextureObject_t, cudaSurfaceObject_t;
enum cudaRoundMode { cudaRoundNearest, cudaRoundZero, cudaRoundPosInf, cudaRoundMinInf };
enum cudaSurfaceBoundaryMode { cudaBoundaryModeZero, cudaBoundaryModeClamp, cudaBoundaryModeTrap };
enum cudaTextureReadMode { cudaReadModeElementType, cudaReadModeNormalizedFloat };
enum cudaMemcpyKind { cudaMemcpyHostToHost, cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice, cudaMemcpyDefault };
enum cudaSharedMemConfig { cudaSharedMemBankSizeDefault, cudaSharedMemBankSizeFourByte, cudaSharedMemBankSizeEightByte };
enum cudaAccessProperty { cudaAccessPropertyNormal, cudaAccessPropertyStreaming, cudaAccessPropertyPersisting };
struct cudaPitchedPtr { void *ptr; size_t pitch, xsize, ysize; };
struct cudaExtent { size_t width, height, depth; };
struct cudaPos { size_t x, y, z; };
#endif
