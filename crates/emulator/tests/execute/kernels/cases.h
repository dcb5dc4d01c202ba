// CASE(name, ulps, expression) computes one 64-bit result from three operands, on the GPU and on the host.
// Each operand can be seen in every type. `ulps` is how far the two results may lie apart.

typedef union {
  f32 floats[2]; f16 halves[4]; u16 shorts[4]; u8 bytes[8];
  u64 u64; i64 i64; u32 u32; i32 i32; u16 u16; i16 i16; u8 u8; i8 i8;
  f64 f64; f32 f32; f16 f16;
} Operand;

// A float's bits as an integer that rises with it. All NaNs are alike.
#define ORDERED(name, type, bits, width)                      \
  DEVICE u64 name(type value) {                               \
    Operand result;                                           \
    result.type = value;                                      \
    u64 magnitude = result.bits & (~0ull >> (65 - width));    \
    if (value != value) return 1ull << 63;                    \
    return result.bits >> (width - 1) ? ~magnitude : magnitude; \
  }
ORDERED(F16, f16, u16, 16)
ORDERED(F32, f32, u32, 32)
ORDERED(F64, f64, u64, 64)

#ifdef __AMDGCN__
#define EITHER(gpu, host) gpu
// With one block for each row, the operands are uniform and the compiler uses scalar instructions.
#define ENTRIES(name)                                                                   \
  KERNEL vector_##name(const Operand *__restrict in, u64 *__restrict out) {             \
    u32 row = BLOCK * 96 + THREAD;                                                      \
    out[row] = case_##name(in[3 * row], in[3 * row + 1], in[3 * row + 2]);              \
  }                                                                                     \
  KERNEL scalar_##name(const Operand *__restrict in, u64 *__restrict out) {             \
    out[BLOCK] = case_##name(in[3 * BLOCK], in[3 * BLOCK + 1], in[3 * BLOCK + 2]);      \
  }
#else
#define EITHER(gpu, host) host
#define ENTRIES(name) \
  u64 host_##name(const Operand *in) { return case_##name(in[0], in[1], in[2]); }
#endif

#define CASE(name, ulps, ...)                                                         \
  DEVICE u64 case_##name(Operand a, Operand b, Operand c) { return (__VA_ARGS__); }   \
  ENTRIES(name)

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(value, low, high) MIN(MAX(value, low), high)
#define JOIN(low, high) ((u64)(u32)(low) | (u64)(high) << 32)
#define RELATIONS(a, b) ((a < b) | (a <= b) << 1 | (a == b) << 2 | (a != b) << 3 | (a >= b) << 4 | (a > b) << 5)
