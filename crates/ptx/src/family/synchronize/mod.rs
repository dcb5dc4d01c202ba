//! Counted barriers, `mbarrier` and asynchronous copies.

use super::Rule;
use super::barrier::Barrier;
use crate::ir::Value;
use crate::lower::Emitter;

pub fn rule(_opcode: &str) -> Option<Rule> {
    None
}

/// Runs at the start of every kernel, with all its threads.
pub fn on_entry(_e: &Emitter<'_>) {}

/// Runs as each thread of a kernel ends.
pub fn on_exit(_e: &Emitter<'_>) {}

/// Lowers a barrier that has a thread count, and returns the result of its reduction.
pub fn counted_barrier(e: &Emitter<'_>, _barrier: Barrier) -> Option<Value> {
    e.refuse("counted barriers are not written yet");
    None
}
