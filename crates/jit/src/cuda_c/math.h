// CUDA's mathematical and integer functions, on AMD's device library.
#pragma once

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define CUDART_INF_F __builtin_inff()
#define CUDART_NAN_F __builtin_nanf("")
#define CUDART_INF __builtin_inf()
#define CUDART_NAN __builtin_nan("")
#define CUDART_PI_F 3.14159265358979323846f
#define CUDART_PI 3.14159265358979323846

// Gives an integer argument, or a mix of types, the double version.
template <class T> using __cuhip_number = decltype(+T() * 1.0);

#define __CUHIP_MATH(result, name, library, PARAMETERS, ...)                                         \
    extern "C" __device__ result(float) __ocml_##library##_f32(PARAMETERS(float));                   \
    extern "C" __device__ result(double) __ocml_##library##_f64(PARAMETERS(double));                 \
    __CUHIP_INLINE result(float) name##f(PARAMETERS(float)) { return __ocml_##library##_f32(__VA_ARGS__); } \
    __CUHIP_INLINE result(float) name(PARAMETERS(float)) { return __ocml_##library##_f32(__VA_ARGS__); }    \
    __CUHIP_INLINE result(double) name(PARAMETERS(double)) { return __ocml_##library##_f64(__VA_ARGS__); }
#define __CUHIP_SAME(T) T
#define __CUHIP_INT(T) int
#define __CUHIP_X(T) T x
#define __CUHIP_XY(T) T x, T y
#define __CUHIP_XYZ(T) T x, T y, T z
#define __CUHIP_XN(T) T x, int n
#define __CUHIP_UNARY(name)                                                                          \
    __CUHIP_MATH(__CUHIP_SAME, name, name, __CUHIP_X, x)                                             \
    template <class T, class = decltype(T() % 2)> __CUHIP_INLINE double name(T x) { return name((double)x); }
#define __CUHIP_BINARY(name)                                                                         \
    __CUHIP_MATH(__CUHIP_SAME, name, name, __CUHIP_XY, x, y)                                         \
    template <class A, class B, class = __cuhip_number<A>, class = __cuhip_number<B>>                \
    __CUHIP_INLINE double name(A x, B y) { return name((double)x, (double)y); }

__CUHIP_UNARY(acos) __CUHIP_UNARY(acosh) __CUHIP_UNARY(asin) __CUHIP_UNARY(asinh) __CUHIP_UNARY(atan)
__CUHIP_UNARY(atanh) __CUHIP_UNARY(cbrt) __CUHIP_UNARY(ceil) __CUHIP_UNARY(cos) __CUHIP_UNARY(cosh)
__CUHIP_UNARY(cospi) __CUHIP_UNARY(erf) __CUHIP_UNARY(erfc) __CUHIP_UNARY(erfcinv) __CUHIP_UNARY(erfcx)
__CUHIP_UNARY(erfinv) __CUHIP_UNARY(exp) __CUHIP_UNARY(exp10) __CUHIP_UNARY(exp2) __CUHIP_UNARY(expm1)
__CUHIP_UNARY(fabs) __CUHIP_UNARY(floor) __CUHIP_UNARY(j0) __CUHIP_UNARY(j1) __CUHIP_UNARY(lgamma)
__CUHIP_UNARY(log) __CUHIP_UNARY(log10) __CUHIP_UNARY(log1p) __CUHIP_UNARY(log2) __CUHIP_UNARY(logb)
__CUHIP_UNARY(nearbyint) __CUHIP_UNARY(rcbrt) __CUHIP_UNARY(rint) __CUHIP_UNARY(round) __CUHIP_UNARY(rsqrt)
__CUHIP_UNARY(sin) __CUHIP_UNARY(sinh) __CUHIP_UNARY(sinpi) __CUHIP_UNARY(sqrt) __CUHIP_UNARY(tan)
__CUHIP_UNARY(tanh) __CUHIP_UNARY(tgamma) __CUHIP_UNARY(trunc) __CUHIP_UNARY(y0) __CUHIP_UNARY(y1)
__CUHIP_BINARY(atan2) __CUHIP_BINARY(copysign) __CUHIP_BINARY(fdim) __CUHIP_BINARY(fmax) __CUHIP_BINARY(fmin)
__CUHIP_BINARY(fmod) __CUHIP_BINARY(hypot) __CUHIP_BINARY(nextafter) __CUHIP_BINARY(pow)
__CUHIP_BINARY(remainder) __CUHIP_BINARY(rhypot)
__CUHIP_MATH(__CUHIP_SAME, normcdf, ncdf, __CUHIP_X, x)
__CUHIP_MATH(__CUHIP_SAME, normcdfinv, ncdfinv, __CUHIP_X, x)
__CUHIP_MATH(__CUHIP_SAME, fma, fma, __CUHIP_XYZ, x, y, z)
__CUHIP_MATH(__CUHIP_SAME, norm3d, len3, __CUHIP_XYZ, x, y, z)
__CUHIP_MATH(__CUHIP_SAME, rnorm3d, rlen3, __CUHIP_XYZ, x, y, z)
__CUHIP_MATH(__CUHIP_SAME, ldexp, ldexp, __CUHIP_XN, x, n)
__CUHIP_MATH(__CUHIP_SAME, scalbn, scalbn, __CUHIP_XN, x, n)
__CUHIP_MATH(__CUHIP_INT, ilogb, ilogb, __CUHIP_X, x)

#define __CUHIP_FLOAT_EXTRAS(T, f)                                                                   \
    __CUHIP_INLINE void sincos##f(T x, T *sine, T *cosine) { *sine = sin(x), *cosine = cos(x); }     \
    __CUHIP_INLINE void sincospi##f(T x, T *sine, T *cosine) { *sine = sinpi(x), *cosine = cospi(x); } \
    __CUHIP_INLINE T frexp##f(T x, int *n) {                                                         \
        return *n = x == 0 || !__builtin_isfinite(x) ? 0 : ilogb(x) + 1, ldexp(x, -*n);              \
    }                                                                                                \
    __CUHIP_INLINE T modf##f(T x, T *whole) { return *whole = trunc(x), copysign(x == *whole ? 0 : x - *whole, x); } \
    __CUHIP_INLINE long lrint##f(T x) { return rint(x); }                                            \
    __CUHIP_INLINE long long llrint##f(T x) { return rint(x); }                                      \
    __CUHIP_INLINE long lround##f(T x) { return round(x); }                                          \
    __CUHIP_INLINE long long llround##f(T x) { return round(x); }                                    \
    __CUHIP_INLINE bool isnan(T x) { return __builtin_isnan(x); }                                    \
    __CUHIP_INLINE bool isinf(T x) { return __builtin_isinf(x); }                                    \
    __CUHIP_INLINE bool isfinite(T x) { return __builtin_isfinite(x); }                              \
    __CUHIP_INLINE bool signbit(T x) { return __builtin_signbit(x); }                                \
    __CUHIP_INLINE T abs(T x) { return fabs(x); }                                                    \
    __CUHIP_INLINE T min(T a, T b) { return fmin(a, b); }                                            \
    __CUHIP_INLINE T max(T a, T b) { return fmax(a, b); }
__CUHIP_FLOAT_EXTRAS(float, f)
__CUHIP_FLOAT_EXTRAS(double, )

#define __CUHIP_ORDER(T, A, B)                                                                       \
    __CUHIP_INLINE T min(A a, B b) { return (T)a < (T)b ? a : b; }                                   \
    __CUHIP_INLINE T max(A a, B b) { return (T)a > (T)b ? a : b; }
#define __CUHIP_INTEGERS(T)                                                                          \
    __CUHIP_ORDER(T, T, T) __CUHIP_ORDER(unsigned T, unsigned T, unsigned T)                         \
    __CUHIP_ORDER(unsigned T, T, unsigned T) __CUHIP_ORDER(unsigned T, unsigned T, T)                \
    __CUHIP_INLINE T abs(T x) { return x < 0 ? 0 - (unsigned T)x : x; }
__CUHIP_INTEGERS(int)
__CUHIP_INTEGERS(long)
__CUHIP_INTEGERS(long long)
__CUHIP_INLINE double min(float a, double b) { return fmin(a, b); }
__CUHIP_INLINE double min(double a, float b) { return fmin(a, b); }
__CUHIP_INLINE double max(float a, double b) { return fmax(a, b); }
__CUHIP_INLINE double max(double a, float b) { return fmax(a, b); }
__CUHIP_INLINE long labs(long x) { return abs(x); }
__CUHIP_INLINE long long llabs(long long x) { return abs(x); }

// The fast forms may be as exact as the ordinary ones.
__CUHIP_INLINE float __expf(float x) { return __builtin_amdgcn_exp2f(x * 1.44269504f); }
__CUHIP_INLINE float __exp10f(float x) { return exp10f(x); }
__CUHIP_INLINE float __logf(float x) { return logf(x); }
__CUHIP_INLINE float __log2f(float x) { return log2f(x); }
__CUHIP_INLINE float __log10f(float x) { return log10f(x); }
__CUHIP_INLINE float __sinf(float x) { return sinf(x); }
__CUHIP_INLINE float __cosf(float x) { return cosf(x); }
__CUHIP_INLINE float __tanf(float x) { return tanf(x); }
__CUHIP_INLINE void __sincosf(float x, float *sine, float *cosine) { sincosf(x, sine, cosine); }
__CUHIP_INLINE float __powf(float x, float y) { return powf(x, y); }
__CUHIP_INLINE float __fdividef(float x, float y) { return x / y; }
__CUHIP_INLINE float fdividef(float x, float y) { return x / y; }
__CUHIP_INLINE float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }

