// The kinds of kernel that a language model and a matrix product spend their time in. Each runs in blocks of 256.

typedef _Float16 half_t;
#define VECTOR(name, type, count) typedef type name __attribute__((ext_vector_type(count)))
VECTOR(floats4, float, 4);
VECTOR(floats8, float, 8);
VECTOR(halves4, half_t, 4);
VECTOR(halves16, half_t, 16);

constexpr int WIDTH = 1024;

// 32 weights of four bits, and 32 inputs of eight, each with one scale.
struct Weights { half_t scale; unsigned short nibbles[8]; };
struct Inputs { half_t scale, sum; int bytes[8]; };

__device__ int dot_bytes(int a, int b, int sum) {
#ifdef __GFX9__
    return __builtin_amdgcn_sdot4(a, b, sum, false);
#else
    return __builtin_amdgcn_sudot4(true, a, true, b, sum, false);
#endif
}

__device__ float warp_sum(float value) {
    for (int step = 16; step; step /= 2) value += __shfl_xor_sync(~0u, value, step);
    return value;
}

// Each block makes 64 by 64 results, and each thread 4 by 4.
extern "C" __global__ void gemm(const float *a, float *out) {
    __shared__ float left[16][64], right[16][64];
    int x = threadIdx.x % 16, y = threadIdx.x / 16, row = blockIdx.x / 16 * 64, column = blockIdx.x % 16 * 64;
    float sums[4][4] = {};
    for (int start = 0; start < WIDTH; start += 16) {
        for (int i = 0; i < 4; i++) {
            left[x][y + 16 * i] = a[(row + y + 16 * i) * WIDTH + start + x];
            right[y][x + 16 * i] = a[(start + y) * WIDTH + column + x + 16 * i];
        }
        __syncthreads();
        for (int k = 0; k < 16; k++)
            for (int i = 0; i < 16; i++) sums[i / 4][i % 4] += left[k][4 * y + i / 4] * right[k][4 * x + i % 4];
        __syncthreads();
    }
    for (int i = 0; i < 16; i++) out[(row + 4 * y + i / 4) * WIDTH + column + 4 * x + i % 4] = sums[i / 4][i % 4];
}

// Each wave makes 16 by 16 results with the GPU's matrix instruction.
extern "C" __global__ void half_gemm(const half_t *a, float *out) {
    int tile = (blockIdx.x * 256 + threadIdx.x) / warpSize, lane = threadIdx.x % warpSize;
    const half_t *left = a + (tile / 64 * 16 + lane % 16) * WIDTH, *right = a + (tile % 64 * 16 + lane % 16) * WIDTH;
#ifdef __GFX9__
    floats4 sums = 0;
    for (int k = lane / 16 * 4; k < WIDTH; k += 16)
        sums = __builtin_amdgcn_mfma_f32_16x16x16f16(*(halves4 *)(left + k), *(halves4 *)(right + k), sums, 0, 0, 0);
#else
    floats8 sums = 0;
    for (int k = 0; k < WIDTH; k += 16)
        sums = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(*(halves16 *)(left + k), *(halves16 *)(right + k), sums);
#endif
    for (int i = 0; i < 256 / warpSize; i++) out[tile * 256 + i * warpSize + lane] = sums[i];
}

// Each warp takes one row of quantised weights.
extern "C" __global__ void quantised_matvec(const Weights *weights, float *out) {
    int row = blockIdx.x * 8 + threadIdx.x / 32, lane = threadIdx.x % 32;
    float total = 0;
    for (int part = lane / 2; part < 4 * WIDTH / 32; part += 16) {
        const Weights &w = weights[row % 1024 * 128 + part];
        const Inputs &in = ((const Inputs *)weights)[part];
        int sum = 0;
        for (int i = lane % 2 * 2; i < lane % 2 * 2 + 2; i++) {
            int packed = w.nibbles[2 * i] | w.nibbles[2 * i + 1] << 16;
            sum = dot_bytes(packed >> 4 & 0x0f0f0f0f, in.bytes[i + 4], dot_bytes(packed & 0x0f0f0f0f, in.bytes[i], sum));
        }
        total += (float)w.scale * (sum * (float)in.scale - 4 * (float)in.sum);
    }
    total = warp_sum(total);
    if (lane == 0) out[row] = total;
}

extern "C" __global__ void dequantise(const Weights *weights, half_t *out) {
    int index = (blockIdx.x * 256 + threadIdx.x) % (1 << 20);
    const Weights &w = weights[index / 16];
    int byte = ((const unsigned char *)w.nibbles)[index % 16];
    out[index / 16 * 32 + index % 16] = (byte % 16 - 8) * (float)w.scale;
    out[index / 16 * 32 + index % 16 + 16] = (byte / 16 - 8) * (float)w.scale;
}

// Each block takes one row.
extern "C" __global__ void softmax(const float *in, float *out) {
    __shared__ float sums[8];
    int row = blockIdx.x % 1024 * WIDTH;
    float sum = 0;
    for (int i = threadIdx.x; i < WIDTH; i += 256) sum += out[row + i] = expf(in[row + i]);
    sum = warp_sum(sum);
    if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = sum;
    __syncthreads();
    sum = warp_sum(threadIdx.x % 32 < 8 ? sums[threadIdx.x % 32] : 0);
    for (int i = threadIdx.x; i < WIDTH; i += 256) out[row + i] /= sum;
}
