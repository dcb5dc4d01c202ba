//! Passes over a kernel and its callees, which decide how its threads must be run.

pub mod lockstep;
mod program;

pub use program::{Function, Program};
