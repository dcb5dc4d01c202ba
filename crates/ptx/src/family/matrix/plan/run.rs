//! Writes the code of a plan's actions.

use super::super::layout::{Engine, Layout};
use super::super::native::Steps;
use super::super::product::{accumulator_registers, pack, unpack};
use super::{Action, Form, Plan, Supply, Wide, mapped};
use crate::decode::Destination;
use crate::ir::{Ty, Value, Values};
use crate::lower::{Emitter, Unit, ir_type};
use crate::syntax::Type;

/// How many steps that are loaded by halves LLVM may mix.
const MOST_STEPS_BY_HALVES: usize = 8;

pub fn layout(engine: Engine, unit: &Unit<'_>, form: Form) -> Layout {
    match form {
        Form::Factor(side) => engine.factor(unit.seats.get(), side),
        Form::DoubleFactor(side) => engine.double_factor(unit.seats.get(), side),
        Form::Sums(_) => engine.sums(unit.seats.get()),
    }
}

impl Form {
    /// The type of a register, narrow or wide.
    fn register(self) -> Type {
        match self {
            Self::Sums(ty @ (Type::F16 | Type::F32)) => accumulator_registers(ty, 0).0,
            _ => Type::B32,
        }
    }

    /// The type of a variable that holds so many elements.
    pub(super) fn storage(self, elements: u32) -> Ty {
        match self {
            Self::Sums(Type::F16) => Ty::I32.vector(elements / 2),
            _ => ir_type(self.register()).vector(elements),
        }
    }

    /// Makes registers of elements, which are `f32` for sums of halves.
    fn pack(self, e: &Emitter<'_>, elements: Values) -> Values {
        if let Self::Sums(ty) = self { pack(e, elements, ty) } else { elements }
    }
}

impl Plan {
    /// Runs before each statement, where only lanes that fall through to it come.
    pub fn arrive(&self, e: &Emitter<'_>, statement: usize) {
        self.on_arrival.get(&statement).into_iter().flatten().for_each(|action| self.run(e, statement, action));
    }

    pub fn prepares(&self, statement: usize) -> bool {
        self.before.contains_key(&statement)
    }

    /// Runs before each instruction, and says whether that has done its work.
    pub fn prepare(&self, e: &Emitter<'_>, statement: usize) -> bool {
        self.before.get(&statement).into_iter().flatten().for_each(|action| self.run(e, statement, action));
        self.replaced.contains(&statement)
    }

    fn run(&self, e: &Emitter<'_>, statement: usize, action: &Action) {
        let layout = |wide: Wide| layout(self.engine, e.unit, self.wides[wide].0);
        match action {
            &Action::Load(wide, ref step) => {
                if step.reads_halves() {
                    self.limit_hoisting(e);
                }
                self.write(e, wide, &step.load(e, &layout(wide)));
            }
            Action::Fill(fills) => {
                let values: Vec<_> = fills.iter().map(|(wide, supply)| self.supplied(e, *wide, supply)).collect();
                fills.iter().zip(values).for_each(|(&(wide, _), values)| self.write(e, wide, &values));
            }
            &Action::Multiply { factors, ref steps, sums, result } => {
                let [a, b] = steps.each_ref().map(|steps| steps.iter().map(|&it| self.read(e, it)).collect::<Steps>());
                let totals = self.engine.multiply(e, factors, [&a, &b], &unpack(e, &self.read(e, sums)));
                self.write(e, result, &self.wides[result].0.pack(e, totals));
            }
            Action::Map(wide, operands) => {
                self.write(e, *wide, &mapped::run(e, statement, operands, |it| self.read(e, it)))
            }
            &Action::Deliver(wide, ref registers) => {
                let form = self.wides[wide].0;
                let narrow = form.pack(e, layout(wide).narrow(e, &unpack(e, &self.read(e, wide))));
                for &(register, index) in registers {
                    e.set(Destination { ty: form.register(), register: Some(register) }, narrow[index]);
                }
            }
        }
    }

    /// LLVM sorts the loads of halves by their offsets, and so needs registers for all their tiles at once.
    fn limit_hoisting(&self, e: &Emitter<'_>) {
        let earlier = self.steps_by_halves.replace(self.steps_by_halves.get() + 1);
        if earlier != 0 && earlier.is_multiple_of(MOST_STEPS_BY_HALVES) {
            // Nothing may pass. A barrier that lets some instructions pass makes LLVM forget their order.
            e.call(Ty::Void, "llvm.amdgcn.sched.barrier", &[Value::i32(0)]);
        }
    }

    fn supplied(&self, e: &Emitter<'_>, wide: Wide, supply: &Supply) -> Values {
        let form = self.wides[wide].0;
        let (layout, ty) = (layout(self.engine, e.unit, form), ir_type(form.register()));
        match supply {
            &Supply::Wide(source) => self.read(e, source),
            Supply::Narrow(registers) if registers.iter().all(Option::is_none) => {
                Values::from_elem(Value::zero(ty), form.storage(layout.registers() as u32).lanes() as usize)
            }
            Supply::Narrow(registers) => {
                let values = registers.iter().map(|it| it.map_or(Value::zero(ty), |it| e.bitcast(e.register(it), ty)));
                form.pack(e, layout.widen(e, &unpack(e, &values.collect::<Values>())))
            }
        }
    }

    fn read(&self, e: &Emitter<'_>, wide: Wide) -> Values {
        let (form, variables) = &self.wides[wide];
        let registers = variables.iter().flat_map(|&variable| e.elements(e.read(variable)));
        registers.map(|register| e.bitcast(register, ir_type(form.register()))).collect()
    }

    fn write(&self, e: &Emitter<'_>, wide: Wide, values: &[Value]) {
        let variables = &self.wides[wide].1;
        for (&variable, share) in variables.iter().zip(values.chunks(values.len() / variables.len())) {
            let words = share.iter().map(|&register| if register.ty.lanes() > 1 { e.bits(register) } else { register });
            e.write(variable, e.vector(&words.collect::<Values>()));
        }
    }
}
