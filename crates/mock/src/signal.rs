//! Signals. A handle is the address of an `amd_signal_t`, because HIP and kernels both dereference it.

use std::ops::Deref;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32, AtomicU64};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::abi::{Out, Result, Status, call};
use crate::agent::Agent;
use crate::memory::Shared;
use crate::wakeup::Wakeup;
use crate::{system, watcher};

/// How often to look at a signal that plain stores may change.
const POLL_INTERVAL: Duration = Duration::from_millis(1);

const USER: i64 = 1;
const DOORBELL: i64 = -1;

/// `amd_signal_t` in the first 64 bytes, then our own fields.
#[repr(C, align(64))]
pub struct Signal {
    kind: AtomicI64,
    value: AtomicI64,
    mailbox_address: AtomicU64,
    event_id: AtomicU64,
    start_time: AtomicU64,
    end_time: AtomicU64,
    reserved: [AtomicU64; 2],

    /// Kernels interrupt the host only for a signal that has one.
    mailbox: AtomicU64,
    references: AtomicU32,
    watchers: AtomicU32,
    /// Whether the value's address was handed out.
    exposed: AtomicBool,
    changed: Wakeup,
}

/// `hsa_signal_t`.
pub type Handle = Option<&'static Signal>;

/// `hsa_signal_condition_t`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Condition(pub u32);

impl Condition {
    pub const EQUAL: Self = Self(0);

    pub fn holds(self, value: i64, operand: i64) -> bool {
        match self.0 {
            0 => value == operand,
            1 => value != operand,
            2 => value < operand,
            _ => value >= operand,
        }
    }
}

impl Signal {
    pub fn load(&self) -> i64 {
        self.value.load(SeqCst)
    }

    pub fn store(&self, value: i64) {
        if self.kind.load(SeqCst) == DOORBELL {
            // Threads that share a queue may ring out of order.
            self.value.fetch_max(value, SeqCst);
        } else {
            self.value.store(value, SeqCst);
        }
        self.notify();
    }

    fn add(&self, amount: i64) {
        self.value.fetch_add(amount, SeqCst);
        self.notify();
    }

    /// Marks the end of work that began at `start_time`.
    pub fn complete(&self, start_time: u64) {
        self.start_time.store(start_time, SeqCst);
        self.end_time.store(system::now(), SeqCst);
        self.add(-1);
    }

    pub fn notify(&self) {
        self.changed.notify();
        if self.watchers.load(SeqCst) != 0 {
            watcher::notify();
        }
    }

    /// How long a waiter may sleep without missing a change.
    pub fn poll_interval(&self) -> Option<Duration> {
        self.exposed.load(SeqCst).then_some(POLL_INTERVAL)
    }

    /// Waits until `done` accepts the value or the time is up, and returns the last value seen.
    pub fn wait(&self, limit: Option<Duration>, done: impl Fn(i64) -> bool) -> i64 {
        let deadline = limit.and_then(|limit| Instant::now().checked_add(limit));
        loop {
            let ticket = self.changed.ticket();
            let value = self.load();
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            if done(value) || left == Some(Duration::ZERO) {
                return value;
            }
            self.changed.sleep(ticket, left.into_iter().chain(self.poll_interval()).min());
        }
    }

    fn release(&'static self) {
        if self.references.fetch_sub(1, SeqCst) == 1 {
            SLAB.lock().free.push(self);
        }
    }
}

/// Signals are reused and never unmapped, so a late notice to a destroyed one is harmless.
struct Slab {
    pages: Vec<&'static [Signal]>,
    free: Vec<&'static Signal>,
}

static SLAB: Mutex<Slab> = Mutex::new(Slab { pages: Vec::new(), free: Vec::new() });

fn create(kind: i64, value: i64) -> Result<&'static Signal> {
    let mut slab = SLAB.lock();
    if slab.free.is_empty() {
        // SAFETY: a signal is made of atomics, for which zero is valid.
        let page: &'static [Signal] = Box::leak(Box::new(unsafe { Shared::<Signal>::zeroed(512) }?));
        slab.pages.push(page);
        slab.free.extend(page);
    }
    let signal = slab.free.pop().ok_or(Status::OUT_OF_RESOURCES)?;
    signal.kind.store(kind, SeqCst);
    signal.value.store(value, SeqCst);
    signal.mailbox_address.store(signal.mailbox.as_ptr() as u64, SeqCst);
    signal.start_time.store(0, SeqCst);
    signal.end_time.store(0, SeqCst);
    signal.exposed.store(false, SeqCst);
    signal.references.store(1, SeqCst);
    Ok(signal)
}

