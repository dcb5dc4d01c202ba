//! Finds the loops that wait for another thread, which would never end if a wave's lanes ran in lockstep.

use super::{Function, Program};

/// The statements of `function` before which a lane must let the other lanes of its wave run.
pub fn yield_points(_program: &Program<'_>, _function: &Function<'_>) -> Vec<usize> {
    Vec::new()
}
