// The functions that are too long for a header. This is compiled for an AMD GPU, with AMD's device library, and the
// back end takes what a program reaches. It also defines those of LLVM's intrinsics that PTX has no instruction for.

#define HELPER static __attribute__((device, always_inline))
#define EXPORT extern "C" __attribute__((device, used))
#define IMPORT extern "C" __attribute__((device))
#define PRIVATE __attribute__((address_space(5)))
#define CAST(to, value) __builtin_bit_cast(to, value)

typedef float f32;
typedef double f64;
typedef unsigned long u64;
typedef __int128 s128;
typedef unsigned __int128 u128;
template <class A, class B> struct Pair { A first; B second; };

// Exponents

template <class T> struct Format;
template <> struct Format<f32> { typedef unsigned Bits; static constexpr int fraction = 23, bias = 127; };
template <> struct Format<f64> { typedef u64 Bits; static constexpr int fraction = 52, bias = 1023; };

HELPER int clamped(int n, int low, int high) { return n < low ? low : n > high ? high : n; }
template <class T> HELPER T power_of_two(int n) {
    return CAST(T, (typename Format<T>::Bits)(n + Format<T>::bias) << Format<T>::fraction);
}

// The factor that may make the result subnormal comes last, so that it is rounded once.
template <class T> HELPER T scaled(T x, int n) {
    const int most = Format<T>::bias, last = clamped(n, 1 - most, most), middle = clamped(n - last, 1 - most, most);
    return x * power_of_two<T>(clamped(n - last - middle, 1 - most, most)) * power_of_two<T>(middle) * power_of_two<T>(last);
}

template <class T> HELPER Pair<T, int> split(T x) {
    typedef typename Format<T>::Bits Bits;
    const int fraction = Format<T>::fraction, bias = Format<T>::bias, all = 2 * bias + 1;
    const bool is_tiny = (CAST(Bits, x) >> fraction & all) == 0;
    const Bits bits = CAST(Bits, is_tiny ? x * power_of_two<T>(fraction) : x);
    const int exponent = bits >> fraction & all;
    if (exponent == 0 || exponent == all) return {x, 0};
    return {CAST(T, bits ^ (Bits)(exponent ^ (bias - 1)) << fraction), exponent - (bias - 1) - (is_tiny ? fraction : 0)};
}

#define EXPONENTS(T, f, below_half)                                                                  \
    EXPORT T __cuhip_ldexp_##T(T x, int n) { return scaled(x, n); }                                  \
    EXPORT T __cuhip_ldexp_##T##_i32(T x, int n) { return scaled(x, n); }                            \
    EXPORT Pair<T, int> __cuhip_frexp_##T##_i32(T x) { return split(x); }                            \
    EXPORT T __cuhip_amdgcn_frexp_mant_##T(T x) { return split(x).first; }                           \
    EXPORT int __cuhip_amdgcn_frexp_exp_i32_##T(T x) { return split(x).second; }                     \
    EXPORT T __cuhip_amdgcn_fract_##T(T x) { return __builtin_fmin##f(x - __builtin_floor##f(x), 2 * below_half) + 0 * x; } \
    EXPORT T __cuhip_round_##T(T x) { return __builtin_trunc##f(x + __builtin_copysign##f(below_half, x)); } \
    EXPORT int __cuhip_ilogb_##T(T x) { return x == 0 || x != x ? -__INT_MAX__ - 1 : __builtin_isinf(x) ? __INT_MAX__ : split(x).second - 1; }
EXPONENTS(f32, f, 0x1.fffffep-2f) EXPONENTS(f64, , 0x1.fffffffffffffp-2)

// 53 bits of 2/pi, from the place that matters for `x` on.
EXPORT f64 __cuhip_amdgcn_trig_preop_f64(f64 x, int part) {
    static const u64 digits[] = {
        0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0,
        0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4,
        0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
        0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};
    const int exponent = CAST(u64, x) >> 52 & 2047, start = 53 * part + (exponent > 1077 ? exponent - 1077 : 0);
    const u64 window = digits[start / 64] << start % 64 | digits[start / 64 + 1] >> 1 >> (63 - start % 64);
    return scaled((f64)(window >> 11), -53 - start + (exponent >= 1968 ? 128 : 0));
}

