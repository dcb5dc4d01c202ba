// Integer arithmetic, control flow and private memory.

VECTOR(u16x4, u16, 4);
VECTOR(i16x4, i16, 4);
VECTOR(u8x8, u8, 8);

DEVICE u64 reversed(u64 value) {
  u64 result = 0;
  for (int bit = 0; bit < 64; bit++) result |= (value >> bit & 1) << (63 - bit);
  return result;
}

DEVICE __attribute__((noinline)) u32 fibonacci(u32 n, u32 *calls) {
  ++*calls;
  return n < 2 ? n : fibonacci(n - 1, calls) + 3 * fibonacci(n - 2, calls);
}

DEVICE __attribute__((noinline)) u64 twice(u64 value) { return 2 * value; }
DEVICE __attribute__((noinline)) u64 squared(u64 value) { return value * value; }

DEVICE u64 collatz(u32 n) {
  u64 steps = 0;
  for (; n > 1; steps++) {
    if (n == 40) return ~steps;
    n = n % 2 ? 3 * n + 1 : n / 2;
  }
  return steps;
}

#define INDEXED(type, count)                                              \
  ({                                                                      \
    type table[count];                                                    \
    for (int i = 0; i < count; i++) table[i] = (type)(a.u64 * (i + 1) >> i % 7); \
    table[b.u32 % count] = 77;                                            \
    (u64)table[c.u32 % count] + (u64)table[1];                            \
  })

#define DOT4(type, a, b) \
  ({ i32 sum = 0; for (int i = 0; i < 4; i++) sum += (type)a.bytes[i] * (type)b.bytes[i]; sum; })

