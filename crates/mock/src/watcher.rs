//! Threads that run jobs once their signals are ready: one for HIP's handlers and one for copies.

use std::collections::VecDeque;
use std::sync::OnceLock;

use parking_lot::Mutex;

use crate::abi::{Result, Status, UserData, call};
use crate::signal::{Condition, Handle, Signal, Watched};
use crate::system;
use crate::wakeup::Wakeup;

static CHANGED: Wakeup = Wakeup::new();

/// Makes the watchers look at their jobs again.
pub fn notify() {
    CHANGED.notify();
}

/// Work that waits for each of its signals to meet one condition.
pub struct Job {
    signals: Vec<Watched>,
    condition: Condition,
    operand: i64,
    /// Returns whether to wait and run again.
    action: Action,
}

type Action = Box<dyn FnMut(&[Watched]) -> bool + Send>;

impl Job {
    /// Runs `action` once, when every signal is zero.
    pub fn after(signals: impl Iterator<Item = &'static Signal>, action: impl Fn() + Send + 'static) -> Self {
        let action = Box::new(move |_: &[Watched]| {
            action();
            false
        });
        Self { signals: signals.map(Watched::new).collect(), condition: Condition::EQUAL, operand: 0, action }
    }

    fn is_ready(&self) -> bool {
        self.signals.iter().all(|signal| self.condition.holds(signal.0.load(), self.operand))
    }
}

/// Runs the oldest job that is ready, so a blocked job holds up no other. Its thread starts with the first job.
pub struct Watcher {
    name: &'static str,
    jobs: Mutex<VecDeque<Job>>,
    started: OnceLock<Result>,
}

impl Watcher {
    pub const fn new(name: &'static str) -> Self {
        Self { name, jobs: Mutex::new(VecDeque::new()), started: OnceLock::new() }
    }

    pub fn submit(&'static self, job: Job) -> Result {
        (*self.started.get_or_init(|| system::spawn(self.name, || self.serve())))?;
        self.jobs.lock().push_back(job);
        notify();
        Ok(())
    }

    fn serve(&self) {
        loop {
            let ticket = CHANGED.ticket();
            let mut jobs = self.jobs.lock();
            if let Some(mut job) = jobs.iter().position(Job::is_ready).and_then(|index| jobs.remove(index)) {
                drop(jobs);
                if (job.action)(&job.signals) {
                    self.jobs.lock().push_back(job);
                }
            } else {
                let limit = jobs.iter().flat_map(|job| &job.signals).find_map(|signal| signal.0.poll_interval());
                drop(jobs);
                CHANGED.sleep(ticket, limit);
            }
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_signal_async_handler(
    signal: Handle,
    condition: Condition,
    operand: i64,
    handler: Option<extern "C" fn(i64, UserData) -> bool>,
    data: UserData,
) -> Status {
    static HANDLERS: Watcher = Watcher::new("mock-handlers");
    call(|| {
        let signals = vec![Watched::new(signal.ok_or(Status::INVALID_SIGNAL)?)];
        let handler = handler.ok_or(Status::INVALID_ARGUMENT)?;
        let action = Box::new(move |signals: &[Watched]| handler(signals[0].0.load(), data));
        HANDLERS.submit(Job { signals, condition, operand, action })
    })
}
