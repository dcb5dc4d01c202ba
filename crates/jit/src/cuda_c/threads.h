// Barriers, atomics and warp operations. A warp has 32 lanes, so a wave of 64 holds two.
#pragma once

// No fence empties the scalar cache. LLVM avoids that cache only after something that looks like a store.
#define __CUHIP_FENCE(name, scope)                                                                   \
    __CUHIP_INLINE void name() {                                                                     \
        __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, scope);                                             \
        __asm__ volatile("" ::: "memory");                                                           \
    }
__CUHIP_FENCE(__threadfence_block, "workgroup") __CUHIP_FENCE(__threadfence, "agent") __CUHIP_FENCE(__threadfence_system, "")
__CUHIP_INLINE void __cuhip_sync_block() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
#define __syncthreads __cuhip_sync_block
__CUHIP_INLINE void __syncwarp(unsigned = ~0u) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

// PCIe carries only integer add, exchange and compare-and-swap. GPUs other than CDNA3 drop other atomics on host memory.
__CUHIP_INLINE bool __cuhip_has_all_atomics(const void *address) {
#if defined(__gfx940__) || defined(__gfx941__) || defined(__gfx942__) || defined(__gfx950__)
    return true;
#else
    return __builtin_amdgcn_is_shared((const __attribute__((address_space(0))) void *)address);
#endif
}
template <int size> struct __cuhip_bits { typedef unsigned type; };
template <> struct __cuhip_bits<8> { typedef unsigned long long type; };
#define __CUHIP_UPDATE(name, T, scope, instruction, result)                                          \
    __CUHIP_INLINE T name(T *address, T value) {                                                     \
        if (__cuhip_has_all_atomics(address)) return instruction;                                    \
        typedef __cuhip_bits<sizeof(T)>::type Bits;                                                  \
        Bits seen = __hip_atomic_load((Bits *)address, __ATOMIC_RELAXED, scope);                     \
        for (;;) {                                                                                   \
            T old = __CUHIP_CAST(T, seen);                                                           \
            Bits next = __CUHIP_CAST(Bits, (T)(result));                                             \
            if (next == seen || __hip_atomic_compare_exchange_strong(                                \
                    (Bits *)address, &seen, next, __ATOMIC_RELAXED, __ATOMIC_RELAXED, scope)) return old; \
        }                                                                                            \
    }
