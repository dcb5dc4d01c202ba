// Complex numbers.
#pragma once
#pragma clang system_header

typedef float2 cuFloatComplex, cuComplex;
typedef double2 cuDoubleComplex;

#define __CUHIP_COMPLEX(_C, _T, f)                                                                   \
    __CUHIP_INLINE _C make_##_C(_T real, _T imaginary) { return {real, imaginary}; }                 \
    __CUHIP_INLINE _T cuCreal##f(_C a) { return a.x; }                                               \
    __CUHIP_INLINE _T cuCimag##f(_C a) { return a.y; }                                               \
    __CUHIP_INLINE _T cuCabs##f(_C a) { return hypot(a.x, a.y); }                                    \
    __CUHIP_INLINE _C cuConj##f(_C a) { return {a.x, -a.y}; }                                        \
    __CUHIP_INLINE _C cuCadd##f(_C a, _C b) { return {a.x + b.x, a.y + b.y}; }                       \
    __CUHIP_INLINE _C cuCsub##f(_C a, _C b) { return {a.x - b.x, a.y - b.y}; }                       \
    __CUHIP_INLINE _C cuCmul##f(_C a, _C b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; } \
    __CUHIP_INLINE _C cuCfma##f(_C a, _C b, _C c) { return cuCadd##f(cuCmul##f(a, b), c); }          \
    __CUHIP_INLINE _C cuCdiv##f(_C a, _C b) {                                                        \
        const _T size = fmax(fabs(b.x), fabs(b.y));                                                  \
        const _C unit = {b.x / size, -b.y / size}, product = cuCmul##f({a.x / size, a.y / size}, unit); \
        const _T square = unit.x * unit.x + unit.y * unit.y;                                         \
        return {product.x / square, product.y / square};                                             \
    }
__CUHIP_COMPLEX(cuFloatComplex, float, f) __CUHIP_COMPLEX(cuDoubleComplex, double, )
__CUHIP_INLINE cuComplex make_cuComplex(float real, float imaginary) { return {real, imaginary}; }
__CUHIP_INLINE cuDoubleComplex cuComplexFloatToDouble(cuFloatComplex a) { return {a.x, a.y}; }
__CUHIP_INLINE cuFloatComplex cuComplexDoubleToFloat(cuDoubleComplex a) { return {(float)a.x, (float)a.y}; }
