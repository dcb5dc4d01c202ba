//! Turns a captured stream's work into nodes.
//!
//! Every HIP function that takes a stream asks [`intercept`] first, so that nothing can run in a captured stream by
//! oversight. Work that needs our own records, such as a launch, is recorded before it gets that far.

#![expect(unsafe_code, reason = "it stands in for HIP's functions")]

use super::{Member, check_legacy, member};
use crate::graph::work::{Filling, Work};
use crate::memory::memory_type;
use crate::prelude::*;

/// HIP's copy nodes take rows of less than 2 GiB.
const LONGEST_ROW: usize = 1 << 30;

/// The capture that gets a stream's work, if any. Using the legacy stream may be an error in itself.
#[cold]
pub fn intercept(stream: hipStream_t) -> Result<Option<Arc<Member>>> {
    if stream == hipStream_t::NULL { check_legacy().map(|()| None) } else { Ok(member(stream)) }
}

impl Member {
    fn copy(&self, target: hipPitchedPtr, source: hipPitchedPtr, extent: hipExtent) -> Result {
        // HIP was to get an array's address, but a node must name the array.
        let describe = |address| match crate::array::locate(address) {
            Some((array, origin)) => (CU_MEMORYTYPE_ARRAY, array, origin),
            None => (memory_type(address), CUarray::NULL, [0; 3]),
        };
        let (source_type, source_array, from) = describe(source.ptr as u64);
        let (target_type, target_array, to) = describe(target.ptr as u64);
        self.add(Work::copy(
            CUDA_MEMCPY3D {
                srcMemoryType: source_type,
                srcArray: source_array,
                srcXInBytes: from[0],
                srcY: from[1],
                srcZ: from[2],
                srcHost: source.ptr,
                srcDevice: source.ptr as u64,
                srcPitch: source.pitch,
                srcHeight: source.ysize,
                dstMemoryType: target_type,
                dstArray: target_array,
                dstXInBytes: to[0],
                dstY: to[1],
                dstZ: to[2],
                dstHost: target.ptr,
                dstDevice: target.ptr as u64,
                dstPitch: target.pitch,
                dstHeight: target.ysize,
                WidthInBytes: extent.width,
                Height: extent.height,
                Depth: extent.depth,
                ..Default::default()
            },
            self.context.handle,
        )?)
    }

    fn fill<T: Into<u32>>(
        &self,
        start: *mut c_void,
        pitch: usize,
        value: T,
        width: usize,
        height: usize,
    ) -> Option<Result> {
        let (dst, value) = (start as u64, value.into());
        let given = CUDA_MEMSET_NODE_PARAMS { dst, pitch, value, elementSize: size_of::<T>() as u32, width, height };
        Some(self.add(Work::Fill(Filling { given, context: self.context.handle })))
    }
}

impl Recorder for Member {
    fn refuse(&self) -> Error {
        self.capture.spoil(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "this call cannot be captured")
    }

    unsafe fn hipMemcpyAsync(
        &self,
        target: *mut c_void,
        source: *const c_void,
        size: usize,
        _: hipMemcpyKind,
        _: hipStream_t,
    ) -> Option<Result> {
        Some((0..size).step_by(LONGEST_ROW).try_for_each(|offset| {
            let width = LONGEST_ROW.min(size - offset);
            let row = |start: *mut c_void| hipPitchedPtr {
                ptr: start.wrapping_add(offset),
                pitch: width,
                xsize: width,
                ysize: 1,
            };
            self.copy(row(target), row(source.cast_mut()), hipExtent { width, height: 1, depth: 1 })
        }))
    }

    unsafe fn hipMemcpy3DAsync(&self, copy: *const hipMemcpy3DParms, _: hipStream_t) -> Option<Result> {
        // SAFETY: the caller passes what HIP requires.
        let copy = unsafe { *copy };
        Some(self.copy(copy.dstPtr, copy.srcPtr, copy.extent))
    }

    unsafe fn hipMemsetD8Async(&self, start: *mut c_void, value: u8, count: usize, _: hipStream_t) -> Option<Result> {
        self.fill(start, 0, value, count, 1)
    }

    unsafe fn hipMemsetD16Async(&self, start: *mut c_void, value: u16, count: usize, _: hipStream_t) -> Option<Result> {
        self.fill(start, 0, value, count, 1)
    }

    unsafe fn hipMemsetD32Async(&self, start: *mut c_void, value: i32, count: usize, _: hipStream_t) -> Option<Result> {
        self.fill(start, 0, value as u32, count, 1)
    }

    unsafe fn hipMemset2DAsync(
        &self,
        start: *mut c_void,
        pitch: usize,
        value: i32,
        width: usize,
        height: usize,
        _: hipStream_t,
    ) -> Option<Result> {
        self.fill(start, pitch, value as u8, width, height)
    }

    unsafe fn hipLaunchHostFunc(&self, _: hipStream_t, function: hipHostFn_t, data: *mut c_void) -> Option<Result> {
        Some(self.add(Work::Host(CUDA_HOST_NODE_PARAMS { r#fn: function, userData: data })))
    }
}
