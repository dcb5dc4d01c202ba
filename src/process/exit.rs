//! Brings HIP to rest before its own exit handlers, which free its devices without regard to any other thread.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::{HSA_SUCCESS, loaded_hsa, teardown};
use crate::prelude::*;
use crate::{activity, hip, stream};

const SIGNAL_EQUALS: u32 = 0;

type Handler = extern "C" fn(i64, &'static AtomicBool) -> bool;
type CreateSignal = unsafe extern "C" fn(i64, u32, *const c_void, *mut u64) -> u32;
type AddHandler = unsafe extern "C" fn(u64, u32, i64, Handler, &'static AtomicBool) -> u32;

/// New calls must be refused already.
pub fn prepare() {
    let rest = settle().and_then(|()| follow_completion_handlers(leave));
    hip::withdraw();
    let Err(error) = rest else { return };
    log::debug!("HIP is not at rest at exit: {error}");
    // If ours does not run in time, it still keeps its place in the queue.
    let _ = follow_completion_handlers(if teardown::can_skip() { stay } else { leave });
    if let Err(error) = teardown::skip() {
        log::debug!("HIP's exit handlers could not be skipped: {error}");
    }
}

fn unfinished(what: &'static str) -> Error {
    Error::new(CUDA_ERROR_NOT_READY, what)
}

fn settle() -> Result {
    let calls_have_ended = activity::wait_for_all();
    // HIP 6 crashes at a contended lock on a thread that has never called it, and the exiting one may be such.
    // HIP 7 fails here after a fault, and then waits for nothing.
    // SAFETY: the output is valid to write.
    unsafe { hipGetDeviceCount(&mut 0)? };
    // A call that is stuck may hold a lock that asking about its stream would need.
    if calls_have_ended { stream::settle_before_exit() } else { Err(unfinished("a call has not ended")) }
}

extern "C" fn leave(_: i64, has_run: &AtomicBool) -> bool {
    has_run.store(true, Ordering::Release);
    false
}

/// Keeps the thread from the handlers of work that ends later, when HIP's tables are gone.
extern "C" fn stay(_: i64, has_run: &AtomicBool) -> bool {
    has_run.store(true, Ordering::Release);
    loop {
        std::thread::sleep(Duration::MAX);
    }
}

/// A wait in HIP can end before the handler of that work does. One thread runs all handlers, so ours comes after.
fn follow_completion_handlers(handler: Handler) -> Result {
    let (has_run, start) = (&*Box::leak(Box::default()), Instant::now());
    match queue(handler, has_run) {
        Ok(HSA_SUCCESS) => {}
        refusal => return Err(Error::unsupported(format!("the HSA runtime took no handler: {refusal:?}"))),
    }
    while !has_run.load(Ordering::Acquire) {
        if start.elapsed() > activity::LONGEST_WAIT {
            return Err(unfinished("a completion handler has not ended"));
        }
        std::thread::sleep(Duration::from_micros(100));
    }
    Ok(())
}

fn queue(handler: Handler, has_run: &'static AtomicBool) -> std::result::Result<u32, libloading::Error> {
    let (hsa, mut signal) = (loaded_hsa()?, 0);
    // SAFETY: the signatures are those of hsa.h and hsa_ext_amd.h, and the handler never unloads.
    unsafe {
        let create = hsa.get::<CreateSignal>(b"hsa_signal_create\0")?;
        let add = hsa.get::<AddHandler>(b"hsa_amd_signal_async_handler\0")?;
        Ok(match create(0, 0, std::ptr::null(), &mut signal) {
            HSA_SUCCESS => add(signal, SIGNAL_EQUALS, 0, handler, has_run),
            refusal => refusal,
        })
    }
}
