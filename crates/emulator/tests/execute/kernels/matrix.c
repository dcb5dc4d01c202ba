// D = A * B + C for row-major f32 matrices, with the lane layouts that AMD publishes.

VECTOR(f16x4, f16, 4);
VECTOR(f16x16, f16, 16);
VECTOR(f32x4, f32, 4);
VECTOR(f32x16, f32, 16);
VECTOR(f64x4, f64, 4);
VECTOR(i32x4, i32, 4);
VECTOR(i8x8, i8, 8);
VECTOR(i8x16, i8, 16);

// `k` and `row` say which elements of the factors and of the result are a lane's `i`th.
#define MULTIPLY(name, size, depth, Factor, factors, k, Result, results, row, call)     \
  KERNEL name(const f32 *A, const f32 *B, f32 *C) {                                     \
    int line = THREAD % size, group = THREAD / size;                                    \
    Factor a, b;                                                                        \
    Result c;                                                                           \
    for (int i = 0; i < factors; i++) a[i] = A[line * depth + k], b[i] = B[(k) * size + line]; \
    for (int i = 0; i < results; i++) c[i] = C[(row) * size + line];                    \
    c = call;                                                                           \
    for (int i = 0; i < results; i++) C[(row) * size + line] = c[i];                    \
  }

#ifdef __GFX9__
VECTOR(f32x1, f32, 1);
MULTIPLY(f16_16x16, 16, 16, f16x4, 4, 4 * group + i, f32x4, 4, 4 * group + i,
         __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, 0, 0, 0))
MULTIPLY(f16_32x8, 32, 8, f16x4, 4, 4 * group + i, f32x16, 16, i / 4 * 8 + 4 * group + i % 4,
         __builtin_amdgcn_mfma_f32_32x32x8f16(a, b, c, 0, 0, 0))
MULTIPLY(f32_16x4, 16, 4, f32x1, 1, group, f32x4, 4, 4 * group + i,
         __builtin_amdgcn_mfma_f32_16x16x4f32(a[0], b[0], c, 0, 0, 0))
MULTIPLY(f64_16x4, 16, 4, f32x1, 1, group, f64x4, 4, 4 * i + group,
         __builtin_amdgcn_mfma_f64_16x16x4f64(a[0], b[0], c, 0, 0, 0))
#ifdef __gfx942__
MULTIPLY(i8_16x32, 16, 32, i8x8, 8, 8 * group + i, i32x4, 4, 4 * group + i,
         __builtin_amdgcn_mfma_i32_16x16x32_i8((i64)a, (i64)b, c, 0, 0, 0))
#endif
#elif defined __GFX12__
VECTOR(f16x8, f16, 8);
VECTOR(f32x8, f32, 8);
VECTOR(i32x2, i32, 2);
VECTOR(i32x8, i32, 8);
MULTIPLY(f16_16x16, 16, 16, f16x8, 8, i / 4 * 8 + 4 * group + i % 4, f32x8, 8, 8 * group + i,
         __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(a, b, c))
MULTIPLY(i8_16x16, 16, 16, i8x8, 8, 8 * group + i, i32x8, 8, 8 * group + i,
         __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(true, (i32x2)a, true, (i32x2)b, c, false))
#else
typedef f16 f16x2 __attribute__((ext_vector_type(2)));
KERNEL dot(const f32 *A, const f32 *B, f32 *C) {
  C[THREAD] = __builtin_amdgcn_fdot2((f16x2){(f16)A[0], (f16)A[1]}, (f16x2){(f16)B[0], (f16)B[1]}, C[THREAD], false);
}
#define RESULTS (256 / WAVE_SIZE)
#define WMMA_FOR(name, wave_size) __builtin_amdgcn_wmma_##name##_w##wave_size
#define WMMA_EXPANDED(name, wave_size) WMMA_FOR(name, wave_size)
#define WMMA(name) WMMA_EXPANDED(name, WAVE_SIZE)
VECTOR(Floats, f32, RESULTS);
VECTOR(Integers, i32, RESULTS);
MULTIPLY(f16_16x16, 16, 16, f16x16, 16, i, Floats, RESULTS, i * WAVE_SIZE / 16 + group,
         WMMA(f32_16x16x16_f16)(a, b, c))
MULTIPLY(i8_16x16, 16, 16, i8x16, 16, i, Integers, RESULTS, i * WAVE_SIZE / 16 + group,
         WMMA(i32_16x16x16_iu8)(true, (i32x4)a, true, (i32x4)b, c, false))
#endif
