// Accesses that must be written in assembly, since a compiler would avoid them.

VECTOR(u32x2, u32, 2);
VECTOR(u32x4, u32, 4);

#ifdef __GFX9__
#define RETURNING "sc0"
#else
#define RETURNING "glc"
#endif
#define WAIT "\ns_waitcnt vmcnt(0) lgkmcnt(0)"

DEVICE u32x4 raw_buffer(void *base, u32 bytes) { return (u32x4){(u32)(u64)base, (u32)((u64)base >> 32), bytes, 0x31004000}; }

KERNEL buffer_negate(u32 *values, u32x4 *out, u64 bytes, u64 skipped) {
  u32x4 buffer = raw_buffer(values, bytes), four;
  asm volatile("buffer_load_dwordx4 %0, %1, %2, %3 offen" WAIT : "=v"(four) : "v"(16 * THREAD), "s"(buffer), "s"((u32)skipped));
  out[THREAD] = four;
  asm volatile("buffer_store_dwordx4 %0, %1, %2, %3 offen" :: "v"(-four), "v"(16 * THREAD), "s"(buffer), "s"((u32)skipped));
}

KERNEL buffer_swap(u32 *cells, u32 *out, u64 bytes) {
  u32x2 data = {9, 5};
  asm volatile("buffer_atomic_cmpswap %0, %1, %2, 0 offen " RETURNING WAIT : "+v"(data) : "v"(4 * THREAD), "s"(raw_buffer(cells, bytes)));
  out[THREAD] = data[0];
}

KERNEL high_half(u32 *cell) {
  u32 value = 0xaaaabbbb;
  asm volatile("global_load_short_d16_hi %0, %1, off" WAIT : "+v"(value) : "v"(cell));
  *cell = value;
}

KERNEL read_lds(u32 *cell, u64 address) { asm volatile("ds_read_b32 %0, %1" WAIT : "=v"(*cell) : "v"((u32)address)); }

KERNEL scattered(u32 *first, u32 *second, u32 *out) {
  static SHARED u32 shared;
  u32 own = 40 + THREAD;
  shared = 3;
  u32 *volatile places[] = {first, second, &shared, &own};
  out[THREAD] = *places[THREAD % 4];
}

KERNEL flat_plus_8(u32 *cell, u64 address) {
  static SHARED volatile u32 shared[3];
  shared[2] = 12;
  asm volatile("flat_load_dword %0, %1 offset:8" WAIT : "=v"(*cell) : "v"(address) : "memory");
}

KERNEL set_bit(u32 *cell) { asm volatile("global_atomic_or %0, %1, off" :: "v"(cell), "v"(1)); }

KERNEL add_swap_compare(u32 *cell) {
  u32 seen = __atomic_exchange_n(cell, __atomic_fetch_add(cell, 1, __ATOMIC_RELAXED), __ATOMIC_RELAXED);
  __atomic_compare_exchange_n(cell, &seen, 3, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

KERNEL scalar_after_fence(u32 *cells) {
  u32 stale, fresh;
  __atomic_store_n(cells, 2, __ATOMIC_RELAXED);
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent");
  asm volatile("s_load_dword %0, %1, 0" WAIT : "=&s"(stale) : "s"(cells) : "memory");
  asm volatile("s_dcache_inv\ns_load_dword %0, %1, 0" WAIT : "=&s"(fresh) : "s"(cells) : "memory");
  cells[1] = stale, cells[2] = fresh;
}

DEVICE u32 plain_load(u32 *cell) {
  u32 value;
  asm volatile("global_load_dword %0, %1, off" WAIT : "=v"(value) : "v"(cell) : "memory");
  return value;
}

// The first workgroup reads the value before the second changes it, then after, then after a fence.
KERNEL message(u32 *value, u32 *turn, u32 *out) {
  if (BLOCK == 0) {
    u32 before = plain_load(value);
    __atomic_store_n(turn, 1, __ATOMIC_RELAXED);
    while (__atomic_load_n(turn, __ATOMIC_RELAXED) != 2) {}
    u32 after = plain_load(value);
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent");
    out[2] = plain_load(value), out[1] = after, out[0] = before;
  } else {
    while (__atomic_load_n(turn, __ATOMIC_RELAXED) != 1) {}
    *value = 2;
    __atomic_store_n(turn, 2, __ATOMIC_RELEASE);
  }
}
