//! Exit.
//!
//! AMD's libraries are never torn down (`cuhip_rocm::resident`), so whatever another thread, a later exit handler or the
//! GPU is doing stays valid until the kernel ends the process. Nothing is waited for, and unfinished work is dropped.
//! As in CUDA, exit handlers from after `cuInit` can use the driver, and earlier ones are told that it has shut down.

use std::sync::OnceLock;

use rustix::thread::{Pid, gettid};

use super::STARTING;
use crate::readiness::{self, Stage};

/// The thread that runs the exit handlers, once that is known.
static EXITING_THREAD: OnceLock<Pid> = OnceLock::new();

/// A thread's own destructors are all that `exit` runs ahead of the handlers of a library that was loaded after `cuInit`.
struct Lookout;

impl Drop for Lookout {
    fn drop(&mut self) {
        // The first thread runs its destructors only in `exit`.
        if gettid() == rustix::process::getpid() {
            let_start_finish();
        }
        if readiness::check().is_ok() {
            cuhip_host::guest::with_room(cuhip_rocm::resident::spare_from_exit);
        }
    }
}

/// For each thread that may be the one to call `exit`.
pub fn watch_thread() {
    thread_local!(static LOOKOUT: Lookout = const { Lookout });
    let _ = LOOKOUT.try_with(|_| ());
}

#[ctor::ctor]
fn on_load() {
    watch_thread();
}

/// HIP has exit handlers for a moment while it is being loaded.
fn let_start_finish() {
    // After a fork the other threads are gone, perhaps with the lock.
    if !readiness::is_forked() {
        EXITING_THREAD.get_or_init(gettid);
        drop(STARTING.lock());
    }
}

pub fn has_begun_elsewhere() -> bool {
    EXITING_THREAD.get().is_some_and(|&thread| thread != gettid())
}

pub fn shut_down_at_exit() {
    extern "C" fn shut_down() {
        let_start_finish();
        if !readiness::is_forked() {
            readiness::enter(Stage::Exiting);
        }
    }
    crate::system::at_exit(shut_down);
}