// These are never fused with their neighbours.
#define __CUHIP_ROUNDED(T, letter, fused)                                                            \
    __CUHIP_INLINE T __##letter##add_rn(T a, T b) { _Pragma("clang fp contract(off)") return a + b; } \
    __CUHIP_INLINE T __##letter##sub_rn(T a, T b) { _Pragma("clang fp contract(off)") return a - b; } \
    __CUHIP_INLINE T __##letter##mul_rn(T a, T b) { _Pragma("clang fp contract(off)") return a * b; } \
    __CUHIP_INLINE T __##letter##div_rn(T a, T b) { return a / b; }                                  \
    __CUHIP_INLINE T __##letter##rcp_rn(T x) { return 1 / x; }                                       \
    __CUHIP_INLINE T __##letter##sqrt_rn(T x) { return __builtin_sqrt(x); }                          \
    __CUHIP_INLINE T fused(T a, T b, T c) { return fma(a, b, c); }
__CUHIP_ROUNDED(float, f, __fmaf_rn)
__CUHIP_ROUNDED(double, d, __fma_rn)

#define __CUHIP_REINTERPRET(A, a, B, b)                                                              \
    __CUHIP_INLINE B __##a##_as_##b(A x) { return __CUHIP_CAST(B, x); }                              \
    __CUHIP_INLINE A __##b##_as_##a(B x) { return __CUHIP_CAST(A, x); }
