//! Translates a kernel and its callees to LLVM IR.

mod emitter;
mod pointers;
mod schedule;
mod unit;
mod wave;

pub use emitter::{Emitter, ir_type};
pub use unit::Unit;

use crate::diagnostic::{Error, Kind};
use crate::{Kernel, Lowered, Module, Target};

pub struct Outcome {
    pub lowered: Lowered,
    pub errors: Vec<Error>,
    pub hazards: Vec<Error>,
}

pub fn lower(_module: &Module, _kernel: &Kernel, _target: Target<'_>) -> Outcome {
    let lowered = Lowered { ir: String::new(), slots: Vec::new(), needs: Default::default() };
    Outcome { lowered, errors: vec![Error::new(Kind::Unsupported, 0, "not written yet")], hazards: Vec::new() }
}
