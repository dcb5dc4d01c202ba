//! Copies of consecutive bytes. HIP finds the direction from the addresses.

#![expect(unsafe_code, reason = "it copies between the program's addresses")]

use super::range::{Access, Place, check_any_range, check_device_range, is_within_recent};
use super::{staging, table};
use crate::prelude::*;
use crate::trace::timeline;
use crate::{array, capture, context, stream};

/// A parameter that names one end of a copy. Its type says what it may lie in.
pub trait End {
    fn address(&self) -> u64;

    fn check(&self, size: usize, access: Access) -> Result<Place> {
        check_any_range(self.address(), size, access)
    }
}

impl End for *const c_void {
    fn address(&self) -> u64 {
        *self as u64
    }
}

impl End for *mut c_void {
    fn address(&self) -> u64 {
        *self as u64
    }
}

impl End for CUdeviceptr {
    fn address(&self) -> u64 {
        *self
    }

    fn check(&self, size: usize, access: Access) -> Result<Place> {
        check_device_range(*self, size, access)
    }
}

impl End for array::Bytes {
    fn address(&self) -> u64 {
        self.array.address + self.offset as u64
    }

    fn check(&self, _: usize, _: Access) -> Result<Place> {
        Ok(Place::Within(self.array.allocation()))
    }
}

/// Says whether the copy goes from pageable memory to the GPU's.
#[inline(always)]
fn check(target: &impl End, source: &impl End, size: usize) -> Result<bool> {
    if size == 0 || is_within_recent(target.address(), source.address(), size) {
        return Ok(false);
    }
    look_up(target, source, size)
}

#[inline(never)]
fn look_up(target: &impl End, source: &impl End, size: usize) -> Result<bool> {
    let places = (target.check(size, Access::Write)?, source.check(size, Access::Read)?);
    Ok(matches!(places, (target, Place::Pageable) if !target.is_visible_to_host()))
}

/// HIP's functions without a stream know no per-thread one.
pub fn now(call: &Call, target: impl End, source: impl End, size: usize) -> Result {
    let stream = stream::default(call)?;
    check(&target, &source, size)?;
    // SAFETY: both ends were checked, and the stream is live.
    timeline::around_copy(&stream, size, || unsafe {
        hipMemcpyWithStream(target.address() as _, source.address() as _, size, hipMemcpyDefault, stream.hip())
    })?;
    finish(call, target.address(), source.address())
}

#[inline(always)]
pub fn queued(call: &Call, target: impl End, source: impl End, size: usize, stream: CUstream) -> Result {
    let stream = stream::resolve(call, stream)?;
    let copy = |source: u64| {
        // SAFETY: both ends are checked first, and the stream is live.
        timeline::around_copy(&stream, size, || unsafe {
            hipMemcpyAsync(target.address() as _, source as _, size, hipMemcpyDefault, stream.hip())
        })
    };
    if check(&target, &source, size)?
        && let Some(buffer) = staging::borrow(&stream, size)
    {
        // SAFETY: the source was checked, and the buffer has room.
        unsafe { buffer.start().copy_from_nonoverlapping(source.address() as _, size) };
        return buffer.send(&stream, copy);
    }
    copy(source.address())
}

pub fn unified(call: &Call, target: CUdeviceptr, source: CUdeviceptr, size: usize) -> Result {
    now(call, target as *mut c_void, source as *const c_void, size)
}

pub fn unified_queued(call: &Call, target: CUdeviceptr, source: CUdeviceptr, size: usize, stream: CUstream) -> Result {
    queued(call, target as *mut c_void, source as *const c_void, size, stream)
}

pub fn to_array(call: &Call, array: CUarray, offset: usize, source: impl End, size: usize) -> Result {
    now(call, array::bytes(array, offset, size)?, source, size)
}

pub fn to_array_queued(
    call: &Call,
    array: CUarray,
    offset: usize,
    source: impl End,
    size: usize,
    stream: CUstream,
) -> Result {
    queued(call, array::bytes(array, offset, size)?, source, size, stream)
}

pub fn from_array(call: &Call, target: impl End, array: CUarray, offset: usize, size: usize) -> Result {
    now(call, target, array::bytes(array, offset, size)?, size)
}

pub fn from_array_queued(
    call: &Call,
    target: impl End,
    array: CUarray,
    offset: usize,
    size: usize,
    stream: CUstream,
) -> Result {
    queued(call, target, array::bytes(array, offset, size)?, size, stream)
}

pub fn between_arrays(call: &Call, target: CUarray, to: usize, source: CUarray, from: usize, size: usize) -> Result {
    now(call, array::bytes(target, to, size)?, array::bytes(source, from, size)?, size)
}

pub fn peers(
    call: &Call,
    target: CUdeviceptr,
    to: CUcontext,
    source: CUdeviceptr,
    from: CUcontext,
    size: usize,
) -> Result {
    wait_for_peers(call, to, from).and_then(|()| now(call, target, source, size))
}

pub fn peers_queued(
    call: &Call,
    target: CUdeviceptr,
    to: CUcontext,
    source: CUdeviceptr,
    from: CUcontext,
    size: usize,
    stream: CUstream,
) -> Result {
    check_queued_peers(call, to, from, stream).and_then(|()| queued(call, target, source, size, stream))
}

/// Ends a synchronous copy. HIP has waited if the host is at one end, and then the faults of kernels are reported.
fn finish(call: &Call, target: CUdeviceptr, source: CUdeviceptr) -> Result {
    if [target, source].into_iter().filter_map(table::find).any(|allocation| allocation.is_synchronous) {
        return wait(call);
    }
    call.context()?.after_wait()
}

/// Waits for the default stream, unless it is being captured.
pub(super) fn wait(call: &Call) -> Result {
    wait_for(&stream::default(call)?)
}

pub(super) fn wait_for(stream: &stream::Resolved) -> Result {
    if stream.is_capturing() { Ok(()) } else { stream.synchronize() }
}

/// The addresses say all that is needed, so NVIDIA's driver accepts a null context too.
fn given(peers: [CUcontext; 2]) -> impl Iterator<Item = CUcontext> {
    peers.into_iter().filter(|&peer| peer != CUcontext::NULL)
}

fn check_peers(call: &Call, target: CUcontext, source: CUcontext) -> Result {
    given([target, source]).try_for_each(|peer| context::hip_device(call, peer).map(drop))
}

pub(super) fn check_queued_peers(call: &Call, target: CUcontext, source: CUcontext, stream: CUstream) -> Result {
    check_peers(call, target, source)?;
    capture::refuse(&stream::resolve(call, stream)?, "a copy that names its contexts cannot be captured")
}

/// A synchronous copy between contexts comes after the work in both their legacy streams.
pub(super) fn wait_for_peers(call: &Call, target: CUcontext, source: CUcontext) -> Result {
    check_peers(call, target, source)?;
    let own = call.context()?.device;
    for peer in given([target, source]) {
        let device = context::get(peer)?.device;
        if device.hip != own.hip {
            call.thread.select(device)?;
            LiveStream::LEGACY.synchronize()?;
        }
    }
    call.thread.select(own)
}
