//! Starts the driver, and gives a thread its device's primary context when it needs one.
//!
//! The driver's current context is the truth, since the program or the other major's runtime may change or reset it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::prelude::*;

/// Each device's primary context, once the runtime holds a reference to it. It never gives that back.
static PRIMARIES: OnceLock<Result<Box<[AtomicU64]>>> = OnceLock::new();
static IS_OVER: AtomicBool = AtomicBool::new(false);

#[inline]
pub fn start() -> Result<&'static [AtomicU64]> {
    PRIMARIES.get_or_init(start_driver).as_deref().map_err(Error::clone)
}

#[cold]
fn start_driver() -> Result<Box<[AtomicU64]>> {
    extern "C" fn end() {
        IS_OVER.store(true, Relaxed);
    }
    CUDA.load().map_err(|error: Error| error.with_code(cudaErrorInsufficientDriver))?;
    // SAFETY: the output is valid to write. The handler cannot unwind, and the library is never unloaded.
    unsafe {
        cuInit(0)?;
        libc::atexit(end);
        libc::pthread_atfork(None, None, Some(end));
        Ok((0..ask(|count| cuDeviceGetCount(count))?).map(|_| AtomicU64::new(0)).collect())
    }
}

/// Why the driver did not start, if it was tried.
#[inline]
pub fn failure_to_start() -> Option<cudaError_t> {
    PRIMARIES.get()?.as_ref().err().map(|error| error.code)
}

/// Whether the process is exiting or is a forked child. The driver then frees nothing.
pub fn is_over() -> bool {
    IS_OVER.load(Relaxed)
}

fn place(device: i32) -> Result<&'static AtomicU64> {
    let unknown = || Error::new(cudaErrorInvalidDevice, format!("no device has the number {device}"));
    start()?.get(device as usize).ok_or_else(unknown)
}

pub fn check_device(device: i32) -> Result {
    place(device).map(drop)
}

/// The flags of a device's primary context, and whether it is active.
pub fn primary_state(device: i32) -> Result<(u32, bool)> {
    let (mut flags, mut active) = (0, 0);
    // SAFETY: both outputs are valid to write.
    unsafe { cuDevicePrimaryCtxGetState(device, &mut flags, &mut active) }.map(|()| (flags, active != 0))
}

fn retain(device: i32) -> Result<CUcontext> {
    // SAFETY: the output is valid to write.
    ask(|context| unsafe { cuDevicePrimaryCtxRetain(context, device) })
}

/// A device's primary context, which is started if it is new or was reset.
pub fn primary(_: &Call, device: i32) -> Result<CUcontext> {
    let place = place(device)?;
    if place.load(Relaxed) == 0 || !primary_state(device)?.1 {
        place.store(retain(device)?.0, Relaxed);
    }
    Ok(CUcontext(place.load(Relaxed)))
}

/// Null if the thread has none.
#[inline]
pub fn current(_: &Call) -> Result<CUcontext> {
    // SAFETY: the output is valid to write.
    ask(|context| unsafe { cuCtxGetCurrent(context) })
}

#[inline]
fn device_if_primary(context: CUcontext) -> Result<Option<i32>> {
    Ok(start()?.iter().position(|primary| primary.load(Relaxed) == context.0).map(|device| device as i32))
}

fn device_of_current() -> Result<i32> {
    // SAFETY: the output is valid to write.
    ask(|device| unsafe { cuCtxGetDevice(device) })
}

/// The thread's current device. This makes no context.
#[inline]
pub fn device(call: &Call) -> Result<i32> {
    match current(call)? {
        CUcontext::NULL => Ok(call.thread.device.get()),
        context => device_if_primary(context)?.map_or_else(device_of_current, Ok),
    }
}

pub fn select(call: &Call, device: i32) -> Result {
    // SAFETY: the call takes no pointer.
    unsafe { cuCtxSetCurrent(primary(call, device)?) }.map(|()| call.thread.device.set(device))
}

/// It fails unless the current context is usable.
#[inline(always)]
fn current_id() -> Result<u64> {
    // SAFETY: the output is valid to write.
    ask(|id| unsafe { cuCtxGetId(CUcontext::NULL, id) })
}

/// Makes sure that a usable context is current.
#[inline(always)]
pub fn bind(call: &Call) -> Result {
    let known = call.thread.context_id.get();
    if known != 0 && current_id().is_ok_and(|id| id == known) { Ok(()) } else { bind_anew(call) }
}

/// The same for a quick call that does nothing without a usable context, so that it can be tried first.
#[inline(always)]
pub fn bound(call: &Call, work: impl Fn() -> Result) -> Result {
    // A loop, so that `work` has one caller and is inlined.
    let mut must_bind = call.thread.context_id.get() == 0;
    loop {
        if must_bind {
            bind_anew(call)?;
        }
        match work() {
            Err(error)
                if !must_bind && matches!(error.code, cudaErrorDeviceUninitialized | cudaErrorContextIsDestroyed) =>
            {
                must_bind = true;
            }
            result => return result,
        }
    }
}

#[cold]
fn bind_anew(call: &Call) -> Result {
    start()?;
    call.thread.context_id.set(0);
    match current(call)? {
        CUcontext::NULL => select(call, call.thread.device.get())?,
        context => match device_if_primary(context)? {
            Some(device) => primary(call, device).map(drop)?,
            None => adopt_if_primary(context)?,
        },
    }
    current_id().map(|id| call.thread.context_id.set(id))
}

/// The program made `context` current. If it is a primary one, it must outlive the program's own reference.
fn adopt_if_primary(context: CUcontext) -> Result {
    let device = device_of_current()?;
    let place = place(device)?;
    // Only retaining a primary context gives its handle. An inactive one can be current only if it was reset.
    if place.load(Relaxed) != 0 || !primary_state(device)?.1 && current_id().is_ok() {
        Ok(())
    } else if retain(device)? == context {
        place.store(context.0, Relaxed);
        Ok(())
    } else {
        // SAFETY: the call takes no pointer.
        unsafe { cuDevicePrimaryCtxRelease_v2(device) }
    }
}

/// Runs `work` while `context` is current.
pub fn inside<T>(context: CUcontext, work: impl FnOnce() -> Result<T>) -> Result<T> {
    // SAFETY: the call takes no pointer.
    unsafe { cuCtxPushCurrent_v2(context)? };
    let result = work();
    // SAFETY: the output may be null.
    unsafe { cuCtxPopCurrent_v2(null_mut()) }.and(result)
}
