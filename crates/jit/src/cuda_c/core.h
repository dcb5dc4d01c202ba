// What CUDA C has without any #include.
#pragma once

#define __CUDACC__ 1
#define __CUDACC_RTC__ 1
#define __CUDACC_VER_MAJOR__ 13
#define __CUDACC_VER_MINOR__ 0
#ifndef __CUDA_ARCH__
#define __CUDA_ARCH__ 860
#endif
// Portable sources would take these for a sign that HIP's headers are here.
#undef __HIP__
#undef __HIPCC__
#undef __HIP_DEVICE_COMPILE__

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __grid_constant__
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(threads, ...) __attribute__((amdgpu_flat_work_group_size(1, threads)))
#define __CUHIP_INLINE __device__ inline __attribute__((always_inline))
#define __CUHIP_CAST(to, value) __builtin_bit_cast(to, value)
#define NULL __null

typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
typedef long clock_t;

#define __CUHIP_VECTORS(name, T)                                                                     \
    struct name##1 { T x; };                                                                         \
    struct __align__(2 * sizeof(T)) name##2 { T x, y; };                                             \
    struct name##3 { T x, y, z; };                                                                   \
    struct __align__(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };                  \
    __CUHIP_INLINE name##1 make_##name##1(T x) { return {x}; }                                       \
    __CUHIP_INLINE name##2 make_##name##2(T x, T y) { return {x, y}; }                               \
    __CUHIP_INLINE name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                       \
    __CUHIP_INLINE name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
__CUHIP_VECTORS(char, signed char)
__CUHIP_VECTORS(uchar, unsigned char)
__CUHIP_VECTORS(short, short)
__CUHIP_VECTORS(ushort, unsigned short)
__CUHIP_VECTORS(int, int)
__CUHIP_VECTORS(uint, unsigned)
__CUHIP_VECTORS(long, long)
__CUHIP_VECTORS(ulong, unsigned long)
__CUHIP_VECTORS(longlong, long long)
__CUHIP_VECTORS(ulonglong, unsigned long long)
__CUHIP_VECTORS(float, float)
__CUHIP_VECTORS(double, double)

struct dim3 {
    unsigned x, y, z;
    __device__ constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
    __device__ constexpr dim3(uint3 sizes) : x(sizes.x), y(sizes.y), z(sizes.z) {}
    __device__ constexpr operator uint3() const { return {x, y, z}; }
};

#define __CUHIP_AXES(name, read)                                                                     \
    extern "C" __device__ __attribute__((const)) size_t read(unsigned);                              \
    struct __cuhip_##name {                                                                          \
        __declspec(property(get = get_x)) unsigned x;                                                \
        __declspec(property(get = get_y)) unsigned y;                                                \
        __declspec(property(get = get_z)) unsigned z;                                                \
        __device__ static unsigned get_x() { return read(0); }                                       \
        __device__ static unsigned get_y() { return read(1); }                                       \
        __device__ static unsigned get_z() { return read(2); }                                       \
        __device__ operator uint3() const { return {get_x(), get_y(), get_z()}; }                    \
        __device__ operator dim3() const { return {get_x(), get_y(), get_z()}; }                     \
    };                                                                                               \
    static constexpr __device__ __cuhip_##name name{};
__CUHIP_AXES(threadIdx, __ockl_get_local_id)
__CUHIP_AXES(blockIdx, __ockl_get_group_id)
__CUHIP_AXES(blockDim, __ockl_get_local_size)
__CUHIP_AXES(gridDim, __ockl_get_num_groups)
static constexpr int warpSize = 32;

extern "C" __device__ int printf(const char *, ...);
__CUHIP_INLINE void __trap() { __builtin_trap(); }
#ifdef NDEBUG
#define assert(condition) ((void)0)
#else
#define assert(condition) \
    ((condition) ? (void)0 : (printf("%s:%d: Assertion `%s` failed.\n", __FILE__, __LINE__, #condition), __trap()))
#endif

__CUHIP_INLINE void *memcpy(void *to, const void *from, size_t bytes) { return __builtin_memcpy(to, from, bytes); }
__CUHIP_INLINE void *memset(void *to, int value, size_t bytes) { return __builtin_memset(to, value, bytes); }
__CUHIP_INLINE void *operator new(size_t, void *place) { return place; }
__CUHIP_INLINE long long clock64() { return __builtin_readcyclecounter(); }
__CUHIP_INLINE clock_t clock() { return clock64(); }
template <class T> __CUHIP_INLINE T __ldg(const T *address) { return *address; }

#include "cuhip_math.h"
#include "cuhip_threads.h"
