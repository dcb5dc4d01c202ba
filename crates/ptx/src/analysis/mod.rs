//! Passes over a kernel and its callees, which decide how its threads must be run.

mod definitions;
mod divergence;
mod footprint;
mod graph;
pub mod lockstep;
mod meetings;
mod program;
mod warps;

pub use divergence::Divergence;
pub use graph::Graph;
pub use program::{Function, Program};
