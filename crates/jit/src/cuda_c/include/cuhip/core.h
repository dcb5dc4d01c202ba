// What CUDA C has without any #include.
#pragma clang system_header

// Headers must take this compiler for NVRTC, and find no sign of HIP or of a host.
#undef __HIP__
#undef __HIPCC__
#undef __HIP_DEVICE_COMPILE__
#undef __AMDGPU__
#undef __AMDGCN__
#undef __NVPTX__
#undef __clang__
#undef __clang_major__
#undef __clang_minor__
#undef __llvm__
#undef __GNUC__
#undef __GNUC_MINOR__
#undef __GNUG__
#undef __linux__
#undef __linux
#undef __unix__
#undef __unix
#undef __x86_64__
#undef __x86_64
#undef __amd64__
#undef __MMX__
#undef __SSE__
#undef __SSE2__
#undef __cpp_pack_indexing
#undef __FLOAT128__
#undef __SIZEOF_FLOAT128__
#define __CUDACC__ 1
#define __CUDACC_RTC__ 1
#define __CUDACC_VER_MAJOR__ 13
#define __CUDACC_VER_MINOR__ 0
#define __CUDACC_VER_BUILD__ 88
#define __CUDA_API_VER_MAJOR__ 13
#define __CUDA_API_VER_MINOR__ 0
#define __CUDA_ARCH_LIST__ __CUDA_ARCH__
#define __CUDACC_RTC_BUILTIN_VECTOR_TYPES__ 1
#define __NVCC_DIAG_PRAGMA_SUPPORT__ 1
#define CUDART_VERSION 13000
#define __CUDART_API_VERSION 13000
#define CUDARTAPI

// The toolkit's headers with these guards are built in, so a copy on the include path must add nothing.
#define __CUDA_RUNTIME_H__
#define __CUDA_RUNTIME_API_H__
#define __DEVICE_FUNCTIONS_H__
#define __DEVICE_LAUNCH_PARAMETERS_H__
#define __HOST_DEFINES_H__
#define __VECTOR_FUNCTIONS_H__
#define __VECTOR_TYPES_H__

// NVRTC has the definitions behind these two headers in a library of its own.
#define __FORCE_INCLUDE_CUDA_FP16_HPP_FROM_FP16_H__
#define __FORCE_INCLUDE_CUDA_BF16_HPP_FROM_BF16_H__

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __attribute__((device, annotate("cuhip managed")))
#define __maxnreg__(count) __attribute__((annotate("cuhip maxnreg", count)))
#define __CUHIP_BOUNDS(threads, blocks, ...) __attribute__((launch_bounds(threads, blocks)))
#define __launch_bounds__(...) __CUHIP_BOUNDS(__VA_ARGS__, 0, 0)
#define __cluster_dims__(...) _Pragma("GCC error \"clusters need sm_90 hardware\"")
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)
#define __no_return__ __attribute__((noreturn))
#define __nv_pure__ __attribute__((pure))
#define __annotate__(name) __attribute__((name))
#define __location__(name) __annotate__(name)
#define __grid_constant__
#define __inline_hint__
#define __device_builtin__
#define __device_builtin_texture_type__
#define __device_builtin_surface_type__
#define __cudart_builtin__
#define __NV_SILENCE_DEPRECATION_BEGIN
#define __NV_SILENCE_DEPRECATION_END
#define NULL __null
#define offsetof(type, member) __builtin_offsetof(type, member)
#define va_start(list, last) __builtin_va_start(list, last)
#define va_arg(list, type) __cuhip_next_argument<type>(list)
#define va_copy(to, from) __builtin_va_copy(to, from)
#define va_end(list) __builtin_va_end(list)

#define __CUHIP_INLINE __device__ inline __attribute__((always_inline))
#define __CUHIP_CAST(to, value) __builtin_bit_cast(to, value)
// The body of a function that is one instruction, whose result has this type and constraint.
#define __CUHIP_PTX(type, constraint, text, ...) { type __result; __asm__(text : "=" constraint(__result) : __VA_ARGS__); return __result; }
#define __CUHIP_VOLATILE_PTX(type, constraint, text, ...)                                            \
    { type __result; __asm__ volatile(text : "=" constraint(__result) : __VA_ARGS__ : "memory"); return __result; }

typedef unsigned long size_t;
typedef long ptrdiff_t;
typedef long clock_t;
typedef __builtin_va_list va_list;
template <bool, class T = void> struct __cuhip_if {};
template <class T> struct __cuhip_if<true, T> { typedef T type; };