__CUHIP_REINTERPRET(float, float, int, int)
__CUHIP_REINTERPRET(float, float, unsigned, uint)
__CUHIP_REINTERPRET(double, double, long long, longlong)

// Conversions clamp, as PTX's do.
#define __CUHIP_CONVERSIONS(F, I, name, code)                                                        \
    __device__ I __cuhip_##F##2##name(F) __asm("llvm." code);                                        \
    __CUHIP_INLINE I __##F##2##name##_rn(F x) { return __cuhip_##F##2##name(rint(x)); }              \
    __CUHIP_INLINE I __##F##2##name##_rz(F x) { return __cuhip_##F##2##name(x); }                    \
    __CUHIP_INLINE I __##F##2##name##_rd(F x) { return __cuhip_##F##2##name(floor(x)); }             \
    __CUHIP_INLINE I __##F##2##name##_ru(F x) { return __cuhip_##F##2##name(ceil(x)); }              \
    __CUHIP_INLINE F __##name##2##F##_rn(I x) { return x; }
#define __CUHIP_ALL_CONVERSIONS(F, suffix)                                                           \
    __CUHIP_CONVERSIONS(F, int, int, "fptosi.sat.i32." suffix)                                       \
    __CUHIP_CONVERSIONS(F, unsigned, uint, "fptoui.sat.i32." suffix)                                 \
    __CUHIP_CONVERSIONS(F, long long, ll, "fptosi.sat.i64." suffix)                                  \
    __CUHIP_CONVERSIONS(F, unsigned long long, ull, "fptoui.sat.i64." suffix)