// AMD's library leaves the exponentials and logarithms of floats to LLVM's back end. Constants come in two parts.

HELPER f32 exponential(f32 x, f32 high, f32 low) {
    const f32 limited = x < -200 ? -200 : x > 200 ? 200 : x, whole = __builtin_rintf(limited * high);
    const f32 power = __builtin_amdgcn_exp2f(__builtin_fmaf(limited, low, __builtin_fmaf(limited, high, -whole)));
    const int n = clamped(x == x ? (int)whole : 0, -250, 250);
    return power * power_of_two<f32>(n >> 1) * power_of_two<f32>(n - (n >> 1));
}
EXPORT f32 __cuhip_exp_f32(f32 x) { return exponential(x, 0x1.715476p0f, 0x1.4ae0cp-26f); }
EXPORT f32 __cuhip_exp10_f32(f32 x) { return exponential(x, 0x1.a934fp1f, 0x1.2f346ep-24f); }
EXPORT f32 __cuhip_exp2_f32(f32 x) { return __builtin_exp2f(x); }
EXPORT f32 __cuhip_log2_f32(f32 x) { return __builtin_log2f(x); }

// With x = 2^n (1 + r) and |r| <= 1/3, the logarithm is n log 2 + r + r^2 p(r). p is a least-squares fit.
HELPER f32 logarithm(f32 x, f32 of_e, f32 of_e_low, f32 of_two, f32 of_two_low) {
    const bool is_tiny = x < 0x1p-126f;
    const int bits = CAST(int, is_tiny ? x * 0x1p23f : x), exponent = (bits - CAST(int, 2.0f / 3)) >> 23;
    const f32 r = CAST(f32, bits - exponent * (1 << 23)) - 1, n = exponent - (is_tiny ? 23 : 0);
    const f32 terms[] = {0x1.1e72ap-3f,  -0x1.f1d716p-4f, 0x1.1ed396p-3f, -0x1.55ad42p-3f,
                         0x1.99d07cp-3f, -0x1.fffe52p-3f, 0x1.555506p-2f, -0.5f};
    f32 p = -0x1.0a35cp-3f;
    for (f32 term : terms) p = __builtin_fmaf(p, r, term);
    const f32 small = __builtin_fmaf(n, of_two_low, r * __builtin_fmaf(r * p, of_e, of_e_low));
    const f32 result = __builtin_fmaf(n, of_two, __builtin_fmaf(r, of_e, small));
    return x > 0 && x < __builtin_inff() ? result : __builtin_log2f(x);
}
EXPORT f32 __cuhip_log_f32(f32 x) { return logarithm(x, 1, 0, 0x1.62e43p-1f, -0x1.05c61p-29f); }
EXPORT f32 __cuhip_log10_f32(f32 x) { return logarithm(x, 0x1.bcb7b2p-2f, -0x1.5b235ep-27f, 0x1.344136p-2f, -0x1.ec10cp-27f); }

// AMD's functions

#define OF_1(T) (T x), (x)
#define OF_2(T) (T x, T y), (x, y)
#define OF_3(T) (T x, T y, T z), (x, y, z)
#define OF_4(T) (T x, T y, T z, T w), (x, y, z, w)
#define FORWARD(T, name, theirs, PARAMETERS, ARGUMENTS)                                              \
    IMPORT T __ocml_##theirs##_##T PARAMETERS;                                                       \
    EXPORT T __cuhip_##name##_##T PARAMETERS { return __ocml_##theirs##_##T ARGUMENTS; }
