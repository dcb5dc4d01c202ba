// What halves and bfloat16s share. The including header defines:
//
//   __CUHIP_H, __CUHIP_H_WORD     the type, and the word for it in the names of functions
//   __CUHIP_NARROWED(x, mode)     the bits for a float, where `mode` is one of rn, rz, rm and rp
//   __CUHIP_WIDENED(bits)         the float
//   __CUHIP_ARITHMETIC_OF(...)    the functions for add, sub or mul
//   __CUHIP_FUSED                 those for fma
#pragma clang system_header

#ifndef __CUHIP_JOINED
#define __CUHIP_JOINED(a, b, c) a##b##c
#define __CUHIP_NAME(a, b, c) __CUHIP_JOINED(a, b, c)
// Of a value that is rounded down and up, the odd result can be rounded again as if for the first time.
__CUHIP_INLINE float __cuhip_odd(float down, float up) { return __float_as_uint(down) & 1 ? down : up; }
#define __CUHIP_TO_ODD(T, name) __CUHIP_INLINE float __cuhip_odd(T x) { return __cuhip_odd(__##name##2float_rd(x), __##name##2float_ru(x)); }
__CUHIP_TO_ODD(double, double) __CUHIP_TO_ODD(int, int) __CUHIP_TO_ODD(unsigned, uint) __CUHIP_TO_ODD(long, ll)
__CUHIP_TO_ODD(unsigned long, ull) __CUHIP_TO_ODD(long long, ll) __CUHIP_TO_ODD(unsigned long long, ull)
__CUHIP_INLINE float __cuhip_odd(float x) { return x; }
#endif

#define _H __CUHIP_H
#define _H2 __CUHIP_NAME(__CUHIP_H, 2, )
#define _RAW __CUHIP_NAME(__CUHIP_H, _raw, )
#define _RAW2 __CUHIP_NAME(__CUHIP_H, 2_raw, )
// A function's name, with the word for this type between two parts.
#define _NAMED(before, after) __CUHIP_NAME(before, __CUHIP_H_WORD, after)

struct __align__(2) _RAW { unsigned short x; };
struct __align__(4) _RAW2 { unsigned short x, y; };
struct __align__(2) _H {
    unsigned short __x;
    _H() = default;
    constexpr _H(const _RAW &raw) : __x(raw.x) {}
    template <class _T, typename __cuhip_if<__is_arithmetic(_T), int>::type = 0>
    __device__ _H(_T x) : __x(__CUHIP_NARROWED(__cuhip_odd(x), rn)) {}
    __device__ operator float() const { return __CUHIP_WIDENED(__x); }
    __device__ operator _RAW() const { return {__x}; }
};
struct __align__(4) _H2 {
    _H x, y;
    _H2() = default;
    constexpr _H2(const _H &x, const _H &y) : x(x), y(y) {}
    constexpr _H2(const _RAW2 &raw) : x(_RAW{raw.x}), y(_RAW{raw.y}) {}
    __device__ operator _RAW2() const { return {x.__x, y.__x}; }
};

