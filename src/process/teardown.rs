//! Gets past HIP's exit handlers without letting them free its devices.
//!
//! They wait for the legacy stream with no limit, and free what the handlers of unfinished work still use. The C library
//! cannot cancel an exit handler, but HIP's leave the devices alone in a child process. So a child that shares our
//! memory runs them, which also takes them off our list.

use std::ptr::null_mut;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::prelude::*;

const STACK_BYTES: usize = 1 << 20;
/// In case some release of HIP waits even in a child.
const SECONDS_ALLOWED: u32 = 2;

static IS_MARKED: AtomicBool = AtomicBool::new(false);
static CHILD_IS_RUNNING: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    /// With null, runs every remaining exit handler, last first.
    fn __cxa_finalize(library: *mut c_void);
}

/// Call just before loading HIP. It keeps the child from the program's own handlers, which come next.
pub fn mark_start_of_hip() {
    extern "C" fn end_child() {
        if CHILD_IS_RUNNING.load(Relaxed) {
            // SAFETY: this is the child, which has nothing of its own to flush or free.
            unsafe { libc::_exit(0) }
        }
    }
    // SAFETY: the handler cannot unwind, and the library is never unloaded.
    IS_MARKED.store(unsafe { libc::atexit(end_child) } == 0, Relaxed);
}

/// Not if the program loaded HIP itself, since its own handlers may then lie among HIP's, and use it.
pub fn can_skip() -> bool {
    IS_MARKED.load(Relaxed)
}

/// Call from the exit handler that runs just before HIP's.
pub fn skip() -> std::io::Result<()> {
    if !can_skip() {
        return Err(std::io::Error::other("the program loaded HIP itself"));
    }
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::CLONE_FILES | libc::CLONE_FS;
    let mut stack = Vec::<u128>::with_capacity(STACK_BYTES / size_of::<u128>());
    CHILD_IS_RUNNING.store(true, Relaxed);
    // SAFETY: the child has its own stack, and this thread, whose other state it borrows, sleeps until it has ended.
    let child = unsafe {
        libc::clone(run_handlers, stack.spare_capacity_mut().as_mut_ptr_range().end.cast(), flags, null_mut())
    };
    CHILD_IS_RUNNING.store(false, Relaxed);
    // SAFETY: no status is asked for.
    if child < 0 || unsafe { libc::waitpid(child, null_mut(), libc::__WALL) } < 0 {
        return Err(std::io::Error::last_os_error());
    }
    Ok(())
}

extern "C" fn run_handlers(_: *mut c_void) -> i32 {
    // SAFETY: the signal settings are the child's own, and these handlers were about to run on the sleeping thread.
    unsafe {
        let mut blocked = std::mem::zeroed();
        libc::sigfillset(&mut blocked);
        libc::sigdelset(&mut blocked, libc::SIGALRM);
        libc::signal(libc::SIGALRM, libc::SIG_DFL);
        libc::sigprocmask(libc::SIG_SETMASK, &blocked, null_mut());
        libc::alarm(SECONDS_ALLOWED);
        __cxa_finalize(null_mut());
    }
    0
}
