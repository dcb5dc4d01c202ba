// Groups of threads: the grid, the block, and parts of a warp, with their collective operations.
#pragma once
#pragma clang system_header

namespace cooperative_groups {

__CUHIP_INLINE unsigned __lane() __CUHIP_PTX(unsigned, "r", "mov.u32 %0, %%laneid;")
__CUHIP_INLINE unsigned long long __volume(dim3 size) { return 1ull * size.x * size.y * size.z; }
__CUHIP_INLINE unsigned long long __rank(dim3 at, dim3 size) { return (1ull * at.z * size.y + at.y) * size.x + at.x; }

struct thread_block {
    static __CUHIP_INLINE void sync() { __syncthreads(); }
    static __CUHIP_INLINE unsigned thread_rank() { return __rank(threadIdx, blockDim); }
    static __CUHIP_INLINE unsigned num_threads() { return __volume(blockDim); }
    static __CUHIP_INLINE unsigned size() { return num_threads(); }
    static __CUHIP_INLINE dim3 group_index() { return blockIdx; }
    static __CUHIP_INLINE dim3 thread_index() { return threadIdx; }
    static __CUHIP_INLINE dim3 dim_threads() { return blockDim; }
    static __CUHIP_INLINE dim3 group_dim() { return blockDim; }
};

class grid_group {
    // A cooperative launch has a workspace, whose second word counts the blocks that have arrived.
    static __CUHIP_INLINE unsigned *workspace()
        __CUHIP_PTX(unsigned *, "l", "{ .reg .b32 low, high; mov.u32 high, %%envreg1; mov.u32 low, %%envreg2; mov.b64 %0, {low, high}; }")

  public:
    static __CUHIP_INLINE bool is_valid() { return workspace(); }
    static __CUHIP_INLINE unsigned long long block_rank() { return __rank(blockIdx, gridDim); }
    static __CUHIP_INLINE unsigned long long num_blocks() { return __volume(gridDim); }
    static __CUHIP_INLINE unsigned long long thread_rank() { return block_rank() * __volume(blockDim) + thread_block::thread_rank(); }
    static __CUHIP_INLINE unsigned long long num_threads() { return num_blocks() * __volume(blockDim); }
    static __CUHIP_INLINE unsigned long long size() { return num_threads(); }
    static __CUHIP_INLINE dim3 block_index() { return blockIdx; }
    static __CUHIP_INLINE dim3 dim_blocks() { return gridDim; }
    static __CUHIP_INLINE dim3 group_dim() { return gridDim; }
    // The blocks' shares add up to the top bit, so the last arrival flips it.
    static __CUHIP_INLINE void sync() {
        if (!is_valid()) __trap();
        __syncthreads();
        if (thread_block::thread_rank() == 0) {
            __threadfence();
            const unsigned before = atomicAdd(workspace() + 1, block_rank() ? 1 : (1u << 31) - unsigned(num_blocks() - 1));
            while ((((volatile unsigned *)workspace())[1] ^ before) >> 31 == 0) {}
            __threadfence();
        }
        __syncthreads();
    }
};

// Lanes of one warp. `_Width` is their number if they are an aligned run, and otherwise 0.
template <unsigned _Width> class __lanes {
    __CUHIP_INLINE unsigned lane_of(unsigned rank) const { return _Width ? (__lane() & -_Width) + rank : __fns(__mask, 0, rank + 1); }

  public:
    unsigned __mask, __group_rank, __group_count;

    // The bits of these lanes, moved to their ranks.
    __CUHIP_INLINE unsigned __by_rank(unsigned lanes) const {
        if (_Width) return (lanes & __mask) >> lane_of(0);
        unsigned ranks = 0;
        for (unsigned rank = 0; rank < size(); rank++) ranks |= (lanes >> lane_of(rank) & 1) << rank;
        return ranks;
    }
    __CUHIP_INLINE void sync() const { __syncwarp(__mask); }
    __CUHIP_INLINE unsigned thread_rank() const { return _Width ? __lane() & (_Width - 1) : __popc(__mask & ((1u << __lane()) - 1)); }
    __CUHIP_INLINE unsigned num_threads() const { return _Width ? _Width : __popc(__mask); }
    __CUHIP_INLINE unsigned size() const { return num_threads(); }
    __CUHIP_INLINE unsigned meta_group_rank() const { return __group_rank; }
    __CUHIP_INLINE unsigned meta_group_size() const { return __group_count; }
    template <class _T> __CUHIP_INLINE _T shfl(_T value, unsigned rank) const {
        int words[(sizeof(_T) + 3) / 4] = {};
        __builtin_memcpy(words, &value, sizeof(_T));
        for (int &word : words) word = __shfl_sync(__mask, word, lane_of(rank % size()));
        __builtin_memcpy(&value, words, sizeof(_T));
        return value;
    }
    template <class _T> __CUHIP_INLINE _T shfl_up(_T value, unsigned by) const { return shfl(value, thread_rank() - (by <= thread_rank() ? by : 0)); }
    template <class _T> __CUHIP_INLINE _T shfl_down(_T value, unsigned by) const {
        return shfl(value, thread_rank() + (by < size() - thread_rank() ? by : 0));
    }
    template <class _T> __CUHIP_INLINE _T shfl_xor(_T value, unsigned bits) const { return shfl(value, thread_rank() ^ bits); }
    __CUHIP_INLINE int any(int predicate) const { return __any_sync(__mask, predicate); }
    __CUHIP_INLINE int all(int predicate) const { return __all_sync(__mask, predicate); }
    __CUHIP_INLINE unsigned ballot(int predicate) const { return __by_rank(__ballot_sync(__mask, predicate)); }
    template <class _T> __CUHIP_INLINE unsigned match_any(_T value) const { return __by_rank(__match_any_sync(__mask, value)); }
    template <class _T> __CUHIP_INLINE unsigned match_all(_T value, int &all) const { return __by_rank(__match_all_sync(__mask, value, &all)); }
};

struct coalesced_group : __lanes<0> {
    __CUHIP_INLINE explicit coalesced_group(unsigned mask, unsigned rank = 0, unsigned count = 1) : __lanes{mask, rank, count} {}
};

template <unsigned _Size, class _Parent = void> struct thread_block_tile : __lanes<_Size> {
    static_assert(_Size && _Size <= 32 && !(_Size & (_Size - 1)), "without NVIDIA's header, a tile has 1, 2, 4, 8, 16 or 32 threads");
    __CUHIP_INLINE thread_block_tile(const __lanes<_Size> &lanes) : __lanes<_Size>(lanes) {}
    static constexpr unsigned num_threads() { return _Size; }
    static constexpr unsigned size() { return _Size; }
};

// Any of the groups.
class thread_group {
    enum { of_lanes, of_block, of_grid } kind;
    coalesced_group lanes{0};