__CUHIP_INLINE _H _NAMED(__float2, )(float x) { return x; }
__CUHIP_INLINE _H _NAMED(__double2, )(double x) { return x; }
__CUHIP_INLINE float _NAMED(__, 2float)(_H x) { return x; }
__CUHIP_INLINE _H _NAMED(__ushort_as_, )(unsigned short bits) { return _RAW{bits}; }
__CUHIP_INLINE _H _NAMED(__short_as_, )(short bits) { return _RAW{(unsigned short)bits}; }
__CUHIP_INLINE unsigned short _NAMED(__, _as_ushort)(_H x) { return x.__x; }
__CUHIP_INLINE short _NAMED(__, _as_short)(_H x) { return x.__x; }
__CUHIP_INLINE signed char _NAMED(__, 2char_rz)(_H x) { return max(min(__float2int_rz(x), 127), -128); }
__CUHIP_INLINE unsigned char _NAMED(__, 2uchar_rz)(_H x) { return min(__float2uint_rz(x), 255u); }
#define __CUHIP_H_FROM(T, name, suffix, mode)                                                                 \
    __CUHIP_INLINE _H _NAMED(__##name##2, suffix)(T x) { return _RAW{__CUHIP_NARROWED(__cuhip_odd(x), mode)}; }
#define __CUHIP_H_WHOLE(T, name, suffix, mode, result) __CUHIP_H_FROM(T, name, suffix, mode) __CUHIP_INLINE T _NAMED(__, 2##name##suffix)(_H x) { return result; }
#define __CUHIP_H_ROUNDED(suffix, mode)                                                                       \
    __CUHIP_H_FROM(float, float, suffix, mode)                                                                \
    __CUHIP_H_WHOLE(short, short, suffix, mode, max(min(__float2int##suffix(x), 32767), -32768))              \
    __CUHIP_H_WHOLE(unsigned short, ushort, suffix, mode, min(__float2uint##suffix(x), 65535u))               \
    __CUHIP_H_WHOLE(int, int, suffix, mode, __float2int##suffix(x)) __CUHIP_H_WHOLE(unsigned, uint, suffix, mode, __float2uint##suffix(x)) \
    __CUHIP_H_WHOLE(long long, ll, suffix, mode, __float2ll##suffix(x)) __CUHIP_H_WHOLE(unsigned long long, ull, suffix, mode, __float2ull##suffix(x))
__CUHIP_H_ROUNDED(_rn, rn) __CUHIP_H_ROUNDED(_rz, rz) __CUHIP_H_ROUNDED(_rd, rm) __CUHIP_H_ROUNDED(_ru, rp)

__CUHIP_INLINE _H2 _NAMED(make_, 2)(_H x, _H y) { return {x, y}; }
__CUHIP_INLINE _H2 _NAMED(__halves2, 2)(_H x, _H y) { return {x, y}; }
__CUHIP_INLINE _H2 __CUHIP_NAME(_NAMED(__, 2), __CUHIP_H_WORD, 2)(_H x) { return {x, x}; }
__CUHIP_INLINE _H2 _NAMED(__float2, 2_rn)(float x) { return {x, x}; }
__CUHIP_INLINE _H2 _NAMED(__floats2, 2_rn)(float x, float y) { return {x, y}; }
__CUHIP_INLINE _H2 _NAMED(__float22, 2_rn)(float2 pair) { return {pair.x, pair.y}; }
__CUHIP_INLINE float2 _NAMED(__, 22float2)(_H2 pair) { return {pair.x, pair.y}; }
#define __CUHIP_H_SIDE(side, part)                                                                            \
    __CUHIP_INLINE float __##side##2float(_H2 pair) { return pair.part; }                            \
    __CUHIP_INLINE _H _NAMED(__##side##2, )(_H2 pair) { return pair.part; }                          \
    __CUHIP_INLINE _H2 _NAMED(__##side##2, 2)(_H2 pair) { return {pair.part, pair.part}; }           \
    __CUHIP_INLINE _H2 _NAMED(__##side##s2, 2)(_H2 a, _H2 b) { return {a.part, b.part}; }
__CUHIP_H_SIDE(low, x) __CUHIP_H_SIDE(high, y)
__CUHIP_INLINE _H2 __lowhigh2highlow(_H2 pair) { return {pair.y, pair.x}; }

#define __CUHIP_H_OF_ONE(name, name2, result)                                                                 \
    __CUHIP_INLINE _H name(_H value) { float x = value; return result; }                             \
    __CUHIP_INLINE _H2 name2(_H2 pair) { return {name(pair.x), name(pair.y)}; }
#define __CUHIP_H_OF_TWO(name, name2, result)                                                                 \
    __CUHIP_INLINE _H name(_H a, _H b) { return result; }                                            \
    __CUHIP_INLINE _H2 name2(_H2 a, _H2 b) { return {name(a.x, b.x), name(a.y, b.y)}; }
#define __CUHIP_H_OF_THREE(name, name2, result)                                                               \
    __CUHIP_INLINE _H name(_H a, _H b, _H c) { return result; }                                      \
    __CUHIP_INLINE _H2 name2(_H2 a, _H2 b, _H2 c) { return {name(a.x, b.x, c.x), name(a.y, b.y, c.y)}; }
#define __CUHIP_H_MATHS(name) __CUHIP_H_OF_ONE(h##name, h2##name, name(x))
__CUHIP_H_MATHS(sqrt) __CUHIP_H_MATHS(rsqrt) __CUHIP_H_MATHS(sin) __CUHIP_H_MATHS(cos) __CUHIP_H_MATHS(exp) __CUHIP_H_MATHS(exp2) __CUHIP_H_MATHS(exp10) __CUHIP_H_MATHS(log) __CUHIP_H_MATHS(log2) __CUHIP_H_MATHS(log10)
__CUHIP_H_MATHS(tanh) __CUHIP_H_MATHS(floor) __CUHIP_H_MATHS(ceil) __CUHIP_H_MATHS(trunc) __CUHIP_H_MATHS(rint)
__CUHIP_H_OF_ONE(__hneg, __hneg2, -x) __CUHIP_H_OF_ONE(__habs, __habs2, fabs(x)) __CUHIP_H_OF_ONE(hrcp, h2rcp, 1 / x) __CUHIP_H_OF_ONE(htanh_approx, h2tanh_approx, __tanhf(x))
__CUHIP_INLINE bool __hisnan(_H x) { return isnan((float)x); }
__CUHIP_INLINE _H2 __hisnan2(_H2 pair) { return {__hisnan(pair.x), __hisnan(pair.y)}; }
__CUHIP_INLINE int __hisinf(_H x) { return isinf((float)x) ? (x.__x >> 15 ? -1 : 1) : 0; }
__CUHIP_H_OF_TWO(__hmin, __hmin2, fminf(a, b)) __CUHIP_H_OF_TWO(__hmax, __hmax2, fmaxf(a, b))
__CUHIP_H_OF_TWO(__hmin_nan, __hmin2_nan, __hisnan(a) || __hisnan(b) ? _H(_RAW{0x7FFF}) : __hmin(a, b))
__CUHIP_H_OF_TWO(__hmax_nan, __hmax2_nan, __hisnan(a) || __hisnan(b) ? _H(_RAW{0x7FFF}) : __hmax(a, b))

#define __CUHIP_H_OPERATOR(symbol, name, name2)                                                               \
    __CUHIP_INLINE _H operator symbol(const _H &a, const _H &b) { return name(a, b); }               \
    __CUHIP_INLINE _H2 operator symbol(const _H2 &a, const _H2 &b) { return name2(a, b); }           \
    __CUHIP_INLINE _H &operator symbol##=(_H &a, const _H &b) { return a = name(a, b); }             \
    __CUHIP_INLINE _H2 &operator symbol##=(_H2 &a, const _H2 &b) { return a = name2(a, b); }
#define __CUHIP_H_ARITHMETIC(symbol, name)                                                                    \
    __CUHIP_ARITHMETIC_OF(name, symbol, , "") __CUHIP_ARITHMETIC_OF(name, symbol, _rn, ".rn")        \
    __CUHIP_H_OF_TWO(__h##name##_sat, __h##name##2_sat, __saturatef(__h##name##_rn(a, b))) __CUHIP_H_OPERATOR(symbol, __h##name, __h##name##2)
__CUHIP_H_ARITHMETIC(+, add) __CUHIP_H_ARITHMETIC(-, sub) __CUHIP_H_ARITHMETIC(*, mul)
__CUHIP_H_OF_TWO(__hdiv, __h2div, __fdiv_rn(a, b)) __CUHIP_H_OPERATOR(/, __hdiv, __h2div)
__CUHIP_FUSED
__CUHIP_H_OF_THREE(__hfma_sat, __hfma2_sat, __saturatef(__hfma(a, b, c)))
__CUHIP_H_OF_THREE(__hfma_relu, __hfma2_relu, __hmax_nan(__hfma(a, b, c), _RAW{0}))
__CUHIP_INLINE _H2 __hcmadd(_H2 a, _H2 b, _H2 c) {
    return {__hfma(__hneg(a.y), b.y, __hfma(a.x, b.x, c.x)), __hfma(a.y, b.x, __hfma(a.x, b.y, c.y))};
}
#define __CUHIP_H_STEPS(T, negated, one)                                                                      \
    __CUHIP_INLINE T operator+(const T &x) { return x; }                                             \
    __CUHIP_INLINE T operator-(const T &x) { return negated(x); }                                    \
    __CUHIP_INLINE T &operator++(T &x) { return x += one; }                                          \
    __CUHIP_INLINE T &operator--(T &x) { return x -= one; }                                          \
    __CUHIP_INLINE T operator++(T &x, int) { T old = x; return ++x, old; }                           \
    __CUHIP_INLINE T operator--(T &x, int) { T old = x; return --x, old; }
__CUHIP_H_STEPS(_H, __hneg, _H(1.0f)) __CUHIP_H_STEPS(_H2, __hneg2, _H2(1.0f, 1.0f))

#define __CUHIP_H_TEST(name, result)                                                                          \
    __CUHIP_INLINE bool __h##name(_H first, _H second) { float a = first, b = second; return result; } \
    __CUHIP_INLINE _H2 __h##name##2(_H2 a, _H2 b) { return {(float)__h##name(a.x, b.x), (float)__h##name(a.y, b.y)}; } \
    __CUHIP_INLINE unsigned __h##name##2_mask(_H2 a, _H2 b) { return __h##name(a.x, b.x) * 0xFFFFu | __h##name(a.y, b.y) * 0xFFFF0000u; } \
    __CUHIP_INLINE bool __hb##name##2(_H2 a, _H2 b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); }
#define __CUHIP_H_COMPARISON(symbol, name, used, result)                                                      \
    __CUHIP_H_TEST(name, result) __CUHIP_H_TEST(name##u, a != a || b != b || (result))                                 \
    __CUHIP_INLINE bool operator symbol(const _H &a, const _H &b) { return __h##used(a, b); }        \
    __CUHIP_INLINE bool operator symbol(const _H2 &a, const _H2 &b) { return __hb##used##2(a, b); }
__CUHIP_H_COMPARISON(==, eq, eq, a == b) __CUHIP_H_COMPARISON(!=, ne, neu, a < b || a > b) __CUHIP_H_COMPARISON(<, lt, lt, a < b)
__CUHIP_H_COMPARISON(<=, le, le, a <= b) __CUHIP_H_COMPARISON(>, gt, gt, a > b) __CUHIP_H_COMPARISON(>=, ge, ge, a >= b)

#define __CUHIP_H_SHUFFLE(name, Lane)                                                                         \
    __CUHIP_INLINE _H2 name(unsigned mask, _H2 value, Lane lane, int width = 32) {                   \
        return __CUHIP_CAST(_H2, name(mask, __CUHIP_CAST(int, value), lane, width));                 \
    }                                                                                                \
    __CUHIP_INLINE _H name(unsigned mask, _H value, Lane lane, int width = 32) { return name(mask, _H2(value, value), lane, width).x; }
__CUHIP_H_SHUFFLE(__shfl_sync, int) __CUHIP_H_SHUFFLE(__shfl_up_sync, unsigned) __CUHIP_H_SHUFFLE(__shfl_down_sync, unsigned) __CUHIP_H_SHUFFLE(__shfl_xor_sync, int)

#define __CUHIP_H_ATOMIC_ADD(T, Bits)                                                                         \
    __device__ inline T atomicAdd(T *address, T value) {                                             \
        Bits old = *(Bits *)address, expected;                                                       \
        do expected = old, old = atomicCAS((Bits *)address, old, __CUHIP_CAST(Bits, __CUHIP_CAST(T, old) + value)); \
        while (old != expected);                                                                     \
        return __CUHIP_CAST(T, old);                                                                 \
    }
__CUHIP_H_ATOMIC_ADD(_H, unsigned short) __CUHIP_H_ATOMIC_ADD(_H2, unsigned)

#undef _H
#undef _H2
#undef _RAW
#undef _RAW2
#undef _NAMED
#undef __CUHIP_H
#undef __CUHIP_H_WORD
#undef __CUHIP_NARROWED
#undef __CUHIP_WIDENED
#undef __CUHIP_ARITHMETIC_OF
#undef __CUHIP_FUSED
