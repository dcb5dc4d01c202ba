// Makes a CUDA source HIP, so that AMD's compiler builds it directly. These are the warp functions that the sources use.
#include <hip/hip_runtime.h>

#define AS_HIP __device__ inline __attribute__((always_inline))
AS_HIP int lane_in_wave() { return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0)); }
AS_HIP int lane_in_warp() { return lane_in_wave() & 31; }
template <class T> AS_HIP T from_lane(T value, int lane) {
    int words[(sizeof(T) + 3) / 4] = {};
    __builtin_memcpy(words, &value, sizeof(T));
    for (int &word : words) word = __builtin_amdgcn_ds_bpermute((lane | (lane_in_wave() & 32)) * 4, word);
    __builtin_memcpy(&value, words, sizeof(T));
    return value;
}
template <class T> AS_HIP T from_above(T value, int by) { return from_lane(value, lane_in_warp() + (lane_in_warp() + by < 32 ? by : 0)); }
template <class T> AS_HIP T from_below(T value, int by) { return from_lane(value, lane_in_warp() - (lane_in_warp() >= by ? by : 0)); }
template <class T> AS_HIP unsigned lanes_with(T value) {
    unsigned same = 0;
    for (int lane = 0; lane < 32; lane++) same |= unsigned(from_lane(value, lane) == value) << lane;
    return same;
}
template <class T> AS_HIP T largest_in_warp(T value) {
    for (int step = 16; step; step /= 2) value = max(value, from_lane(value, lane_in_warp() ^ step));
    return value;
}

#define warpSize 32
#define __shfl_xor_sync(mask, value, bits) from_lane(value, lane_in_warp() ^ (bits))
#define __shfl_down_sync(mask, value, by) from_above(value, by)
#define __shfl_up_sync(mask, value, by) from_below(value, by)
#define __match_any_sync(mask, value) lanes_with(value)
#define __reduce_max_sync(mask, value) largest_in_warp(value)
#ifndef INFINITY
#define INFINITY __builtin_inff()
#endif
