// The primitives for asynchronous copies. Each copy is made at once, so there is never anything to wait for.
#pragma once
#pragma clang system_header

__CUHIP_INLINE void __pipeline_memcpy_async(void *to, const void *from, size_t size, size_t zeros = 0) {
    if (zeros == 0) {
        memcpy(__builtin_assume_aligned(to, 4), __builtin_assume_aligned(from, 4), size);
    } else {
        memcpy(to, from, size - zeros);
        memset((char *)to + size - zeros, 0, zeros);
    }
}
__CUHIP_INLINE void __pipeline_commit() {}
__CUHIP_INLINE void __pipeline_wait_prior(size_t) {}