// Clang refuses its own `va_arg` on a device. The back end gives each argument its natural alignment.
template <class T> __CUHIP_INLINE T __cuhip_next_argument(va_list &list) {
    T *argument = (T *)((size_t)list + alignof(T) - 1 & -alignof(T));
    return list = (va_list)(argument + 1), *argument;
}

#include "target.h"
#include "types.h"

// The back end turns a read of these into a read of a special register.
extern "C" {
extern __device__ const uint3 threadIdx, blockIdx;
extern __device__ const dim3 blockDim, gridDim;
__device__ int printf(const char *, ...);
__device__ int vprintf(const char *, va_list);
__device__ void *malloc(size_t);
__device__ void free(void *);
__device__ __no_return__ void __assertfail(const char *, const char *, unsigned, const char *, size_t);
__CUHIP_INLINE __no_return__ void __assert_fail(const char *text, const char *file, unsigned line, const char *function) {
    __assertfail(text, file, line, function, 1);
}
__device__ __attribute__((weak)) void __cxa_pure_virtual() { __builtin_trap(); }
__device__ __attribute__((weak)) void __cxa_deleted_virtual() { __builtin_trap(); }
__CUHIP_INLINE void *memcpy(void *to, const void *from, size_t bytes) { return __builtin_memcpy(to, from, bytes); }
__CUHIP_INLINE void *memset(void *to, int value, size_t bytes) { return __builtin_memset(to, value, bytes); }
__CUHIP_INLINE long long clock64() __CUHIP_VOLATILE_PTX(long long, "l", "mov.u64 %0, %%clock64;")
__CUHIP_INLINE clock_t clock() { return clock64(); }
}
static constexpr int warpSize = 32;
#define alloca(bytes) __builtin_alloca(bytes)

__CUHIP_INLINE void __trap() { __builtin_trap(); }
__CUHIP_INLINE void __brkpt() { __asm__ volatile("brkpt;"); }
__CUHIP_INLINE void __nanosleep(unsigned time) { __asm__ volatile("nanosleep.u32 %0;" ::"r"(time)); }
#define __prof_trigger(counter) __asm__ volatile("pmevent %0;" ::"n"(counter))

__CUHIP_INLINE void *operator new(size_t bytes) { return malloc(bytes); }
__CUHIP_INLINE void *operator new[](size_t bytes) { return malloc(bytes); }
__CUHIP_INLINE void *operator new(size_t, void *place) noexcept { return place; }
__CUHIP_INLINE void *operator new[](size_t, void *place) noexcept { return place; }
__CUHIP_INLINE void operator delete(void *address) noexcept { free(address); }
__CUHIP_INLINE void operator delete[](void *address) noexcept { free(address); }
__CUHIP_INLINE void operator delete(void *address, size_t) noexcept { free(address); }
__CUHIP_INLINE void operator delete[](void *address, size_t) noexcept { free(address); }
__CUHIP_INLINE void operator delete(void *, void *) noexcept {}
__CUHIP_INLINE void operator delete[](void *, void *) noexcept {}

namespace std {
enum class align_val_t : size_t {};
#ifdef __NV_BUILTIN_MOVE_FORWARD
template <class T> struct __cuhip_plain { typedef T type; };
template <class T> struct __cuhip_plain<T &> { typedef T type; };
template <class T> struct __cuhip_plain<T &&> { typedef T type; };
template <class T> constexpr typename __cuhip_plain<T>::type &&move(T &&value) noexcept {
    return static_cast<typename __cuhip_plain<T>::type &&>(value);
}
template <class T> constexpr T &&forward(typename __cuhip_plain<T>::type &value) noexcept { return static_cast<T &&>(value); }
template <class T> constexpr T &&forward(typename __cuhip_plain<T>::type &&value) noexcept { return static_cast<T &&>(value); }
#endif
#ifdef __NV_BUILTIN_INITIALIZER_LIST
template <class T> class initializer_list {
    const T *first = nullptr;
    ::size_t count = 0;

  public:
    typedef T value_type;
    typedef const T &reference, &const_reference, *iterator, *const_iterator;
    typedef ::size_t size_type;
    constexpr initializer_list() noexcept {}
    constexpr ::size_t size() const noexcept { return count; }
    constexpr const T *begin() const noexcept { return first; }
    constexpr const T *end() const noexcept { return first + count; }
};
#endif
}

#include "intrinsics.h"
#include "maths.h"
#include "packed.h"
#include "memory.h"
#include "warps.h"
#include "textures.h"
