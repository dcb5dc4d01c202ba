// Halves.
#pragma once
#include "cuhip_narrow.h"

__CUHIP_INLINE unsigned short __cuhip_half_bits(float x) { return __CUHIP_CAST(unsigned short, (_Float16)x); }
__CUHIP_INLINE float __cuhip_half_value(unsigned short bits) { return __CUHIP_CAST(_Float16, bits); }
__CUHIP_INLINE float __cuhip_half_fma(float a, float b, float c) { return __builtin_fmaf16(a, b, c); }

__CUHIP_NARROW(__half, half, halves)
typedef __half half, nv_half, __nv_half;
typedef __half2 half2, nv_half2, __nv_half2;
