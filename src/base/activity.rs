//! Which threads are inside the driver. HIP frees some things without regard to calls in other threads.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicUsize, compiler_fence};
use std::time::Duration;

use parking_lot::Mutex;
use rustix::thread::{MembarrierCommand, membarrier};

use crate::prelude::Context;
use crate::thread;

const PAUSE: Duration = Duration::from_millis(1);
const OUTSIDE: usize = 0;
const INSIDE: usize = 1;

/// `OUTSIDE`, `INSIDE`, or the address of the context that the call uses. Only that thread writes it.
pub struct Activity(AtomicUsize);

/// Each thread that has called since `cuInit`. A thread takes itself out before it ends.
static THREADS: Mutex<Vec<&Activity>> = Mutex::new(Vec::new());

/// Ends a call even if it panics, since others may be waiting for that.
struct Visit<'a> {
    activity: &'a Activity,
    before: usize,
}

impl Drop for Visit<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.activity.0.store(self.before, Relaxed);
    }
}

impl Activity {
    pub const fn new() -> Self {
        Self(AtomicUsize::new(OUTSIDE))
    }

    /// Runs one exported call, which may be inside another.
    #[inline(always)]
    pub fn inside<R>(&self, body: impl FnOnce() -> R) -> R {
        let _visit = Visit { activity: self, before: self.0.load(Relaxed) };
        self.0.store(INSIDE, Relaxed);
        body()
    }

    #[inline]
    pub fn uses(&self, context: &Context) {
        self.0.store(std::ptr::from_ref(context) as usize, Relaxed);
        compiler_fence(SeqCst);
    }

    pub fn register(&'static self) {
        THREADS.lock().push(self);
    }

    pub fn unregister(&self) {
        THREADS.lock().retain(|&other| !std::ptr::eq(other, self));
    }
}

fn any_other(test: impl Fn(usize) -> bool) -> bool {
    let own = thread::with(|thread| &raw const thread.activity);
    THREADS.lock().iter().any(|&other| !std::ptr::eq(other, own) && test(other.0.load(Relaxed)))
}

/// Whether no other living thread has called since `cuInit`.
pub fn is_alone() -> bool {
    !any_other(|_| true)
}

/// Lets other threads end their calls in a context. New calls must be refused already.
///
/// There is no time limit: a call that waits for ever does so for work that the context's end would wait for too.
pub fn wait_for_users(context: &Context) {
    if is_alone() {
        return;
    }
    // This is the fence that calls do without. Where the kernel has none, a sleep lets their stores arrive.
    let fenced = membarrier(MembarrierCommand::RegisterPrivateExpedited)
        .and_then(|()| membarrier(MembarrierCommand::PrivateExpedited));
    if fenced.is_err() {
        std::thread::sleep(PAUSE);
    }
    while any_other(|state| state == std::ptr::from_ref(context) as usize) {
        std::thread::sleep(PAUSE);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_that_panics_has_ended() {
        let activity = Activity::new();
        assert!(std::panic::catch_unwind(|| activity.inside(|| panic!("a bug"))).is_err());
        assert_eq!(activity.0.load(Relaxed), OUTSIDE);
    }
}
