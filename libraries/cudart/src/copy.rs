//! Copies of consecutive bytes, and batches. A copy of no bytes succeeds whatever its other arguments are.

use crate::prelude::*;

pub fn bad_direction() -> Error {
    Error::new(cudaErrorInvalidMemcpyDirection, "this copy cannot have that kind")
}

/// # Safety
/// Each end that is host memory must have `count` bytes.
pub unsafe fn now(call: &Call, to: *mut c_void, from: *const c_void, count: usize, kind: cudaMemcpyKind) -> Result {
    let (target, source) = (to as u64, from as u64);
    // SAFETY: the caller's promise. The driver checks device memory.
    unsafe {
        match (kind, call.per_thread) {
            _ if count == 0 => Ok(()),
            (cudaMemcpyHostToDevice, false) => cuMemcpyHtoD_v2(target, from, count),
            (cudaMemcpyHostToDevice, true) => cuMemcpyHtoD_v2_ptds(target, from, count),
            (cudaMemcpyDeviceToHost, false) => cuMemcpyDtoH_v2(to, source, count),
            (cudaMemcpyDeviceToHost, true) => cuMemcpyDtoH_v2_ptds(to, source, count),
            (cudaMemcpyDeviceToDevice, false) => cuMemcpyDtoD_v2(target, source, count),
            (cudaMemcpyDeviceToDevice, true) => cuMemcpyDtoD_v2_ptds(target, source, count),
            (cudaMemcpyHostToHost | cudaMemcpyDefault, false) => cuMemcpy(target, source, count),
            (cudaMemcpyHostToHost | cudaMemcpyDefault, true) => cuMemcpy_ptds(target, source, count),
            _ => Err(bad_direction()),
        }
    }
}

/// # Safety
/// Each end that is host memory must have `count` bytes until the copy is done.
pub unsafe fn queued(
    call: &Call,
    to: *mut c_void,
    from: *const c_void,
    count: usize,
    kind: cudaMemcpyKind,
    stream: CUstream,
) -> Result {
    let (target, source, stream) = (to as u64, from as u64, call.stream(stream));
    // SAFETY: the caller's promise. The driver checks device memory.
    unsafe {
        match kind {
            _ if count == 0 => Ok(()),
            cudaMemcpyHostToDevice => cuMemcpyHtoDAsync_v2(target, from, count, stream),
            cudaMemcpyDeviceToHost => cuMemcpyDtoHAsync_v2(to, source, count, stream),
            cudaMemcpyDeviceToDevice => cuMemcpyDtoDAsync_v2(target, source, count, stream),
            cudaMemcpyHostToHost | cudaMemcpyDefault => cuMemcpyAsync(target, source, count, stream),
            _ => Err(bad_direction()),
        }
    }
}

/// # Safety
/// As for `queued`.
pub unsafe fn with_attributes(
    call: &Call,
    to: *mut c_void,
    from: *const c_void,
    mut size: usize,
    attributes: Out<cudaMemcpyAttributes>,
    stream: CUstream,
) -> Result {
    let (mut target, mut source, attributes) = (to as u64, from as u64, attributes.as_ptr().cast());
    // SAFETY: the caller's promise, and each list has one element.
    unsafe { cuMemcpyBatchAsync_v2(&mut target, &mut source, &mut size, 1, attributes, &mut 0, 1, call.stream(stream)) }
}

/// # Safety
/// The arguments must be what CUDA 12 documents.
#[expect(clippy::too_many_arguments, reason = "they are CUDA's")]
pub unsafe fn batch_in_12(
    call: &Call,
    targets: Out<*mut c_void>,
    sources: Out<*mut c_void>,
    sizes: Out<usize>,
    count: usize,
    attributes: Out<cudaMemcpyAttributes>,
    starts: Out<usize>,
    attribute_count: usize,
    failed: Out<usize>,
    stream: CUstream,
) -> Result {
    let (targets, sources, attributes) = (targets.as_ptr().cast(), sources.as_ptr().cast(), attributes.as_ptr().cast());
    let (sizes, starts, failed, stream) = (sizes.as_ptr(), starts.as_ptr(), failed.as_ptr(), call.stream(stream));
    // SAFETY: the caller's promise.
    unsafe { cuMemcpyBatchAsync(targets, sources, sizes, count, attributes, starts, attribute_count, failed, stream) }
}

/// # Safety
/// The arguments must be what CUDA 12 documents.
pub unsafe fn batch_of_boxes_in_12(
    call: &Call,
    count: usize,
    copies: Out<cudaMemcpy3DBatchOp>,
    failed: Out<usize>,
    flags: u64,
    stream: CUstream,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe { cuMemcpy3DBatchAsync(count, copies.as_ptr().cast(), failed.as_ptr(), flags, call.stream(stream)) }
}
