// bfloat16s.
#pragma once
#include "cuhip_narrow.h"

__CUHIP_INLINE unsigned short __cuhip_bfloat16_bits(float x) {
    unsigned bits = __float_as_uint(x);
    return x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
__CUHIP_INLINE float __cuhip_bfloat16_value(unsigned short bits) { return __uint_as_float((unsigned)bits << 16); }
__CUHIP_INLINE double __cuhip_bfloat16_fma(float a, float b, float c) { return (double)a * b + c; }

__CUHIP_NARROW(__nv_bfloat16, bfloat16, halves)
typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;