/// Wakes every waiter, because a kernel has changed some signal.
pub fn notify_all() {
    SLAB.lock().pages.iter().copied().flatten().for_each(Signal::notify);
}

/// Keeps a signal from being reused.
pub struct Retained(&'static Signal);

impl Retained {
    pub fn new(signal: &'static Signal) -> Self {
        signal.references.fetch_add(1, SeqCst);
        Self(signal)
    }

    /// A queue's doorbell, which has not been rung.
    pub fn doorbell() -> Result<Self> {
        create(DOORBELL, -1).map(Self)
    }
}

impl Deref for Retained {
    type Target = Signal;

    fn deref(&self) -> &Signal {
        self.0
    }
}

impl Drop for Retained {
    fn drop(&mut self) {
        self.0.release();
    }
}

/// Makes each change of a signal wake the watcher threads.
pub struct Watched(pub Retained);

impl Watched {
    pub fn new(signal: &'static Signal) -> Self {
        signal.watchers.fetch_add(1, SeqCst);
        Self(Retained::new(signal))
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        self.0.watchers.fetch_sub(1, SeqCst);
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn hsa_signal_create(value: i64, _: u32, _consumers: usize, signal: Out<&'static Signal>) -> Status {
    call(|| signal.put(create(USER, value)?))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_signal_create(
    value: i64,
    _: u32,
    _: usize,
    _attributes: u64,
    signal: Out<&'static Signal>,
) -> Status {
    call(|| signal.put(create(USER, value)?))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_destroy(signal: Handle) -> Status {
    call(|| {
        signal.filter(|signal| signal.references.load(SeqCst) != 0).map(Signal::release).ok_or(Status::INVALID_SIGNAL)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_signal_value_pointer(signal: Handle, pointer: Out<*mut i64>) -> Status {
    call(|| {
        let signal = signal.ok_or(Status::INVALID_SIGNAL)?;
        signal.exposed.store(true, SeqCst);
        pointer.put(signal.value.as_ptr())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_load_relaxed(signal: &Signal) -> i64 {
    signal.load()
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_silent_store_relaxed(signal: &Signal, value: i64) {
    signal.value.store(value, SeqCst);
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_store_relaxed(signal: &Signal, value: i64) {
    signal.store(value);
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_store_screlease(signal: &Signal, value: i64) {
    signal.store(value);
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_add_relaxed(signal: &Signal, amount: i64) {
    signal.add(amount);
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_subtract_relaxed(signal: &Signal, amount: i64) {
    signal.add(amount.wrapping_neg());
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_wait_scacquire(
    signal: &Signal,
    condition: Condition,
    operand: i64,
    ticks: u64,
    _: u32,
) -> i64 {
    if system::is_forked() {
        // The work belongs to the parent. Calling it done lets the child get through HIP's exit handlers.
        return 0;
    }
    signal.wait((ticks != u64::MAX).then(|| Duration::from_nanos(ticks)), |value| condition.holds(value, operand))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_profiling_get_async_copy_time(signal: Handle, times: Out<[u64; 2]>) -> Status {
    call(|| {
        let signal = signal.ok_or(Status::INVALID_SIGNAL)?;
        times.put([signal.start_time.load(SeqCst), signal.end_time.load(SeqCst)])
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_profiling_get_dispatch_time(_: Agent, signal: Handle, times: Out<[u64; 2]>) -> Status {
    hsa_amd_profiling_get_async_copy_time(signal, times)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn destroyed_signals_are_reused() {
        for _ in 0..100_000 {
            assert_eq!(hsa_signal_destroy(Some(create(USER, 0).unwrap())), Status::SUCCESS);
        }
        assert_eq!(SLAB.lock().pages.len(), 1);
    }

    #[test]
    fn a_doorbell_never_goes_back() {
        let doorbell = Retained::doorbell().unwrap();
        doorbell.store(6);
        doorbell.store(5);
        assert_eq!(doorbell.load(), 6);
    }

    #[test]
    fn a_wait_sees_a_plain_store_through_the_value_pointer() {
        let signal = create(USER, 1).unwrap();
        assert_eq!(Out::of(|out| hsa_amd_signal_value_pointer(Some(signal), out)), Ok(signal.value.as_ptr()));
        let seen = signal.wait(None, |value| {
            signal.value.store(7, SeqCst);
            value == 7
        });
        assert_eq!(seen, 7);
    }

    #[test]
    fn a_wait_that_runs_out_returns_the_value() {
        assert_eq!(hsa_signal_wait_scacquire(create(USER, 3).unwrap(), Condition::EQUAL, 0, 1000, 0), 3);
    }
}
