//! Writes the code of a plan's actions.

use super::super::layout::{Engine, Layout};
use super::super::native::Steps;
use super::super::product::{accumulator_registers, pack, unpack};
use super::{Action, Form, Plan, Supply, Wide, mapped};
use crate::decode::Destination;
use crate::ir::{Ty, Value, Values};
use crate::lower::{Emitter, Unit, ir_type};
use crate::syntax::Type;

pub fn layout(engine: Engine, unit: &Unit<'_>, form: Form) -> Layout {
    match form {
        Form::Factor(side) => engine.factor(unit.seats.get(), side),
        Form::DoubleFactor(side) => engine.double_factor(unit.seats.get(), side),
        Form::Sums(_) => engine.sums(unit.seats.get()),
    }
}

impl Form {
    /// The type of a narrow register, and that of a wide one.
    fn types(self) -> (Type, Ty) {
        match self {
            Self::Sums(ty @ (Type::F16 | Type::F32)) => (accumulator_registers(ty, 0).0, Ty::F32),
            _ => (Type::B32, Ty::I32),
        }
    }

    pub(super) fn element(self) -> Ty {
        self.types().1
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
            &Action::Load(wide, ref step) => self.write(e, wide, &step.load(e, &layout(wide))),
            Action::Fill(fills) => {
                let values: Vec<_> = fills.iter().map(|(wide, supply)| self.supplied(e, *wide, supply)).collect();
                fills.iter().zip(values).for_each(|(&(wide, _), values)| self.write(e, wide, &values));
            }
            &Action::Multiply { factors, ref steps, sums, result } => {
                let [a, b] = steps.each_ref().map(|steps| steps.iter().map(|&it| self.read(e, it)).collect::<Steps>());
                let mut totals = self.engine.multiply(e, factors, [&a, &b], &self.read(e, sums));
                if self.wides[result].0 == Form::Sums(Type::F16) {
                    totals = unpack(e, &pack(e, totals, Type::F16));
                }
                self.write(e, result, &totals);
            }
            Action::Map(wide, operands) => {
                self.write(e, *wide, &mapped::run(e, statement, operands, |it| self.read(e, it)))
            }
            &Action::Deliver(wide, ref registers) => {
                let (form @ Form::Sums(ty), _) = self.wides[wide] else { return };
                let narrow = pack(e, layout(wide).narrow(e, &self.read(e, wide)), ty);
                for &(register, index) in registers {
                    e.set(Destination { ty: form.types().0, register: Some(register) }, narrow[index]);
                }
            }
        }
    }

    fn supplied(&self, e: &Emitter<'_>, wide: Wide, supply: &Supply) -> Values {
        let form = self.wides[wide].0;
        let (layout, ty) = (layout(self.engine, e.unit, form), ir_type(form.types().0));
        match supply {
            &Supply::Wide(source) => self.read(e, source),
            Supply::Narrow(registers) if registers.iter().all(Option::is_none) => {
                Values::from_elem(Value::zero(form.element()), layout.registers())
            }
            Supply::Narrow(registers) => {
                let values = registers.iter().map(|it| it.map_or(Value::zero(ty), |it| e.bitcast(e.register(it), ty)));
                layout.widen(e, &unpack(e, &values.collect::<Values>()))
            }
        }
    }

    fn read(&self, e: &Emitter<'_>, wide: Wide) -> Values {
        self.wides[wide].1.iter().flat_map(|&variable| e.elements(e.read(variable))).collect()
    }

    fn write(&self, e: &Emitter<'_>, wide: Wide, values: &[Value]) {
        let variables = &self.wides[wide].1;
        for (&variable, share) in variables.iter().zip(values.chunks(values.len() / variables.len())) {
            e.write(variable, e.vector(share));
        }
    }
}
