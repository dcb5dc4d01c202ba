// Products of matrices by a whole warp, on clang's builtins for `wmma`.
#pragma once
#pragma clang system_header
#include <cuda_bf16.h>
#include <cuda_fp16.h>

namespace nvcuda { namespace wmma {

struct row_major { static constexpr int __is_by_columns = 0; };
struct col_major { static constexpr int __is_by_columns = 1; };
struct matrix_a;
struct matrix_b;
struct accumulator;
namespace precision { struct tf32; }
enum layout_t { mem_row_major, mem_col_major };

template <class _Use, int _M, int _N, int _K, class _T, class _Layout = void> struct fragment;
template <class _T, int _Count> struct __align__(8) __elements {
    typedef _T element_type, storage_element_type;
    enum { num_elements = _Count, num_storage_elements = _Count };
    _T x[_Count];
};

template <class _T, int _Count> __CUHIP_INLINE void fill_fragment(__elements<_T, _Count> &tile, const decltype(_T()) &value) {
    for (_T &element : tile.x) element = value;
}
__CUHIP_INLINE float __float_to_tf32(float x) __CUHIP_PTX(float, "r", "cvt.rna.tf32.f32 %0, %1;", "f"(x))
template <class _T> __CUHIP_INLINE _T __finite_part(_T value) {
    const double x = value, most = sizeof(_T) == 2 ? 65504 : sizeof(_T) == 4 ? __FLT_MAX__ : __DBL_MAX__;
    return x != x ? 0 : fmax(fmin(x, most), -most);
}

// `Word` is what the builtins take a fragment's registers and its memory for.
#define __CUHIP_FACTOR(use, m, n, k, _T, Stored, count, Word, load)                                  \
    template <class _Layout> struct fragment<use, m, n, k, _T, _Layout> : __elements<Stored, count> {}; \
    template <class _Layout> __CUHIP_INLINE void load_matrix_sync(fragment<use, m, n, k, _T, _Layout> &tile, const Stored *from, unsigned stride) { \
        load((Word *)tile.x, (const Word *)from, stride, _Layout::__is_by_columns);                  \
    }
#define __CUHIP_SUMS(m, n, k, _T, count, Word, load, store)                                          \
    template <> struct fragment<accumulator, m, n, k, _T> : __elements<_T, count> {};                \
    __CUHIP_INLINE void load_matrix_sync(fragment<accumulator, m, n, k, _T> &tile, const _T *from, unsigned stride, layout_t layout) { \
        if (layout == mem_row_major) load((Word *)tile.x, (const Word *)from, stride, 0);            \
        else load((Word *)tile.x, (const Word *)from, stride, 1);                                    \
    }                                                                                                \
    __CUHIP_INLINE void store_matrix_sync(_T *to, const fragment<accumulator, m, n, k, _T> &tile, unsigned stride, layout_t layout) { \
        if (layout == mem_row_major) store((Word *)to, (Word *)tile.x, stride, 0);                   \
        else store((Word *)to, (Word *)tile.x, stride, 1);                                           \
    }
#define __CUHIP_PRODUCT(m, n, k, _T, Word, _D, DWord, _C, CWord, multiply)                           \
    template <class _A, class _B>                                                                    \
    __CUHIP_INLINE void mma_sync(fragment<accumulator, m, n, k, _D> &d, const fragment<matrix_a, m, n, k, _T, _A> &a, \
        const fragment<matrix_b, m, n, k, _T, _B> &b, const fragment<accumulator, m, n, k, _C> &c, bool saturates = false) { \
        constexpr int layouts = 2 * _A::__is_by_columns + _B::__is_by_columns;                       \
        if (saturates) multiply((DWord *)d.x, (const Word *)a.x, (const Word *)b.x, (const CWord *)c.x, layouts, __is_integral(_C)); \
        else multiply((DWord *)d.x, (const Word *)a.x, (const Word *)b.x, (const CWord *)c.x, layouts, 0); \
        if (saturates && !__is_integral(_C)) for (_D &sum : d.x) sum = __finite_part(sum);           \
    }
#define __CUHIP_BYTES(m, n, shape, _T, type)                                                         \
    __CUHIP_FACTOR(matrix_a, m, n, 16, _T, _T, m / 2, int, __imma_##shape##_ld_a_##type)             \
    __CUHIP_FACTOR(matrix_b, m, n, 16, _T, _T, n / 2, int, __imma_##shape##_ld_b_##type)             \
    __CUHIP_PRODUCT(m, n, 16, _T, int, int, int, int, int, __imma_##shape##_mma_##type)
#define __CUHIP_SHAPE(m, n, shape)                                                                   \
    __CUHIP_SUMS(m, n, 16, __half, 8, int, __hmma_##shape##_ld_c_f16, __hmma_##shape##_st_c_f16)     \
    __CUHIP_SUMS(m, n, 16, float, 8, float, __hmma_##shape##_ld_c_f32, __hmma_##shape##_st_c_f32)    \
    __CUHIP_SUMS(m, n, 16, int, 8, int, __imma_##shape##_ld_c, __imma_##shape##_st_c_i32)            \
    __CUHIP_FACTOR(matrix_a, m, n, 16, __half, __half, 16, int, __hmma_##shape##_ld_a)               \
    __CUHIP_FACTOR(matrix_b, m, n, 16, __half, __half, 16, int, __hmma_##shape##_ld_b)               \
    __CUHIP_PRODUCT(m, n, 16, __half, int, __half, int, __half, int, __hmma_##shape##_mma_f16f16)    \
    __CUHIP_PRODUCT(m, n, 16, __half, int, __half, int, float, float, __hmma_##shape##_mma_f16f32)   \
    __CUHIP_PRODUCT(m, n, 16, __half, int, float, float, __half, int, __hmma_##shape##_mma_f32f16)   \
    __CUHIP_PRODUCT(m, n, 16, __half, int, float, float, float, float, __hmma_##shape##_mma_f32f32)  \
    __CUHIP_FACTOR(matrix_a, m, n, 16, __nv_bfloat16, __nv_bfloat16, m / 2, int, __mma_bf16_##shape##_ld_a) \
    __CUHIP_FACTOR(matrix_b, m, n, 16, __nv_bfloat16, __nv_bfloat16, n / 2, int, __mma_bf16_##shape##_ld_b) \
    __CUHIP_PRODUCT(m, n, 16, __nv_bfloat16, int, float, float, float, float, __mma_bf16_##shape##_mma_f32) \
    __CUHIP_BYTES(m, n, shape, signed char, s8) __CUHIP_BYTES(m, n, shape, unsigned char, u8)
__CUHIP_SHAPE(16, 16, m16n16k16) __CUHIP_SHAPE(32, 8, m32n8k16) __CUHIP_SHAPE(8, 32, m8n32k16)

__CUHIP_SUMS(16, 16, 8, float, 8, float, __mma_tf32_m16n16k8_ld_c, __mma_m16n16k8_st_c_f32)
__CUHIP_FACTOR(matrix_a, 16, 16, 8, precision::tf32, float, 4, int, __mma_tf32_m16n16k8_ld_a)
__CUHIP_FACTOR(matrix_b, 16, 16, 8, precision::tf32, float, 4, int, __mma_tf32_m16n16k8_ld_b)
__CUHIP_PRODUCT(16, 16, 8, precision::tf32, int, float, float, float, float, __mma_tf32_m16n16k8_mma_f32)

__CUHIP_SUMS(8, 8, 4, double, 2, double, __dmma_m8n8k4_ld_c, __dmma_m8n8k4_st_c_f64)
__CUHIP_FACTOR(matrix_a, 8, 8, 4, double, double, 1, double, __dmma_m8n8k4_ld_a)
__CUHIP_FACTOR(matrix_b, 8, 8, 4, double, double, 1, double, __dmma_m8n8k4_ld_b)
__CUHIP_PRODUCT(8, 8, 4, double, double, double, double, double, double, __dmma_m8n8k4_mma_f64)

}}
