// Floating-point operations that IEEE 754 defines exactly.

VECTOR(f32x2, f32, 2);
VECTOR(f16x2, f16, 2);

#define HALF(value) F16((f16)(value))
#define CLASS(x) \
  (!!__builtin_isnan(x) | !!__builtin_isinf(x) << 1 | !!__builtin_isnormal(x) << 2 | !!__builtin_signbit(x) << 3)
// C leaves open the sign of a zero that is the minimum of both zeros, and what a signalling NaN does.
#define TAME(x) (x != x ? __builtin_nanf("") : x == 0 ? 1 : x)
#define WITHIN(x, low, high) (x > low && x < high)

#ifndef __AMDGCN__
#include <fenv.h>
// In the order of MODE's encoding.
static const int DIRECTIONS[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
#endif

// One instruction in each rounding direction, folded into one result.
#define DIRECTED(type, ordered, instruction, x, y, z, expression)                  \
  (ROUNDED(1, 0x5, type, ordered, instruction, x, y, z, expression) +              \
   3 * ROUNDED(2, 0xa, type, ordered, instruction, x, y, z, expression) +          \
   9 * ROUNDED(3, 0xf, type, ordered, instruction, x, y, z, expression))
#ifdef __AMDGCN__
#define ROUNDED(index, mode, type, ordered, instruction, x, y, z, expression)      \
  ({                                                                               \
    type result;                                                                   \
    asm("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 4), " #mode "\n" instruction     \
        "\ns_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 4), 0"                         \
        : "=v"(result) : "v"(x), "v"(y), "v"(z));                                  \
    ordered(result);                                                               \
  })
#define FLUSHED(instruction, expression)                                           \
  ({                                                                               \
    f32 result;                                                                    \
    asm("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 0\n" instruction             \
        "\ns_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 3"                         \
        : "=v"(result) : "v"(a.f32), "v"(b.f32));                                  \
    F32(result);                                                                   \
  })
#else
#define ROUNDED(index, mode, type, ordered, instruction, x, y, z, expression)      \
  ({                                                                               \
    fesetround(DIRECTIONS[index]);                                                 \
    volatile type result = (expression);                                           \
    fesetround(FE_TONEAREST);                                                      \
    ordered(result);                                                               \
  })
static f32 flush(f32 x) { return __builtin_fabsf(x) < __FLT_MIN__ ? __builtin_copysignf(0, x) : x; }
#define FLUSHED(instruction, expression) F32(flush(expression))
#endif

CASE(add_32, 0, F32(a.f32 + b.f32) + 3 * F32(c.f32 - __builtin_fabsf(a.f32)) + F32(0.5f - b.f32))
CASE(add_64, 0, F64(a.f64 + b.f64) + 3 * F64(c.f64 - __builtin_fabs(a.f64)) + F64(b.f64 + 3.0))
CASE(add_16, 0, HALF(a.f16 + b.f16) + 3 * HALF(c.halves[1] - a.f16) + HALF(b.f16 + (f16)3))
CASE(multiply_32, 0, F32(a.f32 * -b.f32) + F32(c.f32 * 2) + F32(c.f32 * 0.15915494f))
CASE(multiply_64, 0, F64(a.f64 * -b.f64) + F64(c.f64 * 0.1))
CASE(multiply_16, 0, HALF(a.f16 * b.halves[1]) + HALF(c.f16 * (f16)-4))
CASE(fma_32, 0, F32(__builtin_fmaf(a.f32, b.f32, c.f32)) + F32(__builtin_fmaf(a.f32, 1.7f, -b.f32)))
CASE(fma_64, 0, F64(__builtin_fma(a.f64, b.f64, c.f64)))
CASE(fma_16, 0, HALF(EITHER(__builtin_fmaf16(a.f16, b.f16, c.f16), (f64)a.f16 * b.f16 + c.f16)))
CASE(fma_mixed, 0, F32(__builtin_fmaf(a.halves[1], -b.f16, c.f32)) + HALF(__builtin_fmaf(a.f16, c.f32, b.halves[1])))
CASE(divide_32, 0, F32(a.f32 / b.f32))
CASE(divide_64, 0, F64(a.f64 / b.f64))
CASE(divide_16, 1, HALF(a.f16 / b.f16))
CASE(reciprocal, 0, F32(1 / a.f32) + F64(1 / a.f64))
CASE(root_32, 0, F32(__builtin_sqrtf(a.f32)))
CASE(root_64, 0, F64(__builtin_sqrt(a.f64)))
CASE(whole_32, 0, F32(__builtin_floorf(a.f32)) + F32(__builtin_ceilf(b.f32)) + F32(__builtin_truncf(c.f32)))
CASE(whole_64, 0, F64(__builtin_floor(a.f64)) + F64(__builtin_ceil(b.f64)) + F64(__builtin_trunc(c.f64)))
CASE(nearest, 0, F32(__builtin_rintf(a.f32)) + F64(__builtin_rint(b.f64)) + F32(__builtin_roundf(c.f32)))
CASE(order_32, 0, F32(__builtin_fmaxf(__builtin_fminf(TAME(a.f32), TAME(b.f32)), TAME(c.f32))))
CASE(order_64, 0, F64(__builtin_fmax(__builtin_fmin(TAME(a.f64), TAME(b.f64)), TAME(c.f64))))
CASE(saturate, 0, F32(__builtin_fminf(__builtin_fmaxf(a.f32 * b.f32, 0), 1) + 0))
CASE(compare, 0, RELATIONS(a.f32, b.f32) | RELATIONS(a.f64, b.f64) << 6 | RELATIONS(a.f16, b.f16) << 12)
CASE(classify, 0, CLASS(a.f32) | CLASS(a.f64) << 4 | __builtin_isunordered(b.f32, c.f32) << 8)
CASE(scale_32, 0, F32(__builtin_ldexpf(a.f32, b.i8)) + F32(__builtin_ldexpf(a.f32, c.i32)))
CASE(scale_64, 0, F64(__builtin_ldexp(a.f64, b.i16 / 16)) + F64(__builtin_ldexp(a.f64, c.i32)))
CASE(split_32, 0, ({ int power; f32 rest = __builtin_frexpf(a.f32, &power); F32(rest) + (rest - rest == 0) * power; }))
CASE(split_64, 0, ({ int power; f64 rest = __builtin_frexp(a.f64, &power); F64(rest) + (rest - rest == 0) * power; }))
CASE(widen, 0, F64(a.f32) + F32(b.f16) + F64(c.halves[1]))
CASE(narrow, 0, F32((f32)a.f64) + HALF(b.f32))
CASE(from_32, 0, F32(a.i32) + F32(b.u32) + F64(a.i32) + F64(b.u32) + F32(c.bytes[2]))
CASE(from_64, 0, F32(a.i64) + F32(b.u64) + F64(a.i64) + F64(b.u64))
CASE(from_16, 0, HALF(a.i16) + HALF(b.u16))
CASE(to_32, 0, JOIN(WITHIN(a.f32, -2e9f, 2e9f) ? (i32)a.f32 : 0, WITHIN(b.f64, -1, 4e9) ? (u32)b.f64 : 0))
CASE(to_64, 0, (WITHIN(a.f32, -9e18f, 9e18f) ? (u64)(i64)a.f32 : 0) + (WITHIN(b.f64, -1, 1.8e19) ? (u64)b.f64 : 0))
CASE(to_16, 0, WITHIN(a.f16, -32000, 32000) ? (i16)a.f16 : 0)
CASE(packed_32, 0, ({ f32x2 r = (f32x2)a.u64 * (f32x2){b.floats[1], -b.f32} + 2; F32(r[0]) + 3 * F32(r[1]); }))
CASE(packed_16, 0, ({ f16x2 r = (f16x2)a.u32 * (f16x2){b.halves[1], -b.f16}; F16(r[0]) + 3 * F16(r[1]); }))
CASE(packed_constant, 0, ({ f16x2 r = (f16x2)a.u32 + (f16x2){1, 1}; F16(r[0]) + 3 * F16(r[1]); }))
CASE(directed_add, 0, DIRECTED(f32, F32, "v_sub_f32 %0, %1, %2", a.f32, b.f32, 0, a.f32 - b.f32))
CASE(directed_multiply, 0, DIRECTED(f64, F64, "v_mul_f64 %0, %1, %2", a.f64, b.f64, 0, a.f64 * b.f64))
CASE(directed_fma, 0, DIRECTED(f32, F32, "v_fma_f32 %0, %1, %2, %3", a.f32, b.f32, c.f32, __builtin_fmaf(a.f32, b.f32, c.f32)))
CASE(directed_half, 0, DIRECTED(f16, F16, "v_add_f16 %0, %1, %2", a.f16, b.f16, 0, a.f16 + b.f16))
CASE(directed_narrow, 0, DIRECTED(f32, F32, "v_cvt_f32_f64 %0, %1", a.f64, 0, 0, a.f64))
CASE(directed_integer, 0, DIRECTED(f32, F32, "v_cvt_f32_i32 %0, %1", a.i32, 0, 0, a.i32))
CASE(flushed_add, 0, FLUSHED("v_add_f32 %0, %1, %2", flush(a.f32) + flush(b.f32)))
CASE(flushed_multiply, 0, FLUSHED("v_mul_f32 %0, %1, %2", flush(a.f32) * flush(b.f32)))
