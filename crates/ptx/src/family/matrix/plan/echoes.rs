//! Lets a lane compute the addresses that other threads have, by repeating their arithmetic from their viewpoint.
//!
//! A shuffle would give the same, but LLVM can neither move one out of a loop nor see constants through it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::origins::Origins;
use super::{Action, Plan, run};
use crate::analysis::is_arithmetic;
use crate::lower::{Emitter, Unit, Viewpoint};
use crate::syntax::{Instruction, Register, Statement};

/// The viewpoints from which each statement must be repeated.
pub fn find(plan: &Plan, unit: &Unit<'_>, origins: &Origins<'_, '_>) -> FxHashMap<usize, Vec<Viewpoint>> {
    let (kernel, mut pending) = (unit.program.kernel(), Vec::new());
    for action in plan.before.values().flatten() {
        if let Action::Load(wide, step) = action {
            pending.extend(step.needs(&run::layout(plan.engine, unit, plan.wides[*wide].0)));
        }
    }
    let (mut seen, mut echoes) = (FxHashSet::default(), FxHashMap::<_, Vec<_>>::default());
    while let Some((viewpoint, register)) = pending.pop() {
        if !plan.has_echo(register) || !seen.insert((viewpoint, register)) {
            continue;
        }
        for &writer in origins.writers(register) {
            let (Statement::Instruction(instruction), viewpoints) =
                (&kernel.body.statements[writer], echoes.entry(writer).or_default())
            else {
                continue;
            };
            viewpoints.extend(Some(viewpoint).filter(|it| !viewpoints.contains(it)));
            if is_arithmetic(kernel, instruction) {
                pending.extend(
                    kernel.registers(instruction, kernel.facts[writer]).1.into_iter().map(|it| (viewpoint, it)),
                );
            }
        }
    }
    echoes
}

impl Plan {
    /// Whether a register has a variable of its own for each viewpoint that needs it.
    pub fn has_echo(&self, register: Register) -> bool {
        !self.lanes.is_shared(register) && self.lanes.is_steady(register)
    }

    pub fn is_shared(&self, register: Register) -> bool {
        self.lanes.is_shared(register)
    }

    /// Runs after an instruction. `lower` writes its code once more.
    pub fn echo(&self, e: &Emitter<'_>, statement: usize, instruction: &Instruction<'_>, lower: impl Fn()) {
        for &viewpoint in self.echoes.get(&statement).into_iter().flatten() {
            let (written, read) = e.function.registers(instruction, e.function.facts[statement]);
            // An operand without an echo is read from its own thread, where the instruction may have changed it.
            let is_intact = read.iter().all(|it| self.has_echo(*it) || !written.contains(it));
            if is_arithmetic(e.function, instruction) && is_intact {
                e.seen_from(viewpoint, &lower);
                continue;
            }
            for register in written {
                let value = e.of_thread(e.register(register), viewpoint);
                e.seen_from(viewpoint, || e.write(e.storage(register), value));
            }
        }
    }
}
