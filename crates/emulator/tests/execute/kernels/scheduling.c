// Kernels in which threads depend on each other.

#define LOAD(pointer) __atomic_load_n(pointer, __ATOMIC_ACQUIRE)
#define STORE(pointer, value) __atomic_store_n(pointer, value, __ATOMIC_RELEASE)

// Blocks finish from the last to the first, so all must be alive together.
KERNEL countdown(u32 *turn, u32 *order, u64 blocks) {
  if (THREAD == 0) {
    while (LOAD(turn) != blocks - 1 - BLOCK) {}
    order[LOAD(turn)] = BLOCK;
    STORE(turn, blocks - BLOCK);
  }
  BARRIER();
}

// The first wave waits for the last, in LDS, and nothing in its loop says that it waits.
KERNEL wait_for_wave(u32 *out) {
  static SHARED volatile u32 flag;
  if (THREAD == 0) flag = 0;
  BARRIER();
  if (THREAD == 255) flag = 9;
  if (THREAD == 0) {
    while (flag == 0) {}
    *out = flag;
  }
}

KERNEL wait_for_host(u32 *flags) {
  STORE(flags, 1);
  while (LOAD(flags + 1) == 0) __builtin_amdgcn_s_sleep(1);
  flags[2] = flags[1];
}

KERNEL gather(u32 *cells) {
  if (THREAD == 0) __atomic_fetch_add(cells, 1, __ATOMIC_RELAXED);
  while (LOAD(cells + 1) == 0) {}
}

KERNEL forever() {
  for (;;) asm volatile("s_nop 0");
}

// The upper waves leave before the barriers.
KERNEL sum(const u32 *in, u32 *total) {
  static SHARED u32 partial[128];
  if (THREAD >= 128) return;
  partial[THREAD] = in[BLOCK * 128 + THREAD];
  for (u32 step = 64; step; step /= 2) {
    BARRIER();
    if (THREAD < step) partial[THREAD] += partial[THREAD + step];
  }
  if (THREAD == 0) __atomic_fetch_add(total, partial[0], __ATOMIC_RELAXED);
}

KERNEL identify(u32 *count, u32 *out) {
  u32 thread = THREAD | __builtin_amdgcn_workitem_id_y() << 4 | __builtin_amdgcn_workitem_id_z() << 8;
  u32 block = BLOCK | __builtin_amdgcn_workgroup_id_y() << 4 | __builtin_amdgcn_workgroup_id_z() << 8;
  out[__atomic_fetch_add(count, 1, __ATOMIC_RELAXED)] = block << 12 | thread;
}

template <class T> DEVICE __attribute__((always_inline)) void contend(T *cells) {
  T value = (T)THREAD - 40, seen = 0;
  __atomic_fetch_add(cells, value, __ATOMIC_RELAXED);
  __atomic_fetch_sub(cells + 1, value, __ATOMIC_RELAXED);
  __atomic_fetch_min(cells + 2, value, __ATOMIC_RELAXED);
  __atomic_fetch_max(cells + 3, value, __ATOMIC_RELAXED);
  __atomic_fetch_xor(cells + 4, value * value, __ATOMIC_RELAXED);
  __atomic_fetch_or(cells + 5, value & 0x55, __ATOMIC_RELAXED);
  while (!__atomic_compare_exchange_n(cells + 6, &seen, seen + 3, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {}
  __atomic_fetch_add(cells + 7, __atomic_exchange_n(cells + 8, 7, __ATOMIC_RELAXED), __ATOMIC_RELAXED);
}

// Contends for nine cells in global memory, in LDS, and in LDS through a flat pointer.
template <class T> DEVICE void contend_everywhere(i64 *out) {
  static SHARED T shared[18];
  T *global = (T *)(out + 27), *volatile flat = shared + 9;
  if (THREAD < 18) shared[THREAD] = 0;
  BARRIER();
  contend(global), contend(shared), contend(flat);
  BARRIER();
  if (THREAD < 27) out[THREAD] = THREAD < 9 ? global[THREAD] : shared[THREAD - 9];
}

KERNEL atomics_32(i64 *out) { contend_everywhere<i32>(out); }
KERNEL atomics_64(i64 *out) { contend_everywhere<i64>(out); }

KERNEL clock(u64 *times) {
  for (int i = 0; i < 2; i++) {
#ifdef __gfx942__
    times[i] = __builtin_amdgcn_s_memrealtime();
#else
    times[i] = __builtin_amdgcn_s_sendmsg_rtnl(0x83);
#endif
    for (int wait = 0; wait < 100; wait++) __builtin_amdgcn_s_sleep(1);
  }
}
