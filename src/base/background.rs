//! Clean-up that has to wait for the GPU, where CUDA's call does not. One thread does it, and ends when none is left.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::call;

type Job = Box<dyn FnOnce() + Send>;

/// `None` while there is no thread.
static JOBS: Mutex<Option<VecDeque<Job>>> = Mutex::new(None);

static EXPECTS_HOLD_UPS: AtomicBool = AtomicBool::new(false);

/// Call before queuing work that may last until the program does something, such as a wait for a value.
pub fn expect_hold_ups() {
    EXPECTS_HOLD_UPS.store(true, Relaxed);
}

/// Whether waiting for the GPU could take for ever. If not, freeing at once gives memory back sooner.
pub fn expects_hold_ups() -> bool {
    EXPECTS_HOLD_UPS.load(Relaxed)
}

pub fn run(job: impl FnOnce() + Send + 'static) {
    let mut jobs = JOBS.lock();
    let has_thread = jobs.is_some();
    jobs.get_or_insert_default().push_back(Box::new(job));
    drop(jobs);
    if !has_thread && cuhip_host::with_signals_blocked(|| std::thread::Builder::new().spawn(work)).is_err() {
        work();
    }
}

fn work() {
    while let Some(job) = next() {
        call::tidy_up(job);
    }
}

fn next() -> Option<Job> {
    let mut jobs = JOBS.lock();
    jobs.take_if(|jobs| jobs.is_empty());
    jobs.as_mut()?.pop_front()
}
