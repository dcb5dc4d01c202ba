//! Fills. The driver has none in three dimensions.

use crate::prelude::*;

pub fn byte(_: &Call, value: i32) -> Result<u8> {
    Ok(value as u8)
}

/// Gives `fill` the start and the height of each run of evenly spaced rows.
fn by_planes(memory: cudaPitchedPtr, extent: cudaExtent, fill: impl Fn(CUdeviceptr, usize) -> Result) -> Result {
    let (start, cudaExtent { width, height, depth }) = (memory.ptr as u64, extent);
    if [width, height, depth].contains(&0) {
        return Ok(());
    }
    if depth == 1 || height == memory.ysize {
        return fill(start, height.saturating_mul(depth));
    }
    require(height < memory.ysize && width <= memory.pitch, "the fill is higher than a slice or wider than the pitch")?;
    let slice_bytes = memory.pitch.saturating_mul(memory.ysize);
    // The last comes first, so that a box that leaves its allocation changes nothing.
    (0..depth).rev().try_for_each(|slice| fill(start.saturating_add(slice.saturating_mul(slice_bytes) as u64), height))
}

pub fn box_now(call: &Call, memory: cudaPitchedPtr, value: i32, extent: cudaExtent) -> Result {
    let fill = if call.per_thread { cuMemsetD2D8_v2_ptds } else { cuMemsetD2D8_v2 };
    // SAFETY: the driver checks the range.
    by_planes(memory, extent, |start, rows| unsafe { fill(start, memory.pitch, value as u8, extent.width, rows) })
}

pub fn box_queued(call: &Call, memory: cudaPitchedPtr, value: i32, extent: cudaExtent, stream: CUstream) -> Result {
    // SAFETY: the driver checks the range.
    by_planes(memory, extent, |start, rows| unsafe {
        cuMemsetD2D8Async(start, memory.pitch, value as u8, extent.width, rows, call.stream(stream))
    })
}
