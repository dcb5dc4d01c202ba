//! Passes over a kernel and its callees, which decide how its threads must be run.

mod definitions;
mod divergence;
mod footprint;
mod graph;
mod liveness;
pub mod lockstep;
mod meetings;
mod program;
mod reaching;
mod stretches;
mod subnormals;
mod warps;

pub use divergence::Divergence;
pub use graph::Graph;
pub use program::{Function, Program, Registers};
pub use stretches::{Stretch, Stretches};
