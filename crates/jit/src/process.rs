//! Living in someone else's process: state that a forked child starts afresh.

use std::os::fd::AsRawFd;
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::{ahead, cache, program, worker};

/// Everything that has a lock. A fork can copy a lock while another thread holds it, so the child abandons all of this.
#[derive(Default)]
pub(crate) struct State {
    pub workers: worker::Pool,
    pub ahead: ahead::Ahead,
    pub silence: worker::Silence,
    pub memory: cache::Memory,
    pub untested: program::Untested,
}

static STATE: AtomicPtr<State> = AtomicPtr::new(ptr::null_mut());

const FREE: i32 = -1;
static NOT_INHERITED: [AtomicI32; 1024] = [const { AtomicI32::new(FREE) }; 1024];

pub(crate) fn state() -> &'static State {
    static HOOKED: AtomicBool = AtomicBool::new(false);
    if !HOOKED.swap(true, AcqRel) {
        // SAFETY: both handlers can run at any time, and the C library drops them if we are unloaded.
        unsafe {
            libc::pthread_atfork(None, None, Some(in_forked_child));
            libc::atexit(at_exit);
        }
    }
    if STATE.load(Acquire).is_null() {
        // The loser of a race leaks one empty state.
        let _ = STATE.compare_exchange(ptr::null_mut(), Box::into_raw(Box::default()), AcqRel, Acquire);
    }
    // SAFETY: the pointer is not null now, and what it points to is never freed.
    unsafe { &*STATE.load(Acquire) }
}

extern "C" fn in_forked_child() {
    STATE.store(ptr::null_mut(), Release);
    for descriptor in NOT_INHERITED.iter().map(|slot| slot.swap(FREE, AcqRel)).filter(|&slot| slot != FREE) {
        // SAFETY: its owner is the abandoned state or a thread that the child lacks, so nothing will use it again.
        unsafe { libc::close(descriptor) };
    }
}

extern "C" fn at_exit() {
    state().workers.stop_idle();
}

/// A file that a forked child closes, so that it keeps neither a worker alive nor a cache entry locked.
pub(crate) struct NotInherited<T: AsRawFd> {
    file: T,
    slot: Option<&'static AtomicI32>,
}

impl<T: AsRawFd> NotInherited<T> {
    pub fn new(file: T) -> Self {
        let claim = |slot: &&AtomicI32| slot.compare_exchange(FREE, file.as_raw_fd(), AcqRel, Acquire).is_ok();
        Self { slot: NOT_INHERITED.iter().find(claim), file }
    }
}

impl<T: AsRawFd> std::ops::Deref for NotInherited<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.file
    }
}

impl<T: AsRawFd> Drop for NotInherited<T> {
    fn drop(&mut self) {
        if let Some(slot) = self.slot {
            slot.store(FREE, Release);
        }
    }
}

/// Locks a mutex whose data stays consistent when a holder panics.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// How many compiles can run at once.
pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The effective user.
pub(crate) fn user() -> u32 {
    // SAFETY: `geteuid` has no preconditions.
    unsafe { libc::geteuid() }
}

/// The largest file that this process may write. One byte more raises `SIGXFSZ`.
pub(crate) fn file_size_limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the pointer is valid.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    limit.rlim_cur
}
