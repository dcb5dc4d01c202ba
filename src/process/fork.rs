//! `fork`. The child has none of HIP's threads, and may have locks that nobody will free, so it gets only errors.

#![expect(unsafe_code, reason = "a fork handler runs where few calls are sound")]

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::environment;
use crate::readiness::{self, Stage};

static MAY_HOLD_STATE: AtomicBool = AtomicBool::new(false);

/// Call before the first lock that starting the driver takes.
pub fn refuse_children() {
    MAY_HOLD_STATE.store(true, SeqCst);
}

extern "C" fn in_child() {
    // If the start has failed, the child is told why.
    if MAY_HOLD_STATE.load(SeqCst) && !matches!(super::STARTED.get(), Some(Err(_))) {
        readiness::enter(Stage::Forked);
        environment::restore();
    }
}

#[ctor::ctor]
fn on_load() {
    // SAFETY: the handler takes no lock and cannot unwind, and the library is never unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
}
