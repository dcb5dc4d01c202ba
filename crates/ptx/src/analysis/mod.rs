//! Passes over a kernel and its callees, which decide how its threads must be run.

pub mod crowding;
mod definitions;
mod divergence;
mod footprint;
mod graph;
mod joins;
mod lanes;
mod liveness;
pub mod lockstep;
mod meetings;
mod program;
mod reaching;
mod stretches;
mod strides;
mod subnormals;
mod together;
mod warps;

pub use divergence::Divergence;
pub use graph::Graph;
pub use joins::{Join, joins};
pub use lanes::{Lanes, is_arithmetic};
pub use program::{Function, Program};
pub use stretches::{Stretch, Stretches};
pub use together::Together;
