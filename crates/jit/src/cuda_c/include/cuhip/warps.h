// Barriers, votes, shuffles and reductions. Clang has `__syncthreads` itself.

#define __CUHIP_TESTING(text) "{ .reg .pred given, found; setp.ne.s32 given, %1, 0; " text " }"
#define __CUHIP_AS_NUMBER " selp.s32 %0, 1, 0, found;"
__CUHIP_INLINE int __syncthreads_count(int predicate)
    __CUHIP_VOLATILE_PTX(int, "r", __CUHIP_TESTING("bar.red.popc.u32 %0, 0, given;"), "r"(predicate))
__CUHIP_INLINE int __syncthreads_and(int predicate)
    __CUHIP_VOLATILE_PTX(int, "r", __CUHIP_TESTING("bar.red.and.pred found, 0, given;" __CUHIP_AS_NUMBER), "r"(predicate))
__CUHIP_INLINE int __syncthreads_or(int predicate)
    __CUHIP_VOLATILE_PTX(int, "r", __CUHIP_TESTING("bar.red.or.pred found, 0, given;" __CUHIP_AS_NUMBER), "r"(predicate))

__CUHIP_INLINE void __barrier_sync(unsigned barrier) { __asm__ volatile("barrier.sync %0;" ::"r"(barrier) : "memory"); }
__CUHIP_INLINE void __barrier_sync_count(unsigned barrier, unsigned threads) {
    __asm__ volatile("barrier.sync %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}
__CUHIP_INLINE void __syncwarp(unsigned mask = ~0u) { __asm__ volatile("bar.warp.sync %0;" ::"r"(mask) : "memory"); }

__CUHIP_INLINE unsigned __activemask() __CUHIP_VOLATILE_PTX(unsigned, "r", "activemask.b32 %0;")
#define __CUHIP_VOTE(T, name, text)                                                                  \
    __CUHIP_INLINE T __##name##_sync(unsigned mask, int predicate)                                   \
        __CUHIP_VOLATILE_PTX(T, "r", __CUHIP_TESTING("vote.sync." #name text), "r"(predicate), "r"(mask))
#define __CUHIP_DECISION ".pred found, given, %2;" __CUHIP_AS_NUMBER
__CUHIP_VOTE(int, all, __CUHIP_DECISION) __CUHIP_VOTE(int, any, __CUHIP_DECISION) __CUHIP_VOTE(int, uni, __CUHIP_DECISION)
__CUHIP_VOTE(unsigned, ballot, ".b32 %0, given, %2;")
__CUHIP_INLINE int __all(int predicate) { return __all_sync(__activemask(), predicate); }
__CUHIP_INLINE int __any(int predicate) { return __any_sync(__activemask(), predicate); }
__CUHIP_INLINE unsigned __ballot(int predicate) { return __ballot_sync(__activemask(), predicate); }

#define __CUHIP_SHUFFLE_OF(name, Lane, T)                                                            \
    __CUHIP_INLINE T name##_sync(unsigned mask, T value, Lane lane, int width = 32) {                \
        int words[sizeof(T) / 4];                                                                    \
        __builtin_memcpy(words, &value, sizeof(T));                                                  \
        for (int &word : words) word = name##_sync(mask, word, lane, width);                         \
        return __CUHIP_CAST(T, words);                                                               \
    }
#define __CUHIP_SHUFFLE(name, mode, Lane, last)                                                      \
    __CUHIP_INLINE int name##_sync(unsigned mask, int value, Lane lane, int width = 32) __CUHIP_VOLATILE_PTX(int, "r", \
        "shfl.sync." mode ".b32 %0, %1, %2, %3, %4;", "r"(value), "r"(lane), "r"((32 - width) << 8 | last), "r"(mask)) \
    __CUHIP_SHUFFLE_OF(name, Lane, unsigned) __CUHIP_SHUFFLE_OF(name, Lane, float) __CUHIP_SHUFFLE_OF(name, Lane, double) \
    __CUHIP_SHUFFLE_OF(name, Lane, long) __CUHIP_SHUFFLE_OF(name, Lane, unsigned long)               \
    __CUHIP_SHUFFLE_OF(name, Lane, long long) __CUHIP_SHUFFLE_OF(name, Lane, unsigned long long)     \
    __CUHIP_UNSYNCHRONISED(name, Lane)
#if __CUDA_ARCH__ < 700
#define __CUHIP_UNSYNCHRONISED(name, Lane)                                                           \
    template <class T> __CUHIP_INLINE T name(T value, Lane lane, int width = 32) { return name##_sync(__activemask(), value, lane, width); }
#else
#define __CUHIP_UNSYNCHRONISED(name, Lane)
#endif
__CUHIP_SHUFFLE(__shfl, "idx", int, 31) __CUHIP_SHUFFLE(__shfl_up, "up", unsigned, 0)
__CUHIP_SHUFFLE(__shfl_down, "down", unsigned, 31) __CUHIP_SHUFFLE(__shfl_xor, "bfly", int, 31)

#define __CUHIP_MATCH(T, Bits, bits, t)                                                              \
    __CUHIP_INLINE unsigned __match_any_sync(unsigned mask, T value)                                 \
        __CUHIP_VOLATILE_PTX(unsigned, "r", "match.any.sync.b" bits " %0, %1, %2;", t(__CUHIP_CAST(Bits, value)), "r"(mask)) \
    __CUHIP_INLINE unsigned __match_all_sync(unsigned mask, T value, int *all) {                     \
        unsigned lanes;                                                                              \
        __asm__ volatile("match.all.sync.b" bits " %0, %1, %2;" : "=r"(lanes) : t(__CUHIP_CAST(Bits, value)), "r"(mask) : "memory"); \
        return *all = lanes != 0, lanes;                                                             \
    }
__CUHIP_MATCH(int, int, "32", "r") __CUHIP_MATCH(unsigned, int, "32", "r") __CUHIP_MATCH(float, int, "32", "r")
__CUHIP_MATCH(long, long, "64", "l") __CUHIP_MATCH(unsigned long, long, "64", "l") __CUHIP_MATCH(double, long, "64", "l")
__CUHIP_MATCH(long long, long, "64", "l") __CUHIP_MATCH(unsigned long long, long, "64", "l")

#define __CUHIP_REDUCTION(name, T, type)                                                             \
    __CUHIP_INLINE T __reduce_##name##_sync(unsigned mask, T value)                                  \
        __CUHIP_VOLATILE_PTX(T, "r", "redux.sync." #name type " %0, %1, %2;", "r"(value), "r"(mask))
__CUHIP_REDUCTION(add, int, ".s32") __CUHIP_REDUCTION(min, int, ".s32") __CUHIP_REDUCTION(max, int, ".s32")
__CUHIP_REDUCTION(add, unsigned, ".u32") __CUHIP_REDUCTION(min, unsigned, ".u32") __CUHIP_REDUCTION(max, unsigned, ".u32")
__CUHIP_REDUCTION(and, unsigned, ".b32") __CUHIP_REDUCTION(or, unsigned, ".b32") __CUHIP_REDUCTION(xor, unsigned, ".b32")
