//! Sleeping until a condition holds, with no lock on the side that changes it.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

/// It is part of the futex, so that whoever clears it also turns away a thread that is about to sleep.
const HAS_SLEEPERS: u32 = 1;

/// A futex that counts changes, above its lowest bit. Zero is a valid one.
#[repr(C)]
pub struct Wakeup(AtomicU32);

/// The moment before a condition was checked.
pub struct Ticket(u32);

impl Wakeup {
    pub const fn new() -> Self {
        Self(AtomicU32::new(0))
    }

    /// Take a ticket, check the condition, and then sleep.
    pub fn ticket(&self) -> Ticket {
        Ticket(self.0.load(SeqCst) | HAS_SLEEPERS)
    }

    /// Sleeps until there has been a notice since `ticket` was taken. It may return early.
    pub fn sleep(&self, ticket: Ticket, limit: Option<Duration>) {
        self.0.fetch_or(HAS_SLEEPERS, SeqCst);
        let limit =
            limit.map(|limit| libc::timespec { tv_sec: limit.as_secs() as _, tv_nsec: limit.subsec_nanos().into() });
        self.futex(libc::FUTEX_WAIT, ticket.0, limit.as_ref());
    }

    pub fn notify(&self) {
        if self.0.update(SeqCst, SeqCst, |word| (word | HAS_SLEEPERS).wrapping_add(1)) & HAS_SLEEPERS != 0 {
            self.futex(libc::FUTEX_WAKE, i32::MAX as u32, None);
        }
    }

    fn futex(&self, operation: i32, value: u32, limit: Option<&libc::timespec>) {
        let limit = limit.map_or(std::ptr::null(), std::ptr::from_ref);
        // SAFETY: both pointers outlive the call.
        unsafe { libc::syscall(libc::SYS_futex, self.0.as_ptr(), operation | libc::FUTEX_PRIVATE_FLAG, value, limit) };
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;
    use std::sync::mpsc;
    use std::thread;

    use super::*;

    #[test]
    fn a_sleeper_is_woken_by_notices_that_race_with_it() {
        static WAKEUP: Wakeup = Wakeup::new();
        static IS_OVER: AtomicBool = AtomicBool::new(false);
        for _ in 0..2 {
            thread::spawn(|| {
                while !IS_OVER.load(SeqCst) {
                    WAKEUP.notify();
                }
            });
        }
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || {
            (0..20_000).for_each(|_| WAKEUP.sleep(WAKEUP.ticket(), None));
            sender.send(())
        });
        let ended = receiver.recv_timeout(Duration::from_secs(120));
        IS_OVER.store(true, SeqCst);
        assert_eq!(ended, Ok(()));
    }
}
