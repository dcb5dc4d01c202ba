// The mathematical functions. Those that are more than a few instructions are in the library, which the back end links.

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define CUDART_INF_F __builtin_inff()
#define CUDART_NAN_F __builtin_nanf("")
#define CUDART_INF __builtin_inf()
#define CUDART_NAN __builtin_nan("")
#define CUDART_PI_F 3.14159265358979323846f
#define CUDART_PI 3.14159265358979323846

#define __CUHIP_PURE __device__ __attribute__((const, nothrow))
#define __CUHIP_IN_LIBRARY(name, type) __asm__("__cuhip_" #name "_" #type)
#define __CUHIP_LIBRARY(name, ...)                                                                   \
    extern "C" __CUHIP_PURE float name##f(__VA_ARGS__(float)) __CUHIP_IN_LIBRARY(name, f32);         \
    extern "C" __CUHIP_PURE double name(__VA_ARGS__(double)) __CUHIP_IN_LIBRARY(name, f64);
#define __CUHIP_BUILTIN(name, PARAMETERS, ...)                                                       \
    extern "C" __CUHIP_INLINE float name##f(PARAMETERS(float)) { return __builtin_##name##f(__VA_ARGS__); } \
    extern "C" __CUHIP_INLINE double name(PARAMETERS(double)) { return __builtin_##name(__VA_ARGS__); }
#define __CUHIP_X(T) T x
#define __CUHIP_XY(T) T x, T y
#define __CUHIP_XYZ(T) T x, T y, T z
#define __CUHIP_XYZW(T) T x, T y, T z, T w
#define __CUHIP_NX(T) int n, T x
#define __CUHIP_XN(T) T x, int n

// The overload for floats. The templates serve calls that would be ambiguous, and yield to any of the program's own.
#define __CUHIP_IF_WHOLE(T) typename __cuhip_if<__is_integral(T), int>::type = 0
#define __CUHIP_OVERLOADS_1(name)                                                                    \
    __CUHIP_INLINE float name(float x) { return name##f(x); }                                        \
    template <class T, __CUHIP_IF_WHOLE(T), class... None> __CUHIP_INLINE double name(T x, None *...) { return name((double)x); }
#define __CUHIP_OVERLOADS_2(name)                                                                    \
    __CUHIP_INLINE float name(float x, float y) { return name##f(x, y); }                            \
    template <class A, class B, typename __cuhip_if<__cuhip_are_mixed<A, B>(), int>::type = 0, class... None> \
    __CUHIP_INLINE double name(A x, B y, None *...) { return name((double)x, (double)y); }
template <class A, class B> constexpr bool __cuhip_are_mixed() {
    return (__is_integral(A) && __is_integral(B)) || (__is_floating_point(A) && __is_floating_point(B) && !__is_same(A, B));
}
#define __CUHIP_UNARY(name) __CUHIP_LIBRARY(name, __CUHIP_X) __CUHIP_OVERLOADS_1(name)
#define __CUHIP_BINARY(name) __CUHIP_LIBRARY(name, __CUHIP_XY) __CUHIP_OVERLOADS_2(name)
#define __CUHIP_PLAIN_UNARY(name) __CUHIP_BUILTIN(name, __CUHIP_X, x) __CUHIP_OVERLOADS_1(name)
#define __CUHIP_PLAIN_BINARY(name) __CUHIP_BUILTIN(name, __CUHIP_XY, x, y) __CUHIP_OVERLOADS_2(name)

#ifdef __CUHIP_FAST_MATH
#define __CUHIP_HAS_FAST_FORM(name, PARAMETERS, ...)                                                 \
    extern "C" __CUHIP_INLINE float name##f(PARAMETERS(float)) { return __##name##f(__VA_ARGS__); }  \
    extern "C" __CUHIP_PURE double name(PARAMETERS(double)) __CUHIP_IN_LIBRARY(name, f64);
#else
#define __CUHIP_HAS_FAST_FORM(name, PARAMETERS, ...) __CUHIP_LIBRARY(name, PARAMETERS)
#endif
#define __CUHIP_FAST_UNARY(name) __CUHIP_HAS_FAST_FORM(name, __CUHIP_X, x) __CUHIP_OVERLOADS_1(name)

__CUHIP_FAST_UNARY(sin) __CUHIP_FAST_UNARY(cos) __CUHIP_FAST_UNARY(tan) __CUHIP_FAST_UNARY(exp) __CUHIP_FAST_UNARY(exp10)
__CUHIP_FAST_UNARY(log) __CUHIP_FAST_UNARY(log2) __CUHIP_FAST_UNARY(log10)
__CUHIP_HAS_FAST_FORM(pow, __CUHIP_XY, x, y) __CUHIP_OVERLOADS_2(pow)
__CUHIP_UNARY(acos) __CUHIP_UNARY(acosh) __CUHIP_UNARY(asin) __CUHIP_UNARY(asinh) __CUHIP_UNARY(atan) __CUHIP_UNARY(atanh)
__CUHIP_UNARY(cbrt) __CUHIP_UNARY(cosh) __CUHIP_UNARY(cospi) __CUHIP_UNARY(cyl_bessel_i0) __CUHIP_UNARY(cyl_bessel_i1)
__CUHIP_UNARY(erf) __CUHIP_UNARY(erfc) __CUHIP_UNARY(erfcinv) __CUHIP_UNARY(erfcx) __CUHIP_UNARY(erfinv) __CUHIP_UNARY(exp2)
__CUHIP_UNARY(expm1) __CUHIP_UNARY(j0) __CUHIP_UNARY(j1) __CUHIP_UNARY(lgamma) __CUHIP_UNARY(log1p) __CUHIP_UNARY(logb)
__CUHIP_UNARY(normcdf) __CUHIP_UNARY(normcdfinv) __CUHIP_UNARY(rcbrt) __CUHIP_UNARY(round) __CUHIP_UNARY(sinh)
__CUHIP_UNARY(sinpi) __CUHIP_UNARY(tanh) __CUHIP_UNARY(tgamma) __CUHIP_UNARY(y0) __CUHIP_UNARY(y1)
__CUHIP_BINARY(atan2) __CUHIP_BINARY(fdim) __CUHIP_BINARY(fmod) __CUHIP_BINARY(hypot) __CUHIP_BINARY(nextafter)
__CUHIP_BINARY(remainder) __CUHIP_BINARY(rhypot)
__CUHIP_PLAIN_UNARY(ceil) __CUHIP_PLAIN_UNARY(fabs) __CUHIP_PLAIN_UNARY(floor) __CUHIP_PLAIN_UNARY(nearbyint)
__CUHIP_PLAIN_UNARY(rint) __CUHIP_PLAIN_UNARY(sqrt) __CUHIP_PLAIN_UNARY(trunc)
__CUHIP_PLAIN_BINARY(copysign) __CUHIP_PLAIN_BINARY(fmax) __CUHIP_PLAIN_BINARY(fmin)
__CUHIP_BUILTIN(fma, __CUHIP_XYZ, x, y, z)
__CUHIP_LIBRARY(norm3d, __CUHIP_XYZ) __CUHIP_LIBRARY(rnorm3d, __CUHIP_XYZ)
__CUHIP_LIBRARY(norm4d, __CUHIP_XYZW) __CUHIP_LIBRARY(rnorm4d, __CUHIP_XYZW)
__CUHIP_LIBRARY(jn, __CUHIP_NX) __CUHIP_LIBRARY(yn, __CUHIP_NX) __CUHIP_LIBRARY(ldexp, __CUHIP_XN)
extern "C" __CUHIP_PURE double rsqrt(double) __CUHIP_IN_LIBRARY(rsqrt, f64);
__CUHIP_OVERLOADS_1(rsqrt)

template <class A, class B> struct __cuhip_pair { A first; B second; };

#define __CUHIP_FOR_EACH_PRECISION(T, f, tag)                                                        \
    __CUHIP_PURE __cuhip_pair<T, T> __cuhip_sincos(T) __CUHIP_IN_LIBRARY(sincos, tag);               \
    __CUHIP_PURE __cuhip_pair<T, T> __cuhip_sincospi(T) __CUHIP_IN_LIBRARY(sincospi, tag);           \
    __CUHIP_PURE __cuhip_pair<T, int> __cuhip_frexp(T) __CUHIP_IN_LIBRARY(frexp, tag##_i32);         \
    __CUHIP_PURE __cuhip_pair<T, int> __cuhip_remquo(T, T) __CUHIP_IN_LIBRARY(remquo, tag);          \
    extern "C" {                                                                                     \
    __CUHIP_PURE int ilogb##f(T) __CUHIP_IN_LIBRARY(ilogb, tag);                                     \
    __device__ __attribute__((pure)) T norm##f(int, const T *) __CUHIP_IN_LIBRARY(norm, tag);        \
    __device__ __attribute__((pure)) T rnorm##f(int, const T *) __CUHIP_IN_LIBRARY(rnorm, tag);      \
    __CUHIP_INLINE void sincospi##f(T x, T *sine, T *cosine) { auto both = __cuhip_sincospi(x); *sine = both.first, *cosine = both.second; } \
    __CUHIP_INLINE T frexp##f(T x, int *n) { auto both = __cuhip_frexp(x); return *n = both.second, both.first; } \
    __CUHIP_INLINE T remquo##f(T x, T y, int *n) { auto both = __cuhip_remquo(x, y); return *n = both.second, both.first; } \
    __CUHIP_INLINE T modf##f(T x, T *whole) { return *whole = trunc(x), copysign(__builtin_isinf(x) ? 0 : x - trunc(x), x); } \
    __CUHIP_INLINE T scalbn##f(T x, int n) { return ldexp##f(x, n); }                                \
    __CUHIP_INLINE T scalbln##f(T x, long n) { return ldexp##f(x, max(min(n, 9999L), -9999L)); }     \
    __CUHIP_INLINE T nan##f(const char *) { return __builtin_nan##f(""); }                           \
    __CUHIP_INLINE T fdivide##f(T x, T y) { return x / y; }                                          \
    __CUHIP_INLINE long long llrint##f(T x) { return __##T##2ll_rn(x); }                             \
    __CUHIP_INLINE long long llround##f(T x) { return __##T##2ll_rz(round(x)); }                     \
    __CUHIP_INLINE long lrint##f(T x) { return llrint##f(x); }                                       \
    __CUHIP_INLINE long lround##f(T x) { return llround##f(x); }                                     \
    __CUHIP_INLINE int __isnan##f(T x) { return x != x; }                                            \
    __CUHIP_INLINE int __isinf##f(T x) { return __builtin_isinf(x); }                                \
    __CUHIP_INLINE int __finite##f(T x) { return __builtin_isfinite(x); }                            \
    __CUHIP_INLINE int __signbit##f(T x) { return __builtin_signbit(x); }                            \
    }                                                                                                \
    __CUHIP_INLINE int isnan(T x) { return __isnan##f(x); }                                         \
    __CUHIP_INLINE int isinf(T x) { return __isinf##f(x); }                                         \
    __CUHIP_INLINE int isfinite(T x) { return __finite##f(x); }                                     \
    __CUHIP_INLINE int signbit(T x) { return __signbit##f(x); }                                     \
    __CUHIP_INLINE T abs(T x) { return fabs(x); }                                                    \
    __CUHIP_INLINE T pow(T x, int n) {                                                               \
        T result = 1;                                                                                \
        for (unsigned rest = abs(n); rest; rest /= 2, x *= x) result = rest % 2 ? result * x : result; \
        return n < 0 ? 1 / result : result;                                                          \
    }
__CUHIP_FOR_EACH_PRECISION(float, f, f32) __CUHIP_FOR_EACH_PRECISION(double, , f64)

extern "C" __CUHIP_INLINE void sincos(double x, double *sine, double *cosine) {
    auto both = __cuhip_sincos(x);
    *sine = both.first, *cosine = both.second;
}
extern "C" __CUHIP_INLINE void sincosf(float x, float *sine, float *cosine) {
#ifdef __CUHIP_FAST_MATH
    __sincosf(x, sine, cosine);
#else
    auto both = __cuhip_sincos(x);
    *sine = both.first, *cosine = both.second;
#endif
}

#define __CUHIP_FLOAT_OVERLOAD(T, name, PARAMETERS, ...) __CUHIP_INLINE T name PARAMETERS { return name##f(__VA_ARGS__); }
__CUHIP_FLOAT_OVERLOAD(float, fma, (float x, float y, float z), x, y, z)
__CUHIP_FLOAT_OVERLOAD(float, norm3d, (float x, float y, float z), x, y, z)
__CUHIP_FLOAT_OVERLOAD(float, rnorm3d, (float x, float y, float z), x, y, z)
__CUHIP_FLOAT_OVERLOAD(float, jn, (int n, float x), n, x) __CUHIP_FLOAT_OVERLOAD(float, yn, (int n, float x), n, x)
__CUHIP_FLOAT_OVERLOAD(float, ldexp, (float x, int n), x, n) __CUHIP_FLOAT_OVERLOAD(float, scalbn, (float x, int n), x, n)
__CUHIP_FLOAT_OVERLOAD(float, scalbln, (float x, long n), x, n) __CUHIP_FLOAT_OVERLOAD(float, frexp, (float x, int *n), x, n)
__CUHIP_FLOAT_OVERLOAD(float, modf, (float x, float *whole), x, whole) __CUHIP_FLOAT_OVERLOAD(int, ilogb, (float x), x)
__CUHIP_FLOAT_OVERLOAD(float, remquo, (float x, float y, int *n), x, y, n)
__CUHIP_FLOAT_OVERLOAD(void, sincos, (float x, float *sine, float *cosine), x, sine, cosine)
__CUHIP_FLOAT_OVERLOAD(void, sincospi, (float x, float *sine, float *cosine), x, sine, cosine)
__CUHIP_FLOAT_OVERLOAD(long, lrint, (float x), x) __CUHIP_FLOAT_OVERLOAD(long long, llrint, (float x), x)
__CUHIP_FLOAT_OVERLOAD(long, lround, (float x), x) __CUHIP_FLOAT_OVERLOAD(long long, llround, (float x), x)

#define __CUHIP_FLOAT_ORDER(T, A, B)                                                                 \
    __CUHIP_INLINE T min(A a, B b) { return fmin((T)a, (T)b); }                                      \
    __CUHIP_INLINE T max(A a, B b) { return fmax((T)a, (T)b); }
__CUHIP_FLOAT_ORDER(float, float, float) __CUHIP_FLOAT_ORDER(double, double, double)
__CUHIP_FLOAT_ORDER(double, float, double) __CUHIP_FLOAT_ORDER(double, double, float)
