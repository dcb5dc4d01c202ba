//! Checks for copies of consecutive bytes.

use super::range::{Access, Place, Pointer, check_any_range, check_device_range};
use super::table;
use crate::prelude::*;
use crate::{context, stream};

type Check = fn(u64, usize, Access) -> Result<Place>;

fn checked(check: Check, start: impl Pointer, size: usize, access: Access) -> Result {
    if size == 0 { Ok(()) } else { check(start.address(), size, access).map(drop) }
}

pub fn check_device_target(_: &Call, start: CUdeviceptr, size: usize) -> Result {
    checked(check_device_range, start, size, Access::Write)
}

pub fn check_device_source(_: &Call, start: CUdeviceptr, size: usize) -> Result {
    checked(check_device_range, start, size, Access::Read)
}

pub fn check_target(_: &Call, start: impl Pointer, size: usize) -> Result {
    checked(check_any_range, start, size, Access::Write)
}

pub fn check_source(_: &Call, start: impl Pointer, size: usize) -> Result {
    checked(check_any_range, start, size, Access::Read)
}

pub fn check_unified(call: &Call, target: CUdeviceptr, source: CUdeviceptr, size: usize) -> Result {
    check_target(call, target, size)?;
    check_source(call, source, size)
}

pub fn check_to_device(call: &Call, target: CUdeviceptr, source: *const c_void, size: usize) -> Result {
    check_device_target(call, target, size)?;
    check_source(call, source, size)
}

pub fn check_to_host(call: &Call, target: *mut c_void, source: CUdeviceptr, size: usize) -> Result {
    check_device_source(call, source, size)?;
    check_target(call, target, size)
}

pub fn check_on_device(call: &Call, target: CUdeviceptr, source: CUdeviceptr, size: usize) -> Result {
    check_device_target(call, target, size)?;
    check_device_source(call, source, size)
}

/// Ends a synchronous copy. HIP has waited if the host is at one end, and then the faults of kernels are reported.
pub fn finish(call: &Call, target: CUdeviceptr, source: CUdeviceptr) -> Result {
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

pub fn check_peers(call: &Call, target: CUcontext, source: CUcontext) -> Result {
    given([target, source]).try_for_each(|peer| context::hip_device(call, peer).map(drop))
}

/// A synchronous copy between contexts comes after the work in both their legacy streams.
pub fn wait_for_peers(call: &Call, target: CUcontext, source: CUcontext) -> Result {
    check_peers(call, target, source)?;
    let own = call.context()?.device;
    for peer in given([target, source]) {
        let device = context::get(peer)?.device;
        if device.hip != own.hip {
            call.thread.select(device)?;
            // SAFETY: the null stream always exists.
            unsafe { hipStreamSynchronize(hipStream_t::NULL)? };
        }
    }
    call.thread.select(own)
}
