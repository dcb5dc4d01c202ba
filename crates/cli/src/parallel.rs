//! Work on all cores, with a progress bar on a terminal.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// `counter` says how far the work is, in the terms of indicatif's templates.
pub fn progress_bar(total: u64, counter: &str) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template(&format!("{{bar:30}} {counter}, {{eta}} left"))?;
    Ok(ProgressBar::new(total).with_style(style).with_finish(ProgressFinish::AndClear))
}

/// Each core takes a job when it is free, so `jobs` may make them as they are needed.
pub fn for_each<T>(jobs: impl Iterator<Item = T> + Send, work: impl Fn(T) + Sync) -> Result<()> {
    let queue = Mutex::new(jobs);
    let drain = || std::iter::from_fn(|| queue.lock().ok()?.next()).for_each(&work);
    thread::scope(|scope| {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let threads: Vec<_> = (0..cores).map(|_| scope.spawn(drain)).collect();
        let ends: Vec<_> = threads.into_iter().map(|thread| thread.join().ok()).collect();
        ends.into_iter().collect::<Option<()>>().context("a thread panicked")
    })
}

/// A thread that has panicked fails the whole of [`for_each`], so its data does not matter.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