#define EXPANDED(...) FORWARD(__VA_ARGS__)
#define RENAMED(name, theirs, OF) EXPANDED(f32, name, theirs, OF(f32)) EXPANDED(f64, name, theirs, OF(f64))
#define UNARY(name) RENAMED(name, name, OF_1)
#define BINARY(name) RENAMED(name, name, OF_2)
#define DOUBLE_ONLY(name) EXPANDED(f64, name, name, OF_1(f64))
UNARY(acos) UNARY(acosh) UNARY(asin) UNARY(asinh) UNARY(atan) UNARY(atanh) UNARY(cbrt) UNARY(cos) UNARY(cosh) UNARY(cospi)
UNARY(erf) UNARY(erfc) UNARY(erfcinv) UNARY(erfcx) UNARY(erfinv) UNARY(expm1) UNARY(j0) UNARY(j1) UNARY(lgamma) UNARY(log1p)
UNARY(logb) UNARY(rcbrt) UNARY(sin) UNARY(sinh) UNARY(sinpi) UNARY(tan) UNARY(tanh) UNARY(tgamma) UNARY(y0) UNARY(y1)
BINARY(atan2) BINARY(fdim) BINARY(fmod) BINARY(hypot) BINARY(nextafter) BINARY(pow) BINARY(remainder) BINARY(rhypot)
DOUBLE_ONLY(exp) DOUBLE_ONLY(exp2) DOUBLE_ONLY(exp10) DOUBLE_ONLY(log) DOUBLE_ONLY(log2) DOUBLE_ONLY(log10) DOUBLE_ONLY(rsqrt)
RENAMED(normcdf, ncdf, OF_1) RENAMED(normcdfinv, ncdfinv, OF_1)
RENAMED(norm3d, len3, OF_3) RENAMED(rnorm3d, rlen3, OF_3) RENAMED(norm4d, len4, OF_4) RENAMED(rnorm4d, rlen4, OF_4)

#define LIST(...) __VA_ARGS__
#define WITH_SECOND(T, name, Second, PARAMETERS, ...)                                                \
    IMPORT T __ocml_##name##_##T(LIST PARAMETERS, PRIVATE Second *);                                 \
    EXPORT Pair<T, Second> __cuhip_##name##_##T PARAMETERS {                                         \
        Second second;                                                                               \
        T first = __ocml_##name##_##T(__VA_ARGS__, (PRIVATE Second *)&second);                       \
        return {first, second};                                                                      \
    }
#define PAIRS(T) WITH_SECOND(T, sincos, T, (T x), x) WITH_SECOND(T, sincospi, T, (T x), x) WITH_SECOND(T, remquo, int, (T x, T y), x, y)
PAIRS(f32) PAIRS(f64)

// What AMD's library lacks

// Its modified Bessel functions give NaN for some arguments that are negative, or at which they overflow.
#define MODIFIED_BESSEL(T, name, is_odd)                                                             \
    IMPORT T __ocml_##name##_##T(T);                                                                 \
    EXPORT T __cuhip_cyl_bessel_##name##_##T(T x) {                                                  \
        const T size = __builtin_fabs(x) > 720 ? __builtin_inf() : __ocml_##name##_##T(__builtin_fabs(x)); \
        return is_odd && __builtin_signbit(x) ? -size : size;                                        \
    }
MODIFIED_BESSEL(f32, i0, false) MODIFIED_BESSEL(f64, i0, false) MODIFIED_BESSEL(f32, i1, true) MODIFIED_BESSEL(f64, i1, true)

// Bessel functions of both kinds follow one recurrence.
HELPER f64 climbed(int n, f64 x, f64 previous, f64 current) {
    if (n == 0) return previous;
    for (int order = 1; order < n && !__builtin_isinf(current); order++) {
        const f64 next = 2.0 * order / x * current - previous;
        previous = current, current = next;
    }
    return current;
}

