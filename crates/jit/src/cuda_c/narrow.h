// What halves and bfloat16s share. Each is computed in float, which is precise enough that rounding twice does no harm.
#pragma once

// Rounds towards the odd neighbour, so that a second rounding gives what a single one would.
__CUHIP_INLINE float __cuhip_narrow_to_odd(double x) {
    float rounded = x;
    unsigned bits = __float_as_uint(rounded);
    return rounded == x || x != x ? rounded : __uint_as_float((bits - (fabs((double)rounded) > fabs(x))) | 1);
}

#define __CUHIP_NARROW_OPERATOR(H, H2, symbol, name, name2)                                          \
    __CUHIP_INLINE H name(H a, H b) { return H((float)a symbol(float) b); }                          \
    __CUHIP_INLINE H2 name2(H2 a, H2 b) { return {name(a.x, b.x), name(a.y, b.y)}; }                 \
    __CUHIP_INLINE H operator symbol(const H &a, const H &b) { return name(a, b); }                  \
    __CUHIP_INLINE H2 operator symbol(const H2 &a, const H2 &b) { return name2(a, b); }              \
    __CUHIP_INLINE H &operator symbol##=(H &a, const H &b) { return a = name(a, b); }                \
    __CUHIP_INLINE H2 &operator symbol##=(H2 &a, const H2 &b) { return a = name2(a, b); }
#define __CUHIP_NARROW_COMPARISON(H, symbol, name, result)                                           \
    __CUHIP_INLINE bool name(H first, H second) { float a = first, b = second; return result; }      \
    __CUHIP_INLINE bool operator symbol(const H &a, const H &b) { return (float)a symbol(float) b; }
#define __CUHIP_NARROW_UNARY(H, H2, name, name2, result)                                             \
    __CUHIP_INLINE H name(H value) { float x = value; return H(result); }                            \
    __CUHIP_INLINE H2 name2(H2 pair) { return {name(pair.x), name(pair.y)}; }
#define __CUHIP_NARROW_MATH(H, H2, name) __CUHIP_NARROW_UNARY(H, H2, h##name, h2##name, name(x))
#define __CUHIP_NARROW_INTEGER(H, word, I, name, through)                                            \
    __CUHIP_INLINE H __##name##2##word##_rn(I x) { return H(x); }                                    \
    __CUHIP_INLINE I __##word##2##name##_rn(H x) { return __float2##through##_rn(x); }               \
    __CUHIP_INLINE I __##word##2##name##_rz(H x) { return __float2##through##_rz(x); }               \
    __CUHIP_INLINE I __##word##2##name##_rd(H x) { return __float2##through##_rd(x); }               \
    __CUHIP_INLINE I __##word##2##name##_ru(H x) { return __float2##through##_ru(x); }

