//! Turns a captured stream's work into nodes.
//!
//! Every HIP function that takes a stream asks [`intercept`] first, so that nothing can run in a captured stream by
//! oversight. Work that needs our own records, such as a launch, is recorded before it gets that far.

use super::{Member, check_legacy, is_any_active, member, members};
use crate::graph::Work;
use crate::graph::memory::{self, GraphMemory};
use crate::memory::memory_type;
use crate::prelude::*;
use crate::{event, stream};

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
        self.add(Work::copy(CUDA_MEMCPY3D {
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
        })?)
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
        Some(self.add(Work::Fill(CUDA_MEMSET_NODE_PARAMS {
            dst,
            pitch,
            value,
            elementSize: size_of::<T>() as u32,
            width,
            height,
        })))
    }
}

impl Recorder for Member {
    fn refuse(&self) -> Error {
        self.capture.spoil(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "this call cannot be captured")
    }

    unsafe fn hipStreamGetFlags(&self, _: hipStream_t, _: *mut u32) -> Option<Result> {
        None
    }

    unsafe fn hipStreamGetPriority(&self, _: hipStream_t, _: *mut i32) -> Option<Result> {
        None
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
        Some(
            require(function.is_some(), "the function is null")
                .and_then(|()| self.add(Work::Host(CUDA_HOST_NODE_PARAMS { r#fn: function, userData: data }))),
        )
    }
}

// The functions below answer a call if its stream is being captured, and say whether they did.

#[inline(always)]
pub fn event(call: &Call, event: CUevent, stream: CUstream) -> Result<bool> {
    if is_any_active() { event_slowly(call, event, stream) } else { Ok(false) }
}

#[cold]
fn event_slowly(call: &Call, event: CUevent, stream: CUstream) -> Result<bool> {
    let stream = stream::resolve(call, stream)?;
    event::resolve(call, event)?;
    members(|member| member.is_origin).iter().for_each(|origin| _ = origin.capture.events.lock().remove(&event));
    let Some(member) = member(stream.hip()) else { return Ok(false) };
    member.capture.check()?;
    member.capture.events.lock().insert(event, member.tail.lock().clone());
    Ok(true)
}

/// The stream that began the capture in which an event was last recorded.
fn origin_of(event: CUevent) -> Option<Arc<Member>> {
    members(|member| member.is_origin && member.capture.events.lock().contains_key(&event)).pop()
}

/// A captured event never happens, so the host cannot ask about it.
#[inline]
pub fn check_event_is_real(_: &Call, event: CUevent) -> Result {
    let origin = if is_any_active() { origin_of(event) } else { None };
    origin.map_or(Ok(()), |origin| {
        Err(origin.capture.spoil(CUDA_ERROR_CAPTURED_EVENT, "the event was recorded in a capture"))
    })
}

#[inline]
pub fn wait(call: &Call, stream: CUstream, event: CUevent, flags: u32) -> Result<bool> {
    if !is_any_active() || flags != CU_EVENT_WAIT_DEFAULT {
        return Ok(false);
    }
    let (stream, real) = (stream::resolve(call, stream)?, event::resolve(call, event)?);
    let (waiting, Some(origin)) = (member(stream.hip()), origin_of(event)) else {
        let Some(waiting) = member(stream.hip()) else { return Ok(false) };
        let isolation =
            |_| waiting.capture.spoil(CUDA_ERROR_STREAM_CAPTURE_ISOLATION, "a capture cannot wait for work outside it");
        // SAFETY: the event is live.
        return unsafe { hipEventQuery(real.hip) }.map(|()| true).map_err(isolation);
    };
    let capture = &origin.capture;
    capture.check()?;
    let nodes = capture.events.lock().get(&event).cloned().unwrap_or_default();
    match waiting {
        None if stream.hip() == hipStream_t::NULL => {
            return Err(capture.spoil(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "the legacy stream cannot join a capture"));
        }
        None => capture.admit(&stream, false, nodes)?,
        Some(waiting) if Arc::ptr_eq(&waiting.capture, capture) => waiting.follow(&nodes),
        Some(waiting) => {
            return Err(waiting.capture.spoil(CUDA_ERROR_STREAM_CAPTURE_MERGE, "two captures cannot be merged"));
        }
    }
    Ok(true)
}

/// With the external flags, an event becomes a node. `kind` says which.
pub fn external_event(call: &Call, event: CUevent, stream: CUstream, kind: CUgraphNodeType) -> Result {
    let member = member(stream::resolve(call, stream)?.hip());
    member
        .ok_or(Error::new(CUDA_ERROR_ILLEGAL_STATE, "the external flag needs a stream that is being captured"))?
        .add(Work::event(call, event, kind)?)
}

pub fn allocation(call: &Call, out: Out<CUdeviceptr>, size: usize, stream: CUstream) -> Result<bool> {
    let stream = stream::resolve(call, stream)?;
    let Some(member) = member(stream.hip()) else { return Ok(false) };
    out.write(0)?;
    if size != 0 {
        let memory = GraphMemory::new(call, stream.context().device, size)?;
        member.add(Work::Allocate(memory.clone())).and_then(|()| out.write(memory.address()))?;
    }
    Ok(true)
}

pub fn free(stream: hipStream_t, address: CUdeviceptr) -> Result<bool> {
    let Some(member) = member(stream) else { return Ok(false) };
    member.add(memory::free_in(&member.capture.graph, address)?).map(|()| true)
}

/// Answers if the record belongs to a capture.
pub fn event_with_flags(call: &Call, event: CUevent, stream: CUstream, flags: u32) -> Result<bool> {
    match flags {
        CU_EVENT_RECORD_DEFAULT => self::event(call, event, stream),
        CU_EVENT_RECORD_EXTERNAL => external_event(call, event, stream, CU_GRAPH_NODE_TYPE_EVENT_RECORD).map(|()| true),
        _ => Err(Error::invalid_value("CUDA has no such flag for recording an event")),
    }
}
