// The kernels of `matrix.cu` with AMD's builtins. A wave of 64 does the work of two warps.

#define UNROLLED _Pragma("unroll") for
template <class T, int count> using Vector = T __attribute__((ext_vector_type(count)));

#ifdef __GFX9__
constexpr int WARPS = 2;
#else
constexpr int WARPS = 1;
#endif
// A lane has this many sums of a tile of 16 by 16, and this many bytes of each 32 along a line of a factor.
constexpr int SUMS = 8 / WARPS;
#ifdef __GFX11__
constexpr int BYTES = 32;
#else
constexpr int BYTES = 16 / WARPS;
#endif
using Factor = Vector<int, BYTES / 4>;

__device__ int line() { return threadIdx.x % 16; }
__device__ int part() { return threadIdx.x / 16 % (2 * WARPS); }
__device__ int wave() { return threadIdx.x / (32 * WARPS); }
// The line of the first factor that a lane's sum comes from.
__device__ int row_of(int sum) { return BYTES == 32 ? 2 * sum + part() : SUMS * part() + sum; }

__device__ Factor load(const uint4 *pieces) {
    Factor factor;
    __builtin_memcpy(&factor, __builtin_assume_aligned((const char *)pieces + part() * BYTES % 32, BYTES > 8 ? 16 : 8), BYTES);
    return factor;
}

#define AS(T, factor) __builtin_bit_cast(Vector<T, BYTES / sizeof(T)>, factor)
#define PRODUCT(name, Sum, result)                                        \
    struct name {                                                         \
        using Result = Sum;                                               \
        using Sums = Vector<Sum, SUMS>;                                   \
        static __device__ Sums add(Sums c, Factor a, Factor b) { return result; } \
    };
#if defined __GFX11__
#define HALF(which, c) __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(true, a.which, true, b.which, c, false)
PRODUCT(Halves, float, __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(AS(_Float16, a), AS(_Float16, b), c))
PRODUCT(Bfloats, float, __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(AS(short, a), AS(short, b), c))
PRODUCT(Bytes, int, HALF(hi, HALF(lo, c)))
#elif defined __GFX12__
#define HALF(which, c) __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(true, a.which, true, b.which, c, false)
PRODUCT(Halves, float, __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(AS(_Float16, a), AS(_Float16, b), c))
PRODUCT(Bfloats, float, __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12(AS(short, a), AS(short, b), c))
PRODUCT(Bytes, int, HALF(hi, HALF(lo, c)))
#else
#define HALF(which, c) __builtin_amdgcn_mfma_i32_16x16x16i8(a.which, b.which, c, 0, 0, 0)
PRODUCT(Halves, float, __builtin_amdgcn_mfma_f32_16x16x16f16(AS(_Float16, a), AS(_Float16, b), c, 0, 0, 0))
PRODUCT(Bfloats, float, __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(AS(short, a), AS(short, b), c, 0, 0, 0))
#ifdef __gfx90a__
PRODUCT(Bytes, int, HALF(hi, HALF(lo, c)))
#else
PRODUCT(Bytes, int, __builtin_amdgcn_mfma_i32_16x16x32_i8(AS(long, a)[0], AS(long, b)[0], c, 0, 0, 0))
#endif
#endif

