//! Translates a kernel and its callees to LLVM IR.

mod calls;
mod emitter;
mod far_shared;
mod frame;
mod kernel;
mod notes;
mod pointers;
mod schedule;
mod seats;
mod sources;
mod stretches;
mod subroutines;
mod unit;
mod wave;

pub use calls::Argument;
pub use emitter::{Emitter, ir_type};
pub use schedule::Party;
pub use seats::{Bit, IN_ORDER, Pick, Seats, Viewpoint};
pub use unit::Unit;

use crate::analysis::Program;
use crate::diagnostic::Error;
use crate::syntax::SymbolId;
use crate::{Kernel, Lowered, Module, Target, Variant};

#[derive(Default)]
pub struct Outcome {
    /// Meaningless if there are errors.
    pub lowered: Lowered,
    pub errors: Vec<Error>,
}

pub fn lower(module: &Module, kernel: &Kernel, target: Target<'_>, variant: Variant) -> Outcome {
    let program = match Program::analyse(&module.text, &module.contents, SymbolId(kernel.symbol)) {
        Ok(program) => program,
        Err(error) => return Outcome { errors: vec![error], ..Outcome::default() },
    };
    translate(Unit::new(&module.text, &program, target, kernel.bounds, variant))
}

/// What [`lower`] would refuse. It writes little code, and so is much quicker.
pub fn check(module: &Module, kernel: &Kernel, targets: &[Target<'_>]) -> Vec<Error> {
    let program = match Program::analyse(&module.text, &module.contents, SymbolId(kernel.symbol)) {
        Ok(program) => program,
        Err(error) => return vec![error],
    };
    let errors = targets.iter().flat_map(|&target| {
        let unit = Unit::new(&module.text, &program, target, kernel.bounds, Variant::default());
        unit.only_checks.set(true);
        translate(unit).errors
    });
    errors.collect()
}

fn translate(unit: Unit<'_>) -> Outcome {
    kernel::define(&unit);
    while let Some(function) = unit.next_function() {
        calls::define(&unit, function);
    }
    let (lowered, errors) = unit.finish();
    Outcome { lowered, errors }
}
