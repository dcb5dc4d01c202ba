// AMD's maths library against the host's, which computes in a wider type. The bounds are OpenCL's, which it promises.

#ifdef __AMDGCN__
#define DECLARE(name, ...) extern "C" __attribute__((device)) name(__VA_ARGS__);
#else
#define DECLARE(name, ...)
#endif

#define UNARY(name, ulps)                                                                  \
  DECLARE(f32 __ocml_##name##_f32, f32)                                                    \
  DECLARE(f64 __ocml_##name##_f64, f64)                                                    \
  CASE(name##_32, ulps, F32(EITHER(__ocml_##name##_f32(a.f32), __builtin_##name(a.f32))))  \
  CASE(name##_64, ulps, F64(EITHER(__ocml_##name##_f64(a.f64), __builtin_##name##l(a.f64))))

// A signalling NaN has no portable effect on these.
#define QUIET(x) (x != x ? __builtin_nanf("") : x)
#define BINARY(name, ulps)                                                                                     \
  DECLARE(f32 __ocml_##name##_f32, f32, f32)                                                                   \
  DECLARE(f64 __ocml_##name##_f64, f64, f64)                                                                   \
  CASE(name##_32, ulps, F32(EITHER(__ocml_##name##_f32, __builtin_##name)(QUIET(a.f32), QUIET(b.f32))))        \
  CASE(name##_64, ulps, F64(EITHER(__ocml_##name##_f64, __builtin_##name##l)(QUIET(a.f64), QUIET(b.f64))))

UNARY(sin, 4)
UNARY(cos, 4)
UNARY(tan, 5)
UNARY(asin, 4)
UNARY(acos, 4)
UNARY(atan, 5)
UNARY(sinh, 4)
UNARY(cosh, 4)
UNARY(tanh, 5)
UNARY(asinh, 4)
UNARY(exp, 3)
UNARY(exp2, 3)
UNARY(expm1, 3)
UNARY(log, 3)
UNARY(log2, 3)
UNARY(log10, 3)
UNARY(log1p, 2)
UNARY(cbrt, 2)
UNARY(erf, 16)
UNARY(erfc, 16)
UNARY(logb, 0)
BINARY(atan2, 6)
BINARY(hypot, 4)
BINARY(fmod, 0)
BINARY(remainder, 0)
BINARY(pow, 16)
