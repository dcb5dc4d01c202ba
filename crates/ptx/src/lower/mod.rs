//! Translates a kernel and its callees to LLVM IR.

mod calls;
mod emitter;
mod frame;
mod kernel;
mod pointers;
mod schedule;
mod unit;
mod wave;

pub use calls::Argument;
pub use emitter::{Emitter, ir_type};
pub use schedule::Party;
pub use unit::Unit;

use crate::analysis::Program;
use crate::diagnostic::Error;
use crate::syntax::SymbolId;
use crate::{Kernel, Lowered, Module, Target};

#[derive(Default)]
pub struct Outcome {
    /// Meaningless if there are errors.
    pub lowered: Lowered,
    pub errors: Vec<Error>,
    pub hazards: Vec<Error>,
}

pub fn lower(module: &Module, kernel: &Kernel, target: Target<'_>) -> Outcome {
    let program = match Program::analyse(&module.text, &module.contents, SymbolId(kernel.symbol)) {
        Ok(program) => program,
        Err(error) => return Outcome { errors: vec![error], ..Outcome::default() },
    };
    let unit = Unit::new(&program, target, kernel.bounds);
    kernel::define(&unit);
    while let Some(function) = unit.next_function() {
        calls::define(&unit, function);
    }
    let (lowered, errors) = unit.finish();
    Outcome { lowered, errors, hazards: program.hazards() }
}