  public:
    __CUHIP_INLINE thread_group(const thread_block &) : kind(of_block) {}
    __CUHIP_INLINE thread_group(const grid_group &) : kind(of_grid) {}
    template <unsigned _Width> __CUHIP_INLINE thread_group(const __lanes<_Width> &group) : kind(of_lanes), lanes(group.__mask) {}
#define __CUHIP_OF_KIND(call) (kind == of_lanes ? lanes.call : kind == of_block ? thread_block::call : grid_group::call)
    __CUHIP_INLINE void sync() const { __CUHIP_OF_KIND(sync()); }
    __CUHIP_INLINE unsigned long long thread_rank() const { return __CUHIP_OF_KIND(thread_rank()); }
    __CUHIP_INLINE unsigned long long num_threads() const { return __CUHIP_OF_KIND(size()); }
    __CUHIP_INLINE unsigned long long size() const { return num_threads(); }
    __CUHIP_INLINE unsigned __in_warp() const { return kind == of_lanes ? lanes.__mask : ~0u; }
};

__CUHIP_INLINE thread_block this_thread_block() { return {}; }
__CUHIP_INLINE grid_group this_grid() { return {}; }
__CUHIP_INLINE coalesced_group coalesced_threads() { return coalesced_group(__activemask()); }
template <class _Group> __CUHIP_INLINE void sync(const _Group &group) { group.sync(); }
template <class _Group> __CUHIP_INLINE void synchronize(const _Group &group) { group.sync(); }
template <class _Group> __CUHIP_INLINE auto thread_rank(const _Group &group) -> decltype(group.thread_rank()) { return group.thread_rank(); }
template <class _Group> __CUHIP_INLINE auto group_size(const _Group &group) -> decltype(group.size()) { return group.size(); }

template <unsigned _Size, class _Parent> __CUHIP_INLINE thread_block_tile<_Size, _Parent> tiled_partition(const _Parent &parent) {
    const unsigned mask = _Size == 32 ? ~0u : ~0u >> (32 - _Size) % 32 << (__lane() & -_Size);
    return __lanes<_Size>{mask, unsigned(parent.thread_rank() / _Size), unsigned((parent.size() + _Size - 1) / _Size)};
}
__CUHIP_INLINE thread_block_tile<1> this_thread() { return __lanes<1>{1u << __lane(), 0, 1}; }
__CUHIP_INLINE coalesced_group __tile_of(const thread_group &parent, unsigned size) {
    if (size == 0 || size > 32 || size & (size - 1)) __trap();
    const unsigned rank = parent.thread_rank(), first = rank % 32 & -size, count = min(size, unsigned(parent.size() - (rank & -size)));
    const unsigned all = parent.__in_warp(), low = __fns(all, 0, first + 1), high = __fns(all, 0, first + count);
    return coalesced_group(all & ~0u << low & ~0u >> (31 - high), rank / size, (parent.size() + size - 1) / size);
}
__CUHIP_INLINE thread_group tiled_partition(const thread_group &parent, unsigned size) { return __tile_of(parent, size); }
__CUHIP_INLINE coalesced_group tiled_partition(const coalesced_group &parent, unsigned size) { return __tile_of(parent, size); }
template <unsigned _Width, class _Label> __CUHIP_INLINE coalesced_group labeled_partition(const __lanes<_Width> &group, _Label label) {
    const unsigned mask = __match_any_sync(group.__mask, label), first = __ffs(mask) - 1;
    const unsigned firsts = __ballot_sync(group.__mask, __lane() == first);
    return coalesced_group(mask, __popc(firsts & ((1u << first) - 1)), __popc(firsts));
}
template <unsigned _Width> __CUHIP_INLINE coalesced_group binary_partition(const __lanes<_Width> &group, bool side) {
    const unsigned set = __ballot_sync(group.__mask, side), is_split = set != 0 && set != group.__mask;
    return coalesced_group(side ? set : group.__mask & ~set, is_split && side, 1 + is_split);
}

#define __CUHIP_OPERATION(name, result) template <class _T> struct name { __CUHIP_INLINE _T operator()(_T a, _T b) const { return result; } };
__CUHIP_OPERATION(plus, a + b) __CUHIP_OPERATION(less, b < a ? b : a) __CUHIP_OPERATION(greater, a < b ? b : a)
__CUHIP_OPERATION(bit_and, a & b) __CUHIP_OPERATION(bit_or, a | b) __CUHIP_OPERATION(bit_xor, a ^ b)

template <unsigned _Width, class _T, class _Operation = plus<_T>>
__CUHIP_INLINE _T inclusive_scan(const __lanes<_Width> &group, _T value, _Operation operation = {}) {
    for (unsigned step = 1; step < group.size(); step *= 2) {
        const _T before = group.shfl_up(value, step);
        if (group.thread_rank() >= step) value = operation(before, value);
    }
    return value;
}
template <unsigned _Width, class _T, class _Operation = plus<_T>>
__CUHIP_INLINE _T exclusive_scan(const __lanes<_Width> &group, _T value, _Operation operation = {}) {
    const _T before = group.shfl_up(inclusive_scan(group, value, operation), 1);
    return group.thread_rank() ? before : _T();
}
template <unsigned _Width, class _T, class _Operation> __CUHIP_INLINE _T reduce(const __lanes<_Width> &group, _T value, _Operation operation) {
    return group.shfl(inclusive_scan(group, value, operation), group.size() - 1);
}

// A copy is made at once, so waiting for it is only a barrier.
template <class _Group, class _T> __CUHIP_INLINE void memcpy_async(const _Group &group, _T *to, const _T *from, size_t bytes) {
    for (size_t at = group.thread_rank(); at < bytes; at += group.size()) ((char *)to)[at] = ((const char *)from)[at];
}
template <class _Group, class _T> __CUHIP_INLINE void memcpy_async(const _Group &group, _T *to, size_t room, const _T *from, size_t count) {
    memcpy_async(group, to, from, min(room, count) * sizeof(_T));
}
template <class _Group> __CUHIP_INLINE void wait(const _Group &group) { group.sync(); }
template <unsigned _Stages, class _Group> __CUHIP_INLINE void wait_prior(const _Group &group) { group.sync(); }

}