CASE(add_sub_32, 0, JOIN(a.u32 + b.u32 + c.u32, a.u32 - b.u32))
CASE(add_sub_64, 0, a.u64 + b.u64 - c.u64)
CASE(add_sub_128, 0, (u64)((((unsigned __int128)a.u64 << 64 | b.u64) + c.u64 - ((unsigned __int128)c.u64 << 7)) >> 40))
CASE(narrow_arithmetic, 0, JOIN((u16)(1u * a.u16 * b.u16 + c.u16), (u16)(i8)(a.i8 - b.i8 * c.i8)))
CASE(multiply_32, 0, JOIN(a.u32 * b.u32, (u64)a.u32 * c.u32 >> 32))
CASE(multiply_signed, 0, (u64)((i64)a.i32 * b.i32) + c.u64)
CASE(multiply_64, 0, a.u64 * b.u64 + (u64)((unsigned __int128)a.u64 * c.u64 >> 64))
CASE(multiply_signed_high, 0, (u64)((__int128)a.i64 * b.i64 >> 64))
CASE(multiply_24, 0, (u64)(a.u32 & 0xffffff) * (b.u32 & 0xffffff) + (u32)((a.u32 >> 8) * (b.u32 >> 8) + c.u32))
CASE(multiply_signed_24, 0, (u64)((i64)(a.i32 >> 8) * (b.i32 >> 8)) ^ ((u32)(a.i32 >> 9) * (u32)(c.i32 >> 9) + b.u32))
CASE(divide_u32, 0, b.u32 ? JOIN(a.u32 / b.u32, a.u32 % b.u32) : a.u32 / 7)
CASE(divide_i32, 0, b.u32 + 1 > 1 ? JOIN(a.i32 / b.i32, a.i32 % b.i32) : (u64)(a.i32 / -9))
CASE(divide_u64, 0, b.u64 ? a.u64 / b.u64 + 3 * (a.u64 % b.u64) : a.u64 / 1000)
CASE(divide_i64, 0, b.u64 + 1 > 1 ? (u64)(a.i64 / b.i64) + 3 * (u64)(a.i64 % b.i64) : (u64)(a.i64 % 13))
CASE(divide_narrow, 0, b.u8 && b.i16 != -1 ? JOIN(a.i16 / b.i16, a.u8 % b.u8) : 0)
CASE(saturate_32, 0, JOIN(MIN((u64)a.u32 + b.u32, 0xffffffffull), CLAMP((i64)a.i32 - c.i32, -0x80000000ll, 0x7fffffffll)))
CASE(saturate_16, 0, JOIN(CLAMP(a.i16 + b.i16, -32768, 32767), a.u16 > c.u16 ? a.u16 - c.u16 : 0))
CASE(order_32, 0, JOIN(MIN(MIN(a.i32, b.i32), c.i32), MAX(MIN(a.u32, b.u32), c.u32)) ^ CLAMP(a.i32, -5, 1000))
CASE(order_16, 0, JOIN(MAX(MAX(a.i16, b.i16), c.i16), MIN(a.u16, b.u16)))
CASE(order_64, 0, (u64)MIN(a.i64, b.i64) ^ MAX(a.u64, c.u64))
CASE(distance, 0, JOIN(MAX(a.u32, b.u32) - MIN(a.u32, b.u32) + c.u32, a.i32 < 0 ? -a.u32 : a.u32))
CASE(compare_32, 0, JOIN(RELATIONS(a.i32, b.i32) | RELATIONS(a.i32, -3000) << 6, RELATIONS(a.u32, b.u32)))
CASE(compare_16, 0, JOIN(RELATIONS(a.i16, b.i16), RELATIONS(a.u16, b.u16) | RELATIONS(a.i8, c.i8) << 6))
CASE(compare_64, 0, JOIN(RELATIONS(a.i64, b.i64) | RELATIONS(a.i64, -100) << 6, RELATIONS(a.u64, b.u64)))
CASE(constants_64, 0, (a.u64 < 0x80000000ull ? 0xffffffff80000000ull : 0x80000000ull) + (b.u64 > -5000ull ? -77 : 99))
CASE(logic, 0, (a.u64 & ~b.u64 | ~(a.u64 ^ c.u64) & b.u64) + ~(a.u64 | c.u64) + (a.u32 ^ b.u32 ^ c.u32))
CASE(shift_32, 0, JOIN((a.u32 << b.u32 % 32) + c.u32, (a.u32 >> b.u32 % 32) ^ (a.i32 >> c.u32 % 32)))
CASE(shift_64, 0, (a.u64 << b.u32 % 64) + (a.u64 >> c.u32 % 64) + (u64)(b.i64 >> c.u32 % 64) + (b.u64 << 3))
CASE(shift_16, 0, JOIN((u16)(a.u16 << b.u16 % 16), (u16)((a.u16 >> b.u16 % 16) ^ (a.i16 >> c.u16 % 16))))
CASE(funnel, 0, JOIN(JOIN(a.u32, b.u32) >> c.u32 % 32, a.u32 << 5 | a.u32 >> 27))
CASE(fields, 0, JOIN(a.u32 >> 5 & ((1u << b.u32 % 32) - 1), (i32)(a.u32 << 7) >> 20) + (u64)((i64)(c.u64 << 20) >> 40))
CASE(count_bits, 0, JOIN(__builtin_popcountll(a.u64), __builtin_popcount(b.u32) + c.u32))
CASE(find_bits, 0, JOIN(a.u64 ? __builtin_clzll(a.u64) : 64, __builtin_ffsll(b.i64) + 100 * __builtin_clrsb(c.i32)))
CASE(reverse, 0, EITHER(__builtin_bitreverse64(a.u64), reversed(a.u64)) + __builtin_bswap64(b.u64))
CASE(bytes, 0, JOIN(a.bytes[1] | b.bytes[3] << 8 | b.bytes[0] << 16 | (u32)a.bytes[2] << 24, (i8)a.bytes[2] + c.shorts[1]))
CASE(packed_shorts, 0, (u64)((u16x4)a.u64 * (u16x4)b.u64 + (u16x4)c.u64 - ((u16x4)b.u64 >> 3) + 9))
CASE(packed_shifts, 0, (u64)((i16x4)a.u64 >> ((i16x4)b.u64 & 15)) ^ (u64)((u16x4)a.u64 << ((u16x4)c.u64 & 15)))
CASE(packed_bytes, 0, (u64)((u8x8)a.u64 * (u8x8)b.u64 - (u8x8)c.u64))
CASE(dot_unsigned, 0, EITHER(__builtin_amdgcn_udot4(a.u32, b.u32, c.u32, false), DOT4(u8, a, b) + c.u32))
CASE(dot_signed, 0, DOT4(i8, a, b) + c.u32)
CASE(branches, 0, collatz(a.u8))
CASE(recursion, 0, ({ u32 calls = 0; u32 value = fibonacci(a.u32 % 6, &calls); JOIN(value, calls); }))
CASE(indirect_call, 0, ({ u64 (*volatile function)(u64) = b.u32 & 1 ? twice : squared; function(a.u64); }))
CASE(indexed_registers, 0, INDEXED(u32, 16))
CASE(indexed_bytes, 0, INDEXED(i8, 50) + INDEXED(i16, 40))
CASE(indexed_longs, 0, INDEXED(u64, 40))
