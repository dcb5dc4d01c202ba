//! Device functions and calls of them.
//!
//! Every argument and result travels as whole 32-bit words, whether PTX has it in a register or in `.param` space. A
//! function that may execute `exit` returns one more value, which tells its caller to exit too. An array of no size, which
//! holds the arguments of a variadic function, travels as its address.

use super::frame::Frame;
use super::{Emitter, Unit};
use crate::analysis::Function;
use crate::decode::{Destination, Effect};
use crate::family::runtime;
use crate::ir::{Builder, Ty, Value, Values, comma_separated};
use crate::limits;
use crate::syntax::{Formal, Name, Register, SymbolId};

/// The most words that travel as one integer. Only `.param` variables can be larger.
const INTEGER_WORDS: u32 = 8;

/// One argument or result of a call.
#[derive(Clone, Copy, Debug)]
pub enum Argument {
    Place(Formal),
    Bits(u64),
}

pub(super) fn passed_type(words: u32) -> Ty {
    if words <= INTEGER_WORDS { Ty::Int(32 * words.max(1)) } else { Ty::Words(words) }
}

fn symbol(function: &Function<'_>) -> String {
    format!("\"ptx.{}\"", function.header.name)
}

/// The types of a function's results, followed by that of its exit flag if it has one.
fn returned_types(function: &Function<'_>) -> Vec<Ty> {
    let results = function.signature.results.iter().map(|&words| passed_type(words));
    results.chain(function.effects.has(Effect::Exits).then_some(Ty::I1)).collect()
}

pub fn define(unit: &Unit<'_>, function: &Function<'_>) {
    let builder = Builder::new(&unit.module);
    let exit = function.effects.has(Effect::Exits).then(|| builder.block());
    let e = Emitter::new(&builder, unit, function, Frame::new(&builder, function, exit, None));
    let parameters: Values = function.signature.parameters.iter().map(|&words| e.fresh(passed_type(words))).collect();
    let types = returned_types(function);

    let mut results = e.run_body(&parameters);
    results.extend(exit.map(|_| Value::FALSE));
    e.ret(e.structure(&results));
    if let Some(exit) = exit {
        e.start(exit);
        let results = types.iter().map(|&ty| if ty == Ty::I1 { Value::TRUE } else { Value::undefined(ty) });
        e.ret(e.structure(&results.collect::<Values>()));
    }
    let (ty, parameters) = (unit.module.structure(&types), comma_separated(&parameters));
    builder.finish(format_args!("internal {ty} @{}({parameters}) #0", symbol(function)));
}

impl Emitter<'_> {
    /// Calls a function that the module defines or the driver provides. The lists fit its signature.
    pub fn call_function(&self, id: SymbolId, results: &[Option<Formal>], arguments: &[Argument]) {
        let symbol = &self.unit.program.contents.symbols[id];
        let Some(signature) = symbol.function().map(|function| &function.signature) else { return };
        let arguments = arguments.iter().zip(&signature.parameters).map(|(&argument, &words)| match argument {
            Argument::Place(place) => self.read_place(place, words),
            Argument::Bits(bits) => Value::from_bits(passed_type(words), bits),
        });
        let arguments: Values = arguments.collect();
        let values = match self.unit.program.function(id) {
            Some(callee) if let Some(scheduler) = self.frame.scheduler.filter(|_| callee.must_share_turns()) => {
                // Where there is a stack anyway, one copy with its registers there compiles far quicker than many.
                if self.unit.program.kernel().reaches_recursion {
                    self.call_subroutine(scheduler, callee, &arguments)
                } else {
                    self.inline(callee, &arguments)
                }
            }
            Some(callee) if self.lends_line_to(callee) => self.inline(callee, &arguments),
            Some(callee) => self.call_out_of_line(callee, &arguments),
            None if runtime::provides(&symbol.name) => {
                runtime::call(self, &symbol.name, &signature.results, &arguments)
            }
            None => return self.refuse(format_args!("`{}` is part of CUDA's device-side runtime", symbol.name)),
        };
        let kept = results.iter().zip(values).filter_map(|(&place, value)| Some((place?, value)));
        kept.for_each(|(place, value)| self.write_place(place, value));
    }

    fn call_out_of_line(&self, callee: &Function<'_>, arguments: &[Value]) -> Values {
        self.unit.request_function(callee.id);
        let types = returned_types(callee);
        let returned = self.call_defined(self.module.structure(&types), symbol(callee), arguments);
        let mut values = self.fields(returned, &types);
        if callee.effects.has(Effect::Exits)
            && let Some(has_exited) = values.pop()
        {
            self.when(has_exited, || self.exit());
        }
        values
    }

    /// Lanes can take turns only within one LLVM function.
    fn inline(&self, callee: &Function<'_>, arguments: &[Value]) -> Values {
        if self.frame.depth == limits::INLINED_DEPTH || !self.unit.may_inline(callee.body.statements.len()) {
            self.refuse("the kernel's threads wait for each other in calls that are too many or too deep to inline");
            return Values::new();
        }
        let mut frame = Frame::new(self, callee, self.frame.exit, self.frame.scheduler);
        frame.depth = self.frame.depth + 1;
        Emitter::new(self, self.unit, callee, frame).run_body(arguments)
    }

    pub(super) fn run_body(&self, arguments: &[Value]) -> Values {
        let Function { body, signature, .. } = self.function;
        body.parameters.iter().zip(arguments).for_each(|(&place, &value)| self.write_place(place, value));
        self.statements();
        body.results.iter().zip(&signature.results).map(|(&place, &words)| self.read_place(place, words)).collect()
    }

    fn read_place(&self, place: Formal, words: u32) -> Value {
        let ty = passed_type(words);
        match place {
            Formal::Variable(index) if words == 0 => self.to_integer(self.address_of(Name::Local(index))),
            Formal::Variable(index) => self.load(ty, self.address_of(Name::Local(index)), 4),
            Formal::Registers(first, count) => {
                let lanes: Values = lanes(first, count).map(|lane| self.bits(self.register(lane))).collect();
                self.low_bits(self.vector(&lanes), ty)
            }
        }
    }

    fn write_place(&self, place: Formal, value: Value) {
        match place {
            Formal::Variable(index) => self.store(value, self.storage_of(Name::Local(index)), 4),
            Formal::Registers(first, count) => {
                let values = self.elements(self.low_bits(value, Ty::Int(first.ty.bits()).vector(count.into())));
                for (lane, value) in lanes(first, count).zip(values) {
                    self.set(Destination { ty: lane.ty, register: Some(lane) }, value);
                }
            }
        }
    }
}

fn lanes(first: Register, count: u8) -> impl Iterator<Item = Register> {
    (0..count.into()).map(move |lane: u32| Register { id: first.id + lane, ..first })
}
