// Matrix products in single and in half precision. Each runs in blocks of 256.

typedef _Float16 half_t;
#define VECTOR(name, type, count) typedef type name __attribute__((ext_vector_type(count)))
VECTOR(floats4, float, 4);
VECTOR(floats8, float, 8);
VECTOR(halves4, half_t, 4);
VECTOR(halves16, half_t, 16);

constexpr int WIDTH = 1024;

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