// H is the type, `word` its name within functions' names, and `halves` the plural of that.
#define __CUHIP_NARROW(H, word, halves)                                                              \
    struct __align__(2) H##_raw { unsigned short x; };                                               \
    struct __align__(2) H {                                                                          \
        unsigned short __x;                                                                          \
        H() = default;                                                                               \
        __device__ H(H##_raw raw) : __x(raw.x) {}                                                    \
        __device__ H(float x) : __x(__cuhip_##word##_bits(x)) {}                                     \
        __device__ H(double x) : H(__cuhip_narrow_to_odd(x)) {}                                      \
        template <class I, class = decltype(I() % 2)> __device__ H(I x) : H((double)x) {}            \
        __device__ operator float() const { return __cuhip_##word##_value(__x); }                    \
        __device__ operator H##_raw() const { return {__x}; }                                        \
    };                                                                                               \
    struct __align__(4) H##2 {                                                                       \
        H x, y;                                                                                      \
        H##2() = default;                                                                            \
        __device__ H##2(H x, H y) : x(x), y(y) {}                                                    \
    };                                                                                               \
    __CUHIP_INLINE H __float2##word(float x) { return x; }                                           \
    __CUHIP_INLINE H __float2##word##_rn(float x) { return x; }                                      \
    __CUHIP_INLINE H __double2##word(double x) { return x; }                                         \
    __CUHIP_INLINE float __##word##2float(H x) { return x; }                                         \
    __CUHIP_INLINE H __ushort_as_##word(unsigned short bits) { return H##_raw{bits}; }               \
    __CUHIP_INLINE H __short_as_##word(short bits) { return __ushort_as_##word(bits); }              \
    __CUHIP_INLINE unsigned short __##word##_as_ushort(H x) { return x.__x; }                        \
    __CUHIP_INLINE short __##word##_as_short(H x) { return x.__x; }                                  \
    __CUHIP_NARROW_INTEGER(H, word, int, int, int) __CUHIP_NARROW_INTEGER(H, word, unsigned, uint, uint) \
    __CUHIP_NARROW_INTEGER(H, word, long long, ll, ll)                                               \
    __CUHIP_INLINE H##2 make_##word##2(H x, H y) { return {x, y}; }                                  \
    __CUHIP_INLINE H##2 __##halves##2##word##2(H x, H y) { return {x, y}; }                          \
    __CUHIP_INLINE H##2 __##word##2##word##2(H x) { return {x, x}; }                                 \
    __CUHIP_INLINE H##2 __float2##word##2_rn(float x) { return {x, x}; }                             \
    __CUHIP_INLINE H##2 __floats2##word##2_rn(float x, float y) { return {x, y}; }                   \
    __CUHIP_INLINE H##2 __float22##word##2_rn(float2 pair) { return {pair.x, pair.y}; }              \
    __CUHIP_INLINE float2 __##word##22float2(H##2 pair) { return {pair.x, pair.y}; }                 \
    __CUHIP_INLINE H __low2##word(H##2 pair) { return pair.x; }                                      \
    __CUHIP_INLINE H __high2##word(H##2 pair) { return pair.y; }                                     \
    __CUHIP_INLINE float __low2float(H##2 pair) { return pair.x; }                                   \
    __CUHIP_INLINE float __high2float(H##2 pair) { return pair.y; }                                  \
    __CUHIP_INLINE H##2 __lowhigh2highlow(H##2 pair) { return {pair.y, pair.x}; }                    \
    __CUHIP_NARROW_OPERATOR(H, H##2, +, __hadd, __hadd2) __CUHIP_NARROW_OPERATOR(H, H##2, -, __hsub, __hsub2) \
    __CUHIP_NARROW_OPERATOR(H, H##2, *, __hmul, __hmul2) __CUHIP_NARROW_OPERATOR(H, H##2, /, __hdiv, __h2div) \
    __CUHIP_NARROW_COMPARISON(H, ==, __heq, a == b) __CUHIP_NARROW_COMPARISON(H, !=, __hne, a < b || a > b) \
    __CUHIP_NARROW_COMPARISON(H, <, __hlt, a < b) __CUHIP_NARROW_COMPARISON(H, <=, __hle, a <= b)    \
    __CUHIP_NARROW_COMPARISON(H, >, __hgt, a > b) __CUHIP_NARROW_COMPARISON(H, >=, __hge, a >= b)    \
    __CUHIP_NARROW_UNARY(H, H##2, __hneg, __hneg2, -x) __CUHIP_NARROW_UNARY(H, H##2, __habs, __habs2, fabs(x)) \
    __CUHIP_NARROW_UNARY(H, H##2, hrcp, h2rcp, 1 / x)                                                \
    __CUHIP_NARROW_MATH(H, H##2, sqrt) __CUHIP_NARROW_MATH(H, H##2, rsqrt) __CUHIP_NARROW_MATH(H, H##2, sin) \
    __CUHIP_NARROW_MATH(H, H##2, cos) __CUHIP_NARROW_MATH(H, H##2, exp) __CUHIP_NARROW_MATH(H, H##2, exp2) \
    __CUHIP_NARROW_MATH(H, H##2, exp10) __CUHIP_NARROW_MATH(H, H##2, log) __CUHIP_NARROW_MATH(H, H##2, log2) \
    __CUHIP_NARROW_MATH(H, H##2, log10) __CUHIP_NARROW_MATH(H, H##2, tanh) __CUHIP_NARROW_MATH(H, H##2, floor) \
    __CUHIP_NARROW_MATH(H, H##2, ceil) __CUHIP_NARROW_MATH(H, H##2, trunc) __CUHIP_NARROW_MATH(H, H##2, rint) \
    __CUHIP_INLINE H operator-(const H &x) { return __hneg(x); }                                     \
    __CUHIP_INLINE H##2 operator-(const H##2 &pair) { return __hneg2(pair); }                        \
    __CUHIP_INLINE bool __hisnan(H x) { return isnan((float)x); }                                    \
    __CUHIP_INLINE int __hisinf(H x) { return isinf((float)x) ? (x.__x >> 15 ? -1 : 1) : 0; }        \
    __CUHIP_INLINE H __hmin(H a, H b) { return fminf(a, b); }                                        \
    __CUHIP_INLINE H __hmax(H a, H b) { return fmaxf(a, b); }                                        \
    __CUHIP_INLINE H##2 __hmin2(H##2 a, H##2 b) { return {__hmin(a.x, b.x), __hmin(a.y, b.y)}; }     \
    __CUHIP_INLINE H##2 __hmax2(H##2 a, H##2 b) { return {__hmax(a.x, b.x), __hmax(a.y, b.y)}; }     \
    __CUHIP_INLINE H __hfma(H a, H b, H c) { return __cuhip_##word##_fma(a, b, c); }                 \
    __CUHIP_INLINE H##2 __hfma2(H##2 a, H##2 b, H##2 c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; } \
    __device__ inline H atomicAdd(H *address, H value) {                                             \
        unsigned short old = address->__x, expected;                                                 \
        do old = atomicCAS(&address->__x, expected = old, (__ushort_as_##word(old) + value).__x);    \
        while (old != expected);                                                                     \
        return __ushort_as_##word(old);                                                              \
    }                                                                                                \
    __device__ inline H##2 atomicAdd(H##2 *address, H##2 pair) {                                     \
        return {atomicAdd(&address->x, pair.x), atomicAdd(&address->y, pair.y)};                     \
    }
