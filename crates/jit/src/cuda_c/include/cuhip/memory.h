// Fences, atomics, address spaces and cache hints. The back end puts the pointer's state space in place of `.__space`.

__CUHIP_INLINE void __threadfence_block() { __asm__ volatile("membar.cta;" ::: "memory"); }
__CUHIP_INLINE void __threadfence() { __asm__ volatile("membar.gl;" ::: "memory"); }
__CUHIP_INLINE void __threadfence_system() { __asm__ volatile("membar.sys;" ::: "memory"); }

#define __CUHIP_ATOMIC(name, scope, operation, T, t)                                                 \
    __CUHIP_INLINE T name(T *address, T value)                                                       \
        __CUHIP_VOLATILE_PTX(T, t, "atom" scope ".__space." operation " %0, [%1], %2;", "l"(address), t(value))
#define __CUHIP_SWAP(name, scope, bits, T, t)                                                        \
    __CUHIP_INLINE T name(T *address, T expected, T value)                                           \
        __CUHIP_VOLATILE_PTX(T, t, "atom" scope ".__space.cas.b" bits " %0, [%1], %2, %3;", "l"(address), t(expected), t(value))
#define __CUHIP_INTEGER_ATOMICS(suffix, scope, sign, bits, T, t)                                     \
    __CUHIP_ATOMIC(atomicAdd##suffix, scope, "add.u" bits, T, t) __CUHIP_ATOMIC(atomicExch##suffix, scope, "exch.b" bits, T, t) \
    __CUHIP_ATOMIC(atomicMin##suffix, scope, "min." sign bits, T, t) __CUHIP_ATOMIC(atomicMax##suffix, scope, "max." sign bits, T, t) \
    __CUHIP_ATOMIC(atomicAnd##suffix, scope, "and.b" bits, T, t) __CUHIP_ATOMIC(atomicOr##suffix, scope, "or.b" bits, T, t) \
    __CUHIP_ATOMIC(atomicXor##suffix, scope, "xor.b" bits, T, t) __CUHIP_SWAP(atomicCAS##suffix, scope, bits, T, t)
#define __CUHIP_ATOMICS(suffix, scope)                                                               \
    __CUHIP_INTEGER_ATOMICS(suffix, scope, "s", "32", int, "r") __CUHIP_INTEGER_ATOMICS(suffix, scope, "u", "32", unsigned, "r") \
    __CUHIP_INTEGER_ATOMICS(suffix, scope, "u", "64", unsigned long long, "l")                       \
    __CUHIP_ATOMIC(atomicMin##suffix, scope, "min.s64", long long, "l") __CUHIP_ATOMIC(atomicMax##suffix, scope, "max.s64", long long, "l") \
    __CUHIP_ATOMIC(atomicAnd##suffix, scope, "and.b64", long long, "l") __CUHIP_ATOMIC(atomicOr##suffix, scope, "or.b64", long long, "l") \
    __CUHIP_ATOMIC(atomicXor##suffix, scope, "xor.b64", long long, "l")                              \
    __CUHIP_ATOMIC(atomicAdd##suffix, scope, "add.f32", float, "f") __CUHIP_ATOMIC(atomicExch##suffix, scope, "exch.b32", float, "f") \
    __CUHIP_ATOMIC(atomicInc##suffix, scope, "inc.u32", unsigned, "r") __CUHIP_ATOMIC(atomicDec##suffix, scope, "dec.u32", unsigned, "r") \
    __CUHIP_SWAP(atomicCAS##suffix, scope, "16", unsigned short, "h")                                \
    __CUHIP_INLINE int atomicSub##suffix(int *address, int value) { return atomicAdd##suffix(address, -(unsigned)value); } \
    __CUHIP_INLINE unsigned atomicSub##suffix(unsigned *address, unsigned value) { return atomicAdd##suffix(address, -value); } \
    /* NVRTC lacks these, and programs define them, so they are templates, which yield. */          \
    template <class = void> __CUHIP_ATOMIC(atomicAdd##suffix, scope, "add.f64", double, "d")         \
    template <class = void> __CUHIP_ATOMIC(atomicAdd##suffix, scope, "add.u64", long long, "l")      \
    template <class = void> __CUHIP_ATOMIC(atomicExch##suffix, scope, "exch.b64", long long, "l")    \
    template <class = void> __CUHIP_SWAP(atomicCAS##suffix, scope, "64", long long, "l")             \
    template <class T, typename __cuhip_if<__is_integral(T) && sizeof(T) == 8, int>::type = 0, class... None> \
    __CUHIP_INLINE T atomicSub##suffix(T *address, decltype(+T()) value, None *...) { return atomicAdd##suffix(address, 0 - value); }
__CUHIP_ATOMICS(, "") __CUHIP_ATOMICS(_block, ".cta") __CUHIP_ATOMICS(_system, ".sys")

// Each of these gets the widest scope.
enum { __NV_ATOMIC_RELAXED, __NV_ATOMIC_CONSUME, __NV_ATOMIC_ACQUIRE, __NV_ATOMIC_RELEASE, __NV_ATOMIC_ACQ_REL, __NV_ATOMIC_SEQ_CST };
enum { __NV_THREAD_SCOPE_THREAD, __NV_THREAD_SCOPE_BLOCK, __NV_THREAD_SCOPE_CLUSTER, __NV_THREAD_SCOPE_DEVICE, __NV_THREAD_SCOPE_SYSTEM };
#define __CUHIP_ORDERED(name, builtin, PARAMETERS, ...)                                              \
    template <class T> __CUHIP_INLINE auto __nv_atomic_##name(T *address, PARAMETERS int order, int = 0) \
        -> decltype(__atomic_##builtin(address, __VA_ARGS__ order)) { return __atomic_##builtin(address, __VA_ARGS__ order); }
#define __CUHIP_VALUE typename __cuhip_if<true, T>::type value,
#define __CUHIP_PLACE T *place,
#define __CUHIP_PLACES T *place, T *old,
#define __CUHIP_UPDATE(name) __CUHIP_ORDERED(fetch_##name, fetch_##name, __CUHIP_VALUE, value,) __CUHIP_ORDERED(name, fetch_##name, __CUHIP_VALUE, value,)
__CUHIP_UPDATE(add) __CUHIP_UPDATE(sub) __CUHIP_UPDATE(and) __CUHIP_UPDATE(or) __CUHIP_UPDATE(xor) __CUHIP_UPDATE(min) __CUHIP_UPDATE(max)
__CUHIP_ORDERED(load_n, load_n, ) __CUHIP_ORDERED(store_n, store_n, __CUHIP_VALUE, value,) __CUHIP_ORDERED(exchange_n, exchange_n, __CUHIP_VALUE, value,)
__CUHIP_ORDERED(load, load, __CUHIP_PLACE, place,) __CUHIP_ORDERED(store, store, __CUHIP_PLACE, place,)
__CUHIP_ORDERED(exchange, exchange, __CUHIP_PLACES, place, old,)
template <class T> __CUHIP_INLINE bool __nv_atomic_compare_exchange(T *address, T *expected, T *value, bool, int success, int failure, int = 0) {
    return __atomic_compare_exchange(address, expected, value, false, success, failure);
}
template <class T> __CUHIP_INLINE bool __nv_atomic_compare_exchange_n(T *address, T *expected, __CUHIP_VALUE bool, int success, int failure, int = 0) {
    return __atomic_compare_exchange(address, expected, &value, false, success, failure);
}
__CUHIP_INLINE void __nv_atomic_thread_fence(int order, int = 0) { __atomic_thread_fence(order); }

#define __CUHIP_SPACE(name, Name, space)                                                             \
    __CUHIP_INLINE unsigned __is##Name(const void *address)                                          \
        __CUHIP_PTX(unsigned, "r", "{ .reg .pred is; isspacep." space " is, %1; selp.u32 %0, 1, 0, is; }", "l"(address)) \
    __CUHIP_INLINE size_t __cvta_generic_to_##name(const void *address) __CUHIP_PTX(size_t, "l", "cvta.to." space ".u64 %0, %1;", "l"(address)) \
    __CUHIP_INLINE void *__cvta_##name##_to_generic(size_t address) __CUHIP_PTX(void *, "l", "cvta." space ".u64 %0, %1;", "l"(address))
__CUHIP_SPACE(global, Global, "global") __CUHIP_SPACE(shared, Shared, "shared")
__CUHIP_SPACE(constant, Constant, "const") __CUHIP_SPACE(local, Local, "local")
extern "C" __CUHIP_INLINE unsigned __nvvm_get_smem_pointer(void *address) { return __cvta_generic_to_shared(address); }

// A value is moved in the widest pieces that its alignment allows. `cache` is a modifier of PTX's.
template <int> struct __cuhip_piece { typedef unsigned long long type; };
template <> struct __cuhip_piece<1> { typedef unsigned char type; };
template <> struct __cuhip_piece<2> { typedef unsigned short type; };
template <> struct __cuhip_piece<4> { typedef unsigned type; };
#define __CUHIP_EACH_PIECE(statement)                                                                \
    typedef typename __cuhip_piece<alignof(T)>::type Piece;                                          \
    _Pragma("unroll") for (size_t at = 0; at < sizeof(T) / sizeof(Piece); at++) { statement; }
#define __CUHIP_LOAD(name, cache)                                                                    \
    template <class T, class... None> __CUHIP_INLINE T name(const T *address, None *...) {           \
        struct { alignas(T) char bytes[sizeof(T)]; } value;                                          \
        unsigned long long bits;                                                                     \
        __CUHIP_EACH_PIECE(__asm__ volatile("ld.global" cache ".u%2 %0, [%1];" : "=l"(bits)          \
            : "l"((const Piece *)address + at), "n"(8 * sizeof(Piece)) : "memory"); ((Piece *)&value)[at] = bits) \
        return *(T *)&value;                                                                         \
    }
#define __CUHIP_STORE(name, cache)                                                                   \
    template <class T, class... None> __CUHIP_INLINE void name(T *address, __CUHIP_VALUE None *...) { \
        __CUHIP_EACH_PIECE(__asm__ volatile("st.global" cache ".u%2 [%0], %1;" ::"l"((Piece *)address + at), \
            "l"((unsigned long long)((Piece *)&value)[at]), "n"(8 * sizeof(Piece)) : "memory"))      \
    }
template <class T, class... None> __CUHIP_INLINE T __ldg(const T *address, None *...) { return *address; }
__CUHIP_LOAD(__ldca, ".ca") __CUHIP_LOAD(__ldcg, ".cg") __CUHIP_LOAD(__ldcs, ".cs") __CUHIP_LOAD(__ldlu, ".lu") __CUHIP_LOAD(__ldcv, ".cv")
__CUHIP_STORE(__stwb, ".wb") __CUHIP_STORE(__stcg, ".cg") __CUHIP_STORE(__stcs, ".cs") __CUHIP_STORE(__stwt, ".wt")

// The first only asks for a way of caching. A copy may always be made at once.
__CUHIP_INLINE void *__nv_associate_access_property(const void *address, unsigned long long) { return (void *)address; }
#define __CUHIP_COPY(bytes)                                                                          \
    __CUHIP_INLINE void __nv_memcpy_async_shared_global_##bytes(void *to, const void *from, unsigned size) { \
        for (unsigned at = 0; at < bytes; at++) ((char *)to)[at] = at < size ? ((const char *)from)[at] : 0; \
    }
__CUHIP_COPY(4) __CUHIP_COPY(8) __CUHIP_COPY(16)
