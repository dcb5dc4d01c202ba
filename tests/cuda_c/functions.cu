// What the expressions of expressions.py may use. The macro GROUP_name says which of them follow.

struct Inputs {
    double x, y, z;
    unsigned long long p, q;
    float a, b, c, small;
    unsigned i, j, k, unused;
};
__constant__ int table = 5;

// A result's kind is its size, or a letter for a float.
template <class T> __device__ int kind(T) { return sizeof(T); }
__device__ int kind(float) { return 'f'; }
__device__ int kind(double) { return 'd'; }

#if defined(GROUP_half)
#include <cuda_fp16.h>
#define MORE __half h = a, g = b, e = c; __half2 H(h, e), G(g, h), E(e, g);
__device__ int kind(__half) { return 'h'; }
__device__ int kind(__half2) { return 'H'; }
#elif defined(GROUP_bfloat16)
#include <cuda_bf16.h>
#define MORE __nv_bfloat16 h = a, g = b, e = c; __nv_bfloat162 H(h, e), G(g, h), E(e, g);
__device__ int kind(__nv_bfloat16) { return 'b'; }
__device__ int kind(__nv_bfloat162) { return 'B'; }
#elif defined(GROUP_groups)
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuComplex.h>
#include <mma.h>
namespace cg = cooperative_groups;
namespace wmma = nvcuda::wmma;
#define MORE auto tile = cg::tiled_partition<8>(cg::this_thread_block());

template <int m, int n, int k, class Factor, class Stored, class Sum> __device__ float multiplied(unsigned t) {
    __shared__ __align__(32) unsigned char factors[512 * sizeof(Stored)], sums[512 * sizeof(Sum)];
    Stored *from = (Stored *)factors;
    Sum *to = (Sum *)sums + t / 32 * 256;
    for (int at = t; at < 512; at += 64) from[at] = float(at * at % 11);
    __syncthreads();
    wmma::fragment<wmma::matrix_a, m, n, k, Factor, wmma::row_major> a;
    wmma::fragment<wmma::matrix_b, m, n, k, Factor, wmma::col_major> b;
    wmma::fragment<wmma::accumulator, m, n, k, Sum> c;
    wmma::fill_fragment(c, Sum(3.0f));
    wmma::load_matrix_sync(a, from, k);
    wmma::load_matrix_sync(b, from, k);
    wmma::mma_sync(c, a, b, c);
    wmma::store_matrix_sync(to, c, n, wmma::mem_row_major);
    __syncthreads();
    return to[t * 7 % (m * n)];
}
#else
#define MORE
#endif

#ifdef GROUP_language
__device__ unsigned long long folded(unsigned __int128 wide) { return 3 * (unsigned long long)(wide >> 64) + wide; }
__device__ __noinline__ int recursed(int n) { return n < 2 ? n : recursed(n - 1) + 2 * recursed(n - 2); }
__device__ __noinline__ double summed(int first, ...) {
    va_list rest;
    va_start(rest, first);
    double sum = first + va_arg(rest, unsigned);
    sum += va_arg(rest, double);
    sum += va_arg(rest, long long);
    va_end(rest);
    return sum;
}
struct Fields { char tag; long long low : 21, high : 19; short last; };
__device__ __noinline__ Fields turned(Fields given, signed char by) { return {given.tag, given.high + by, given.low % 1000, -1}; }
__device__ long long packed(long long bits) {
    Fields fields = turned({char(bits), bits % 99999, bits % 77777, 2}, bits >> 8);
    return fields.tag + 3 * fields.low + 5 * fields.high + fields.last;
}
#endif

#ifdef GROUP_textures
extern "C" __global__ void fill(const unsigned long long *objects) {
    const int x = threadIdx.x % 4 * 4, y = threadIdx.x / 4 % 4;
    const float value = x + 20 * y + 1;
    surf1Dwrite(x + .5f, objects[2], x);
    surf2Dwrite(value, objects[4], x, y);
    for (int z = 0; z < 12; z++) {
        if (z < 4) surf3Dwrite(value + 100 * z, objects[6], x, y, z);
        if (z < 2) surf1DLayeredwrite(x + 100.f * z, objects[8], x, z);
        if (z < 2) surf2DLayeredwrite(value + 100 * z, objects[10], x, y, z);
        if (z < 6) surfCubemapwrite(value + 100 * z, objects[12], x, y, z);
        surfCubemapLayeredwrite(value + 100 * z, objects[14], x, y, z);
    }
}
#endif

// Each case has a row of results, whose last word is their kind.
#define CASE(row, ...)                                                                               \
    {                                                                                                \
        double x = in->x, y = in->y, z = in->z, w = 0, xs[] = {x, y, z};                             \
        float a = in->a, b = in->b, c = in->c, d = 0, as[] = {a, b, c}, small = in->small;           \
        unsigned long long p = in->p, q = in->q, bits = 0, *cell = out + 65 * row + t;               \
        unsigned i = in->i, j = in->j, k = in->k;                                                    \
        int n = 0;                                                                                   \
        bool flags[2] = {};                                                                          \
        MORE                                                                                         \
        auto result = (__VA_ARGS__);                                                                 \
        memcpy(&bits, &result, sizeof result);                                                       \
        *cell = bits, out[65 * row + 64] = kind(result);                                             \
    }
#define KERNEL(name)                                                                                 \
    extern "C" __global__ void name(const unsigned long long *objects, const Inputs *__restrict__ in, unsigned long long *out)
#define START __shared__ unsigned near[64]; const unsigned t = threadIdx.x; in += t;