template <class Product>
__device__ void gemm(const uint4 *a, const uint4 *b, typename Product::Result *c, int depth) {
    __shared__ uint4 tiles[2][128][5];
    const int top = wave() / 2 * 32 * WARPS, left = wave() % 2 * 64;
    a += (blockIdx.y * 128 + threadIdx.x / 4) * depth + threadIdx.x % 4;
    b += (blockIdx.x * 128 + threadIdx.x / 4) * depth + threadIdx.x % 4;
    typename Product::Sums sums[2 * WARPS][4] = {};
#pragma unroll 1
    for (int start = 0; start < depth; start += 4) {
        UNROLLED (int row = 0; row < 128; row += 64) {
            tiles[0][row + threadIdx.x / 4][threadIdx.x % 4] = a[row * depth + start];
            tiles[1][row + threadIdx.x / 4][threadIdx.x % 4] = b[row * depth + start];
        }
        __syncthreads();
        UNROLLED (int piece = 0; piece < 4; piece += 2) UNROLLED (int j = 0; j < 4; j++) UNROLLED (int i = 0; i < 2 * WARPS; i++) {
            const Factor rows = load(&tiles[0][top + 16 * i + line()][piece]);
            sums[i][j] = Product::add(sums[i][j], rows, load(&tiles[1][left + 16 * j + line()][piece]));
        }
        __syncthreads();
    }
    const int width = gridDim.x * 128;
    c += (blockIdx.y * 128 + top) * width + blockIdx.x * 128 + left + line();
    UNROLLED (int i = 0; i < 2 * WARPS; i++) UNROLLED (int n = 0; n < SUMS; n++) UNROLLED (int j = 0; j < 4; j++) {
        c[(16 * i + row_of(n)) * width + 16 * j] = sums[i][j][n];
    }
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

// The weights of 16 keys as a factor. RDNA3 wants the other part's too, and gets the even keys first.
__device__ Factor weights_of(Halves::Sums weights) {
    const auto own = __builtin_bit_cast(Vector<int, SUMS / 2>, __builtin_convertvector(weights, Vector<_Float16, SUMS>));
#ifdef __GFX11__
    Factor both;
    UNROLLED (int n = 0; n < 4; n++) {
        const int other = __builtin_amdgcn_permlanex16(0, own[n], 0x76543210, 0xfedcba98, false, true);
        both[n] = part() ? other : own[n];
        both[4 + n] = part() ? own[n] : other;
    }
    return both;
#else
    return own;
#endif
}

// It computes the transposes, so that each lane has the scores of one query.
extern "C" __global__ __launch_bounds__(128) void attention(const uint4 *q, const uint4 *kv, float *out, int keys) {
    __shared__ uint4 k[64][9], v[64][9];
    const int top = wave() * 16 * WARPS;
    Factor queries[WARPS][4];
    Halves::Sums sums[WARPS][4] = {};
    float largest[2] = {-1e30f, -1e30f}, total[2] = {};
    stage(k, q + blockIdx.x * 64 * 8);
    __syncthreads();
    UNROLLED (int i = 0; i < WARPS; i++) UNROLLED (int step = 0; step < 4; step++) {
        queries[i][step] = load(&k[top + 16 * i + line()][2 * step]);
    }
#pragma unroll 1
    for (int start = 0; start < keys; start += 64) {
        __syncthreads();
        stage(k, kv + start * 8);
        stage(v, kv + (keys + start) * 8);
        __syncthreads();
        Factor weights[WARPS][4];
        UNROLLED (int i = 0; i < WARPS; i++) {
            Halves::Sums scores[4] = {};
            UNROLLED (int j = 0; j < 4; j++) UNROLLED (int step = 0; step < 4; step++) {
                scores[j] = Halves::add(scores[j], load(&k[16 * j + line()][2 * step]), queries[i][step]);
            }
            float most = largest[i];
            UNROLLED (int n = 0; n < 4 * SUMS; n++) most = fmaxf(most, scores[n / SUMS][n % SUMS]);
            UNROLLED (int other = 16; other < 32 * WARPS; other *= 2) most = fmaxf(most, __shfl_xor(most, other));
            const float scale = __builtin_amdgcn_exp2f(largest[i] - most);
            largest[i] = most;
            total[i] *= scale;
            UNROLLED (int j = 0; j < 4; j++) {
                UNROLLED (int n = 0; n < SUMS; n++) total[i] += scores[j][n] = __builtin_amdgcn_exp2f(scores[j][n] - most);
                weights[i][j] = weights_of(scores[j]);
                sums[i][j] *= scale;
            }
        }
        UNROLLED (int step = 0; step < 4; step++) UNROLLED (int j = 0; j < 4; j++) {
            Vector<_Float16, BYTES / 2> values;
            UNROLLED (int n = 0; n < BYTES / 2; n++) {
                const int key = BYTES == 32 ? n % 8 * 2 + n / 8 : row_of(n);
                values[n] = ((const _Float16 *)v[16 * step + key])[16 * j + line()];
            }
            UNROLLED (int i = 0; i < WARPS; i++) sums[i][j] = Halves::add(sums[i][j], __builtin_bit_cast(Factor, values), weights[i][step]);
        }
    }
    out += (blockIdx.x * 64 + top + line()) * 64;
    UNROLLED (int i = 0; i < WARPS; i++) {
        UNROLLED (int other = 16; other < 32 * WARPS; other *= 2) total[i] += __shfl_xor(total[i], other);
        UNROLLED (int n = 0; n < 4 * SUMS; n++) {
            out[16 * 64 * i + n / SUMS * 16 + row_of(n % SUMS)] = sums[i][n / SUMS][n % SUMS] * (1 / total[i]);
        }
    }
}
