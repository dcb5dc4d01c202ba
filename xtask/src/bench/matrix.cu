// Kernels for NVIDIA's tensor cores. `matrix.hip` has each again for AMD's, with the same tiles in the same shared memory.

#include <cuda_fp16.h>

#define UNROLLED _Pragma("unroll") for
#define LOAD(form, to, from)                                                       \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];" \
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])              \
                 : "r"((unsigned)__cvta_generic_to_shared(from)))
#define PRODUCT(name, Sum, constraint, form)                                                              \
    struct name {                                                                                         \
        typedef Sum Result;                                                                               \
        static __device__ void add(Sum *c, const unsigned *a, const unsigned *b) {                        \
            asm("mma.sync.aligned." form " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
                : constraint(c[0]), constraint(c[1]), constraint(c[2]), constraint(c[3])                  \
                : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));                      \
        }                                                                                                 \
    };
PRODUCT(Halves, float, "+f", "m16n8k16.row.col.f32.f16.f16.f32")
PRODUCT(Bfloats, float, "+f", "m16n8k16.row.col.f32.bf16.bf16.f32")
PRODUCT(Bytes, int, "+r", "m16n8k32.row.col.s32.s8.s8.s32")

// C = A * B^T, whose rows have `depth` pieces of 16 bytes. A block makes 128 by 128 sums, and a warp 32 by 64.
template <class Product>
__device__ void gemm(const uint4 *a, const uint4 *b, typename Product::Result *c, int depth) {
    __shared__ uint4 tiles[2][128][5];
    const int lane = threadIdx.x % 32, top = threadIdx.x / 64 * 32, left = threadIdx.x / 32 % 2 * 64;
    a += (blockIdx.y * 128 + threadIdx.x / 4) * depth + threadIdx.x % 4;
    b += (blockIdx.x * 128 + threadIdx.x / 4) * depth + threadIdx.x % 4;
    typename Product::Result sums[2][8][4] = {};
#pragma unroll 1
    for (int start = 0; start < depth; start += 4) {
        UNROLLED (int row = 0; row < 128; row += 64) {
            tiles[0][row + threadIdx.x / 4][threadIdx.x % 4] = a[row * depth + start];
            tiles[1][row + threadIdx.x / 4][threadIdx.x % 4] = b[row * depth + start];
        }
        __syncthreads();
        UNROLLED (int piece = 0; piece < 4; piece += 2) {
            unsigned rows[2][4], columns[4];
            UNROLLED (int i = 0; i < 2; i++) LOAD("", rows[i], &tiles[0][top + 16 * i + lane % 16][piece + lane / 16]);
            UNROLLED (int j = 0; j < 8; j += 2) {
                LOAD("", columns, &tiles[1][left + 8 * j + lane % 8 + lane / 16 * 8][piece + lane / 8 % 2]);
                UNROLLED (int n = 0; n < 4; n++) Product::add(sums[n / 2][j + n % 2], rows[n / 2], columns + n % 2 * 2);
            }
        }
        __syncthreads();
    }
    const int width = gridDim.x * 128;
    c += (blockIdx.y * 128 + top + lane / 4) * width + blockIdx.x * 128 + left + lane % 4 * 2;
    UNROLLED (int n = 0; n < 64; n++) c[(n / 32 * 16 + n / 2 % 2 * 8) * width + n / 4 % 8 * 8 + n % 2] = sums[n / 32][n / 4 % 8][n % 4];
}

#define GEMM(name, Product)                                                                                          \
    extern "C" __global__ __launch_bounds__(256) void name(const uint4 *a, const uint4 *b, Product::Result *c, int depth) { \
        gemm<Product>(a, b, c, depth);                                                                               \
    }
GEMM(gemm_f16, Halves)
GEMM(gemm_bf16, Bfloats)
GEMM(gemm_s8, Bytes)

__device__ void stage(uint4 (*tile)[9], const uint4 *rows) {
    UNROLLED (int row = 0; row < 64; row += 16) tile[row + threadIdx.x / 8][threadIdx.x % 8] = rows[8 * row + threadIdx.x];
}

// Flash attention with heads of 64 halves, and weights to base 2. A block has 64 queries, and a warp 16.
extern "C" __global__ __launch_bounds__(128) void attention(const uint4 *q, const uint4 *kv, float *out, int keys) {
    __shared__ uint4 k[64][9], v[64][9];
    const int lane = threadIdx.x % 32, top = threadIdx.x / 32 * 16;
    unsigned queries[4][4], columns[4];
    float sums[8][4] = {}, largest[2] = {-1e30f, -1e30f}, total[2] = {};
    stage(k, q + blockIdx.x * 64 * 8);
    __syncthreads();
    UNROLLED (int step = 0; step < 4; step++) LOAD("", queries[step], &k[top + lane % 16][2 * step + lane / 16]);
#pragma unroll 1
    for (int start = 0; start < keys; start += 64) {
        __syncthreads();
        stage(k, kv + start * 8);
        stage(v, kv + (keys + start) * 8);
        __syncthreads();
        float scores[8][4] = {};
        UNROLLED (int j = 0; j < 8; j += 2) UNROLLED (int step = 0; step < 4; step++) {
            LOAD("", columns, &k[8 * j + lane % 8 + lane / 16 * 8][2 * step + lane / 8 % 2]);
            UNROLLED (int n = 0; n < 2; n++) Halves::add(scores[j + n], queries[step], columns + 2 * n);
        }
        unsigned weights[4][4];
        UNROLLED (int half = 0; half < 2; half++) {
            float most = largest[half];
            UNROLLED (int n = 0; n < 16; n++) most = fmaxf(most, scores[n / 2][2 * half + n % 2]);
            UNROLLED (int other = 1; other < 4; other *= 2) most = fmaxf(most, __shfl_xor_sync(~0u, most, other));
            const float scale = exp2f(largest[half] - most);
            largest[half] = most;
            total[half] *= scale;
            UNROLLED (int j = 0; j < 8; j++) {
                const float first = exp2f(scores[j][2 * half] - most), second = exp2f(scores[j][2 * half + 1] - most);
                const __half2 pair = __floats2half2_rn(first, second);
                total[half] += first + second;
                weights[j / 2][j % 2 * 2 + half] = *(const unsigned *)&pair;
                UNROLLED (int n = 0; n < 2; n++) sums[j][2 * half + n] *= scale;
            }
        }
        UNROLLED (int step = 0; step < 4; step++) UNROLLED (int j = 0; j < 8; j += 2) {
            LOAD(".trans", columns, &v[16 * step + lane % 16][j + lane / 16]);
            UNROLLED (int n = 0; n < 2; n++) Halves::add(sums[j + n], weights[step], columns + 2 * n);
        }
    }
    out += (blockIdx.x * 64 + top + lane / 4) * 64 + lane % 4 * 2;
    UNROLLED (int half = 0; half < 2; half++) {
        UNROLLED (int other = 1; other < 4; other *= 2) total[half] += __shfl_xor_sync(~0u, total[half], other);
        UNROLLED (int n = 0; n < 16; n++) out[half * 8 * 64 + n / 2 * 8 + n % 2] = sums[n / 2][2 * half + n % 2] * (1 / total[half]);
    }
}
