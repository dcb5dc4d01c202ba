//! What the floors below graphs know of stream capture. While nothing is captured, each question costs one load.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::areas::Hook;
use crate::event::Event;
use crate::prelude::*;
use crate::stream::Resolved;

/// The capture that gets a stream's work, if any.
pub type Interception = Result<Option<Arc<dyn Recorder>>>;

/// What `graph` does for the functions of the same names below.
pub struct Captures {
    pub intercept: fn(hipStream_t) -> Interception,
    pub includes: fn(hipStream_t) -> bool,
    pub refuse: fn(&Resolved, &'static str) -> Result,
    pub refuse_in: fn(&Context) -> Result,
    pub record_event: fn(&Call, CUevent, CUstream) -> Result<bool>,
    pub refuse_event: fn(&Event) -> Error,
    pub explain_event: fn(&Event) -> Error,
    pub abandon: fn(hipStream_t),
}

pub static CAPTURES: Hook<Captures> = Hook::new();
static IS_ANY_ACTIVE: AtomicBool = AtomicBool::new(false);

pub fn set_any_active(is_any_active: bool) {
    IS_ANY_ACTIVE.store(is_any_active, Relaxed);
}

#[inline]
pub fn is_any_active() -> bool {
    IS_ANY_ACTIVE.load(Relaxed)
}

/// Using the legacy stream may be an error in itself.
#[cold]
pub fn intercept(stream: hipStream_t) -> Interception {
    (CAPTURES.intercept)(stream)
}

#[inline]
pub fn includes(stream: hipStream_t) -> bool {
    is_any_active() && (CAPTURES.includes)(stream)
}

/// Fails, and invalidates the capture, if the stream is being captured.
pub fn refuse(stream: &Resolved, reason: &'static str) -> Result {
    if is_any_active() { (CAPTURES.refuse)(stream, reason) } else { Ok(()) }
}

/// The same for any stream of a context.
#[inline]
pub fn refuse_in(context: &Context) -> Result {
    if is_any_active() { (CAPTURES.refuse_in)(context) } else { Ok(()) }
}

/// Records the event if the stream is being captured, and says whether it did.
pub fn record_event(call: &Call, event: CUevent, stream: CUstream) -> Result<bool> {
    if is_any_active() { (CAPTURES.record_event)(call, event, stream) } else { Ok(false) }
}

/// For an event whose last record was in a capture. It never happens, so nothing outside can wait for it.
#[cold]
pub fn refuse_event(event: &Event) -> Error {
    (CAPTURES.refuse_event)(event)
}

/// The same error, for a call that leaves the capture valid.
#[cold]
pub fn explain_event(event: &Event) -> Error {
    (CAPTURES.explain_event)(event)
}

/// For a stream that is being destroyed.
pub fn abandon(stream: hipStream_t) {
    if is_any_active() {
        (CAPTURES.abandon)(stream);
    }
}
