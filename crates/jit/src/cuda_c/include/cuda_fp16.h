// Halves.
#pragma once
#pragma clang system_header
#define __CUDA_FP16_H__
#define __CUDA_FP16_TYPES_EXIST__

#define __CUHIP_TO_HALF(mode) __CUHIP_OF_ONE(unsigned short, "h", __cuhip_half_##mode, float, "f", "cvt." #mode ".f16.f32")
__CUHIP_TO_HALF(rn) __CUHIP_TO_HALF(rz) __CUHIP_TO_HALF(rm) __CUHIP_TO_HALF(rp)
__CUHIP_OF_ONE(float, "f", __cuhip_from_half, unsigned short, "h", "cvt.f32.f16")

#define __CUHIP_H __half
#define __CUHIP_H_WORD half
#define __CUHIP_NARROWED(x, mode) __cuhip_half_##mode(x)
#define __CUHIP_WIDENED(bits) __cuhip_from_half(bits)
#define __CUHIP_ON_BITS(T, Bits, t, text, ...) { Bits bits; __asm__(text : "=" t(bits) : __VA_ARGS__); return __CUHIP_CAST(T, bits); }
#define __CUHIP_PAIR(pair) "r"(__CUHIP_CAST(unsigned, pair))
#define __CUHIP_ARITHMETIC_OF(name, symbol, suffix, mode)                                            \
    __CUHIP_INLINE __half __h##name##suffix(__half a, __half b)                                      \
        __CUHIP_ON_BITS(__half, short, "h", #name mode ".f16 %0, %1, %2;", "h"(a.__x), "h"(b.__x))   \
    __CUHIP_INLINE __half2 __h##name##2##suffix(__half2 a, __half2 b)                                \
        __CUHIP_ON_BITS(__half2, int, "r", #name mode ".f16x2 %0, %1, %2;", __CUHIP_PAIR(a), __CUHIP_PAIR(b))
#define __CUHIP_FUSED                                                                                \
    __CUHIP_INLINE __half __hfma(__half a, __half b, __half c)                                       \
        __CUHIP_ON_BITS(__half, short, "h", "fma.rn.f16 %0, %1, %2, %3;", "h"(a.__x), "h"(b.__x), "h"(c.__x)) \
    __CUHIP_INLINE __half2 __hfma2(__half2 a, __half2 b, __half2 c)                                  \
        __CUHIP_ON_BITS(__half2, int, "r", "fma.rn.f16x2 %0, %1, %2, %3;", __CUHIP_PAIR(a), __CUHIP_PAIR(b), __CUHIP_PAIR(c))
#include "cuhip/narrow.h"

typedef __half half, nv_half, __nv_half;
typedef __half2 half2, nv_half2, __nv_half2;
#define CUDART_ZERO_FP16 __ushort_as_half(0)
#define CUDART_NEG_ZERO_FP16 __ushort_as_half(0x8000)
#define CUDART_MIN_DENORM_FP16 __ushort_as_half(1)
#define CUDART_ONE_FP16 __ushort_as_half(0x3C00)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7BFF)
#define CUDART_INF_FP16 __ushort_as_half(0x7C00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7FFF)