__CUHIP_ALL_CONVERSIONS(float, "f32")
__CUHIP_ALL_CONVERSIONS(double, "f64")
__CUHIP_INLINE float __double2float_rn(double x) { return x; }
__CUHIP_INLINE int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
__CUHIP_INLINE int __double2loint(double x) { return __double_as_longlong(x); }
__CUHIP_INLINE double __hiloint2double(int high, int low) {
    return __longlong_as_double((unsigned long long)high << 32 | (unsigned)low);
}

__CUHIP_INLINE int __popc(unsigned x) { return __builtin_popcount(x); }
__CUHIP_INLINE int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
__CUHIP_INLINE int __clz(int x) { return x ? __builtin_clz(x) : 32; }
__CUHIP_INLINE int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
__CUHIP_INLINE int __ffs(int x) { return __builtin_ffs(x); }
__CUHIP_INLINE int __ffsll(long long x) { return __builtin_ffsll(x); }
__CUHIP_INLINE unsigned __brev(unsigned x) { return __builtin_bitreverse32(x); }
__CUHIP_INLINE unsigned long long __brevll(unsigned long long x) { return __builtin_bitreverse64(x); }
__CUHIP_INLINE int __mulhi(int a, int b) { return (long long)a * b >> 32; }
__CUHIP_INLINE unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
__CUHIP_INLINE long long __mul64hi(long long a, long long b) { return (__int128)a * b >> 64; }
__CUHIP_INLINE unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
    return (unsigned __int128)a * b >> 64;
}
__CUHIP_INLINE unsigned __sad(int a, int b, unsigned sum) { return sum + max(a, b) - (unsigned)min(a, b); }
__CUHIP_INLINE unsigned __usad(unsigned a, unsigned b, unsigned sum) { return sum + max(a, b) - min(a, b); }
__CUHIP_INLINE int __mul24(int a, int b) { return (long long)(a << 8 >> 8) * (b << 8 >> 8); }
__CUHIP_INLINE unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
__CUHIP_INLINE unsigned __funnelshift_l(unsigned low, unsigned high, unsigned count) {
    return ((unsigned long long)high << 32 | low) << (count & 31) >> 32;
}
__CUHIP_INLINE unsigned __funnelshift_r(unsigned low, unsigned high, unsigned count) {
    return ((unsigned long long)high << 32 | low) >> (count & 31);
}
__CUHIP_INLINE unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
    unsigned result = 0;
    for (int byte = 0; byte < 4; byte++)
        result |= (((unsigned long long)high << 32 | low) >> (selector >> 4 * byte & 7) * 8 & 255) << 8 * byte;
    return result;
}
__CUHIP_INLINE int __dp4a(int a, int b, int sum) {
    for (int shift = 0; shift < 32; shift += 8) sum = (unsigned)sum + (signed char)(a >> shift) * (signed char)(b >> shift);
    return sum;
}
__CUHIP_INLINE unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
    for (int shift = 0; shift < 32; shift += 8) sum += (a >> shift & 255) * (b >> shift & 255);
    return sum;
}
