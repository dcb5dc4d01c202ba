//! Makes HIP's own exit handlers safe to run. They free its devices without regard to any other thread.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::{HSA_SUCCESS, loaded_hsa};
use crate::prelude::*;
use crate::{activity, stream};

const SIGNAL_EQUALS: u32 = 0;

type Handler = extern "C" fn(i64, *mut c_void) -> bool;
type CreateSignal = unsafe extern "C" fn(i64, u32, *const c_void, *mut u64) -> u32;
type AddHandler = unsafe extern "C" fn(u64, u32, i64, Handler, *mut c_void) -> u32;

/// New calls must be refused already.
pub fn prepare() {
    activity::wait_for_all();
    // HIP 6 crashes at a contended lock on a thread that has never called it, and the exiting one may be such.
    // SAFETY: the output is valid to write.
    let _ = unsafe { hipGetDeviceCount(&mut 0) };
    stream::settle_before_exit();
    if let Err(error) = wait_for_completion_handlers() {
        log::debug!("HIP's completion handlers were not waited for: {error}");
    }
}

/// A wait in HIP can end before the handler of that work does. One thread runs all handlers, so ours comes after.
fn wait_for_completion_handlers() -> std::result::Result<(), libloading::Error> {
    static HAS_RUN: AtomicBool = AtomicBool::new(false);
    extern "C" fn handler(_: i64, _: *mut c_void) -> bool {
        HAS_RUN.store(true, Ordering::Release);
        false
    }
    let (hsa, mut signal) = (loaded_hsa()?, 0);
    // SAFETY: the signatures are those of hsa.h and hsa_ext_amd.h, and the handler never unloads.
    let is_queued = unsafe {
        let create = hsa.get::<CreateSignal>(b"hsa_signal_create\0")?;
        let add = hsa.get::<AddHandler>(b"hsa_amd_signal_async_handler\0")?;
        create(0, 0, std::ptr::null(), &mut signal) == HSA_SUCCESS
            && add(signal, SIGNAL_EQUALS, 0, handler, std::ptr::null_mut()) == HSA_SUCCESS
    };
    let start = Instant::now();
    while is_queued && !HAS_RUN.load(Ordering::Acquire) && start.elapsed() < activity::LONGEST_WAIT {
        std::thread::sleep(Duration::from_micros(100));
    }
    Ok(())
}