// Above the argument that is stable only downwards, where it gives the ratio of each order to the one below.
EXPORT f64 __cuhip_jn_f64(int n, f64 x) {
    if (n < 0 || x != x) return __builtin_nan("");
    const f64 size = __builtin_fabs(x);
    const int known = n <= 1 || n <= size ? n : (int)size;
    f64 result = climbed(known, x, __ocml_j0_f64(x), __ocml_j1_f64(x)), ratio = 0;
    for (long order = known == n ? 0 : n + 20L + (long)__builtin_sqrt(60.0 * n); order > known; order--) {
        ratio = x / (2.0 * order - x * ratio);
        if (order <= n) result *= ratio;
    }
    return result;
}
EXPORT f64 __cuhip_yn_f64(int n, f64 x) { return n < 0 ? __builtin_nan("") : climbed(n, x, __ocml_y0_f64(x), __ocml_y1_f64(x)); }
EXPORT f32 __cuhip_jn_f32(int n, f32 x) { return __cuhip_jn_f64(n, x); }
EXPORT f32 __cuhip_yn_f32(int n, f32 x) { return __cuhip_yn_f64(n, x); }

// The length of a vector, as a number near 1 and an exponent.
template <class T> HELPER Pair<f64, int> length(int count, const T *values) {
    f64 largest = 0, sum = 0;
    for (int at = 0; at < count; at++) largest = __builtin_fmax(largest, __builtin_fabs(values[at]));
    if (__builtin_isinf(largest)) return {largest, 0};
    const int exponent = split(largest).second;
    for (int at = 0; at < count; at++) {
        const f64 part = scaled<f64>(values[at], -exponent);
        sum = __builtin_fma(part, part, sum);
    }
    return {__builtin_sqrt(sum), exponent};
}
#define NORMS(T)                                                                                     \
    EXPORT T __cuhip_norm_##T(int count, const T *values) { auto it = length(count, values); return scaled(it.first, it.second); } \
    EXPORT T __cuhip_rnorm_##T(int count, const T *values) { auto it = length(count, values); return scaled(1 / it.first, -it.second); }
NORMS(f32) NORMS(f64)

// Integers of 128 bits

HELPER u128 magnitude(s128 a) { return a < 0 ? -(u128)a : a; }
HELPER int width(u128 a) { return a >> 64 ? 128 - __builtin_clzl(a >> 64) : a ? 64 - __builtin_clzl(a) : 0; }
HELPER Pair<u128, u128> divided(u128 a, u128 b) {
    u128 quotient = 0;
    for (int shift = width(a) - width(b); shift >= 0 && b; shift--) {
        const bool fits = a >= b << shift;
        quotient = 2 * quotient + fits, a -= fits ? b << shift : 0;
    }
    return {quotient, a};
}
EXPORT u128 __cuhip_udiv_128(u128 a, u128 b) { return divided(a, b).first; }
EXPORT u128 __cuhip_urem_128(u128 a, u128 b) { return divided(a, b).second; }
EXPORT s128 __cuhip_sdiv_128(s128 a, s128 b) { u128 it = divided(magnitude(a), magnitude(b)).first; return (a ^ b) < 0 ? -it : it; }
EXPORT s128 __cuhip_srem_128(s128 a, s128 b) { u128 it = divided(magnitude(a), magnitude(b)).second; return a < 0 ? -it : it; }

// What is shifted out stays as a last bit, which decides ties.
template <class T> HELPER T converted(u128 a) {
    const int shift = width(a >> 64);
    return (T)((u64)(a >> shift) | (a >> shift << shift != a)) * power_of_two<T>(shift);
}
#define FROM_128(T)                                                                                  \
    EXPORT T __cuhip_u128_to_##T(u128 a) { return converted<T>(a); }                                 \
    EXPORT T __cuhip_s128_to_##T(s128 a) { return a < 0 ? -converted<T>(magnitude(a)) : converted<T>(a); }
FROM_128(f32) FROM_128(f64)
EXPORT u128 __cuhip_f64_to_u128(f64 x) {
    const f64 high = __builtin_trunc(x * 0x1p-64);
    return (u128)(u64)high << 64 | (u64)__builtin_fma(high, -0x1p64, x);
}
EXPORT s128 __cuhip_f64_to_s128(f64 x) { return x < 0 ? -__cuhip_f64_to_u128(-x) : __cuhip_f64_to_u128(x); }