#define __CUHIP_FETCH(name, builtin, T, scope, result)                                               \
    __CUHIP_UPDATE(name, T, scope, __hip_atomic_fetch_##builtin(address, value, __ATOMIC_RELAXED, scope), result)
#define __CUHIP_ATOMIC(name, builtin, T, scope)                                                      \
    __CUHIP_INLINE T name(T *address, T value) { return __hip_atomic_##builtin(address, value, __ATOMIC_RELAXED, scope); }
#define __CUHIP_SWAP(T, suffix, scope)                                                               \
    __CUHIP_INLINE T atomicCAS##suffix(T *address, T expected, T value) {                            \
        __hip_atomic_compare_exchange_strong(address, &expected, value, __ATOMIC_RELAXED, __ATOMIC_RELAXED, scope); \
        return expected;                                                                             \
    }
#define __CUHIP_INTEGER_ATOMICS(T, suffix, scope)                                                    \
    __CUHIP_ATOMIC(atomicAdd##suffix, fetch_add, T, scope) __CUHIP_ATOMIC(atomicExch##suffix, exchange, T, scope) \
    __CUHIP_FETCH(atomicMin##suffix, min, T, scope, value < old ? value : old)                       \
    __CUHIP_FETCH(atomicMax##suffix, max, T, scope, value > old ? value : old)                       \
    __CUHIP_FETCH(atomicAnd##suffix, and, T, scope, old & value) __CUHIP_FETCH(atomicOr##suffix, or, T, scope, old | value) \
    __CUHIP_FETCH(atomicXor##suffix, xor, T, scope, old ^ value) __CUHIP_SWAP(T, suffix, scope)      \
    __CUHIP_INLINE T atomicSub##suffix(T *address, T value) { return atomicAdd##suffix(address, 0 - value); }
#define __CUHIP_ATOMICS(suffix, scope, scope_name)                                                   \
    __CUHIP_INTEGER_ATOMICS(int, suffix, scope) __CUHIP_INTEGER_ATOMICS(unsigned, suffix, scope)     \
    __CUHIP_INTEGER_ATOMICS(long long, suffix, scope) __CUHIP_INTEGER_ATOMICS(unsigned long long, suffix, scope) \
    __CUHIP_FETCH(atomicAdd##suffix, add, float, scope, old + value)                                 \
    __CUHIP_FETCH(atomicAdd##suffix, add, double, scope, old + value)                                \
    __CUHIP_ATOMIC(atomicExch##suffix, exchange, float, scope) __CUHIP_SWAP(unsigned short, suffix, scope) \
    __CUHIP_UPDATE(atomicInc##suffix, unsigned, scope,                                               \
        __builtin_amdgcn_atomic_inc32(address, value, __ATOMIC_RELAXED, scope_name), old < value ? old + 1 : 0) \
    __CUHIP_UPDATE(atomicDec##suffix, unsigned, scope,                                               \
        __builtin_amdgcn_atomic_dec32(address, value, __ATOMIC_RELAXED, scope_name), old - 1 < value ? old - 1 : value)
__CUHIP_ATOMICS(_block, __HIP_MEMORY_SCOPE_WORKGROUP, "workgroup")
__CUHIP_ATOMICS(, __HIP_MEMORY_SCOPE_AGENT, "agent")
__CUHIP_ATOMICS(_system, __HIP_MEMORY_SCOPE_SYSTEM, "")

__device__ inline int __syncthreads_count(int predicate) {
    __shared__ int total;
    total = 0;
    __syncthreads();
    if (predicate) atomicAdd_block(&total, 1);
    __syncthreads();
    int count = total;
    __syncthreads();
    return count;
}
__CUHIP_INLINE int __syncthreads_and(int predicate) { return __syncthreads_count(!predicate) == 0; }
__CUHIP_INLINE int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) != 0; }

__device__ __attribute__((convergent)) unsigned long long __cuhip_wave_ballot(bool) __asm("llvm.amdgcn.ballot.i64");
__CUHIP_INLINE unsigned __cuhip_wave_lane() { return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0)); }
__CUHIP_INLINE int __cuhip_lane() { return __cuhip_wave_lane() & 31; }
__CUHIP_INLINE unsigned __ballot_sync(unsigned mask, int predicate) {
    return __cuhip_wave_ballot(predicate) >> (__cuhip_wave_lane() & 32) & mask;
}
__CUHIP_INLINE unsigned __activemask() { return __ballot_sync(~0u, 1); }
__CUHIP_INLINE int __any_sync(unsigned mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }
__CUHIP_INLINE int __all_sync(unsigned mask, int predicate) { return !__any_sync(mask, !predicate); }
__CUHIP_INLINE int __uni_sync(unsigned mask, int predicate) { return __all_sync(mask, predicate) | !__any_sync(mask, predicate); }

template <class T> __CUHIP_INLINE T __cuhip_read_lane(T value, int lane) {
    int words[(sizeof(T) + 3) / 4] = {};
    __builtin_memcpy(words, &value, sizeof(T));
    for (int &word : words) word = __builtin_amdgcn_ds_bpermute((lane | (__cuhip_wave_lane() & 32)) * 4, word);
    __builtin_memcpy(&value, words, sizeof(T));
    return value;
}
template <class T> __CUHIP_INLINE T __shfl_sync(unsigned, T value, int lane, int width = 32) {
    return __cuhip_read_lane(value, (__cuhip_lane() & -width) | (lane & (width - 1)));
}
template <class T> __CUHIP_INLINE T __shfl_up_sync(unsigned, T value, unsigned delta, int width = 32) {
    int own = __cuhip_lane(), source = own - (int)(delta & 31);
    return __cuhip_read_lane(value, source >= (own & -width) ? source : own);
}
template <class T> __CUHIP_INLINE T __shfl_down_sync(unsigned, T value, unsigned delta, int width = 32) {
    int own = __cuhip_lane(), source = own + (int)(delta & 31);
    return __cuhip_read_lane(value, source < (own & -width) + width ? source : own);
}
template <class T> __CUHIP_INLINE T __shfl_xor_sync(unsigned, T value, int bits, int width = 32) {
    int own = __cuhip_lane(), source = own ^ (bits & 31);
    return __cuhip_read_lane(value, source < (own & -width) + width ? source : own);
}

// Folds the values of the lanes of a mask, in order.
template <class R, class T, class F> __CUHIP_INLINE R __cuhip_fold(unsigned mask, T value, R total, F combine) {
    unsigned lanes = __ballot_sync(mask, 1);
    for (int lane = 0; lane < 32; lane++) {
        T other = __cuhip_read_lane(value, lane);
        if (lanes >> lane & 1) total = combine(total, other, lane);
    }
    return total;
}
template <class T> __CUHIP_INLINE unsigned __match_any_sync(unsigned mask, T value) {
    unsigned long long bits = 0;
    __builtin_memcpy(&bits, &value, sizeof(T));
    return __cuhip_fold(mask, bits, 0u, [=](unsigned same, unsigned long long other, int lane) {
        return same | (unsigned)(other == bits) << lane;
    });
}
template <class T> __CUHIP_INLINE unsigned __match_all_sync(unsigned mask, T value, int *all) {
    *all = __match_any_sync(mask, value) == __ballot_sync(mask, 1);
    return *all ? mask : 0;
}
#define __CUHIP_REDUCTION(name, T, start, result)                                                    \
    __CUHIP_INLINE T __reduce_##name##_sync(unsigned mask, T value) {                                \
        return __cuhip_fold(mask, value, (T)(start), [](T a, T b, int) { return (T)(result); });     \
    }
__CUHIP_REDUCTION(add, int, 0, (unsigned)a + b) __CUHIP_REDUCTION(add, unsigned, 0, a + b)
__CUHIP_REDUCTION(min, int, value, min(a, b)) __CUHIP_REDUCTION(min, unsigned, value, min(a, b))
__CUHIP_REDUCTION(max, int, value, max(a, b)) __CUHIP_REDUCTION(max, unsigned, value, max(a, b))
__CUHIP_REDUCTION(and, unsigned, value, a & b) __CUHIP_REDUCTION(or, unsigned, 0, a | b) __CUHIP_REDUCTION(xor, unsigned, 0, a ^ b)
