// bfloat16s. They are computed as floats, which are precise enough that rounding twice does no harm.
#pragma once
#pragma clang system_header
#define __CUDA_BF16_H__
#define __CUDA_BF16_TYPES_EXIST__

#define __CUHIP_TO_BFLOAT(mode, increment)                                                           \
    __CUHIP_INLINE unsigned short __cuhip_bfloat_##mode(float x) {                                   \
        unsigned bits = __float_as_uint(x);                                                          \
        return x != x ? 0x7FFF : (bits + (increment)) >> 16;                                         \
    }
__CUHIP_TO_BFLOAT(rn, 0x7FFF + (bits >> 16 & 1)) __CUHIP_TO_BFLOAT(rz, 0)
__CUHIP_TO_BFLOAT(rm, bits >> 31 ? 0xFFFF : 0) __CUHIP_TO_BFLOAT(rp, bits >> 31 ? 0 : 0xFFFF)

#define __CUHIP_H __nv_bfloat16
#define __CUHIP_H_WORD bfloat16
#define __CUHIP_NARROWED(x, mode) __cuhip_bfloat_##mode(x)
#define __CUHIP_WIDENED(bits) __uint_as_float((unsigned)bits << 16)
#define __CUHIP_ARITHMETIC_OF(name, symbol, suffix, mode) __CUHIP_H_OF_TWO(__h##name##suffix, __h##name##2##suffix, (float)a symbol(float) b)
#define __CUHIP_FUSED __CUHIP_H_OF_THREE(__hfma, __hfma2, __cuhip_odd(__fmaf_ieee_rd(a, b, c), __fmaf_ieee_ru(a, b, c)))
#include "cuhip/narrow.h"

typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;
#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0)
#define CUDART_NEG_ZERO_BF16 __ushort_as_bfloat16(0x8000)
#define CUDART_MIN_DENORM_BF16 __ushort_as_bfloat16(1)
#define CUDART_ONE_BF16 __ushort_as_bfloat16(0x3F80)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7F7F)
#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7F80)
#define CUDART_NAN_BF16 __ushort_as_bfloat16(0x7FFF)
