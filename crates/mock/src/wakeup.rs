//! Sleeping until a condition holds, with no lock on the side that changes it.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

/// A futex that counts changes. All zeros is a valid one.
#[repr(C)]
pub struct Wakeup {
    changes: AtomicU32,
    has_sleepers: AtomicBool,
}

/// The moment before a condition was checked.
pub struct Ticket(u32);

impl Wakeup {
    pub const fn new() -> Self {
        Self { changes: AtomicU32::new(0), has_sleepers: AtomicBool::new(false) }
    }

    /// Take a ticket, check the condition, and then sleep.
    pub fn ticket(&self) -> Ticket {
        Ticket(self.changes.load(SeqCst))
    }

    /// Sleeps until there has been a notice since `ticket` was taken. It may return early.
    pub fn sleep(&self, ticket: Ticket, limit: Option<Duration>) {
        self.has_sleepers.store(true, SeqCst);
        let limit =
            limit.map(|limit| libc::timespec { tv_sec: limit.as_secs() as _, tv_nsec: limit.subsec_nanos().into() });
        self.futex(libc::FUTEX_WAIT, ticket.0, limit.as_ref());
    }

    pub fn notify(&self) {
        self.changes.fetch_add(1, SeqCst);
        if self.has_sleepers.swap(false, SeqCst) {
            self.futex(libc::FUTEX_WAKE, i32::MAX as u32, None);
        }
    }

    fn futex(&self, operation: i32, value: u32, limit: Option<&libc::timespec>) {
        let limit = limit.map_or(std::ptr::null(), std::ptr::from_ref);
        // SAFETY: both pointers outlive the call.
        unsafe {
            libc::syscall(libc::SYS_futex, self.changes.as_ptr(), operation | libc::FUTEX_PRIVATE_FLAG, value, limit)
        };
    }
}
