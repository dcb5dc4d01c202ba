//! Ends HIP's waits once the GPU has stopped.
//!
//! HIP waits in many calls, but in only four ways: it blocks on a signal, polls one, has a handler run when one changes,
//! or spins until a queue has room. After a fault each of these finds that the work is over. The contexts have failed
//! by then, so the call that waited reports the fault.

#![expect(unsafe_code, reason = "it calls the HSA runtime, and is called by HIP")]

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use crate::hsa::{Original, Queue, SUCCESS};
use crate::prelude::*;

/// What a signal holds when its work is done.
const DONE: i64 = 0;
/// How long a wait goes between looks at `HAS_STOPPED`. The runtime's ticks are 1 or 10 ns.
const SLICE_TICKS: u64 = 50_000_000;

type Signal = u64;
type Handler = unsafe extern "C" fn(i64, *mut c_void) -> bool;

static WAIT: Original<unsafe extern "C" fn(Signal, u32, i64, u64, u32) -> i64> =
    Original::new(c"hsa_signal_wait_scacquire");
static LOAD: Original<unsafe extern "C" fn(Signal) -> i64> = Original::new(c"hsa_signal_load_relaxed");
static ADD_HANDLER: Original<unsafe extern "C" fn(Signal, u32, i64, Handler, *mut c_void) -> u32> =
    Original::new(c"hsa_amd_signal_async_handler");
static READ_INDEX: Original<unsafe extern "C" fn(*const Queue) -> u64> =
    Original::new(c"hsa_queue_load_read_index_scacquire");

static HAS_STOPPED: AtomicBool = AtomicBool::new(false);
/// The signal of each handler that has not run, by the address of its `Pending`.
static AWAITED: Mutex<BTreeMap<usize, Signal>> = Mutex::new(BTreeMap::new());
/// Found beforehand, since the loader may be busy when they are needed.
static STORE: Original<unsafe extern "C" fn(Signal, i64)> = Original::new(c"hsa_signal_store_screlease");
static WRITE_INDEX: Original<unsafe extern "C" fn(*const Queue) -> u64> =
    Original::new(c"hsa_queue_load_write_index_relaxed");

pub fn intercept() {
    // SAFETY: each type is its function's in hsa.h or hsa_ext_amd.h.
    unsafe {
        if STORE.find() && WRITE_INDEX.find() {
            WAIT.replace(wait);
            LOAD.replace(load);
            ADD_HANDLER.replace(add_handler);
            READ_INDEX.replace(read_index);
        }
    }
}

pub fn end_all() {
    HAS_STOPPED.store(true, Ordering::SeqCst);
    // SAFETY: a signal lives until its handler has run, which first needs the lock.
    AWAITED.lock().values().for_each(|&signal| unsafe { STORE.get()(signal, DONE) });
}

fn has_stopped() -> bool {
    HAS_STOPPED.load(Ordering::Acquire)
}

/// `condition` is an `hsa_signal_condition_t`.
fn holds(value: i64, condition: u32, operand: i64) -> bool {
    match condition {
        0 => value == operand,
        1 => value != operand,
        2 => value < operand,
        _ => value >= operand,
    }
}

unsafe extern "C" fn wait(signal: Signal, condition: u32, operand: i64, mut ticks: u64, manner: u32) -> i64 {
    while !has_stopped() {
        // SAFETY: the arguments are HIP's, but for a shorter time.
        let value = unsafe { WAIT.get()(signal, condition, operand, ticks.min(SLICE_TICKS), manner) };
        ticks = ticks.saturating_sub(SLICE_TICKS);
        if ticks == 0 || holds(value, condition, operand) {
            return value;
        }
    }
    DONE
}

unsafe extern "C" fn load(signal: Signal) -> i64 {
    // SAFETY: the signal is HIP's.
    if has_stopped() { DONE } else { unsafe { LOAD.get()(signal) } }
}

/// A stopped queue looks half empty, also to a thread that took its place a while ago.
unsafe extern "C" fn read_index(queue: *const Queue) -> u64 {
    // SAFETY: the queue is HIP's, and live.
    unsafe {
        match has_stopped() {
            true => WRITE_INDEX.get()(queue).saturating_sub(u64::from((*queue).size / 2)),
            false => READ_INDEX.get()(queue),
        }
    }
}

struct Pending {
    signal: Signal,
    handler: Handler,
    data: *mut c_void,
}

/// # Safety
/// `pending` and its signal must be live.
unsafe fn await_signal(pending: *mut Pending) {
    let mut awaited = AWAITED.lock();
    // SAFETY: the caller's promise.
    unsafe {
        awaited.insert(pending as usize, (*pending).signal);
        if has_stopped() {
            STORE.get()((*pending).signal, DONE);
        }
    }
}

unsafe extern "C" fn add_handler(
    signal: Signal,
    condition: u32,
    operand: i64,
    handler: Handler,
    data: *mut c_void,
) -> u32 {
    let pending = Box::into_raw(Box::new(Pending { signal, handler, data }));
    // SAFETY: the signal is HIP's. The box is the runtime's if it takes the handler, and ours again if not.
    unsafe {
        await_signal(pending);
        let status = ADD_HANDLER.get()(signal, condition, operand, run_handler, pending.cast());
        if status != SUCCESS {
            AWAITED.lock().remove(&(pending as usize));
            drop(Box::from_raw(pending));
        }
        status
    }
}

unsafe extern "C" fn run_handler(value: i64, pending: *mut c_void) -> bool {
    AWAITED.lock().remove(&(pending as usize));
    let pending = pending.cast::<Pending>();
    // SAFETY: the runtime passes back the box from `add_handler`, and passes it again only if the handler says so.
    unsafe {
        let runs_again = ((*pending).handler)(value, (*pending).data);
        if runs_again {
            await_signal(pending)
        } else {
            drop(Box::from_raw(pending))
        }
        runs_again
    }
}
