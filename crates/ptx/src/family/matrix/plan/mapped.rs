//! Arithmetic that treats all the sums of a site alike, such as attention's rescaling, and so can be done on them wide.

use smallvec::SmallVec;

use super::origins::{Origin, Origins};
use super::sites::{Group, Key};
use super::{Form, Wide};
use crate::analysis::{Function, Together};
use crate::ir::{Value, Values};
use crate::lower::Emitter;
use crate::syntax::{Instruction, OperandKind, Register, Statement, Type};

/// The type of the sums that an instruction could work on wide.
pub fn mappable(function: &Function<'_>, instruction: &Instruction<'_>) -> Option<Type> {
    (matches!(instruction.opcode, "add" | "sub" | "mul" | "fma") && instruction.guard.is_none()).then_some(())?;
    let mut types = [("f32", Type::F32), ("f16x2", Type::F16)].into_iter();
    types.find(|(name, _)| function.has_modifier(instruction, &[name])).map(|(_, ty)| ty)
}

fn instruction_at<'f, 'a>(function: &'f Function<'a>, statement: usize) -> Option<&'f Instruction<'a>> {
    if let Statement::Instruction(instruction) = &function.body.statements[statement] {
        Some(instruction)
    } else {
        None
    }
}

/// The instructions that make each of some sums, which differ only in their registers.
pub struct Mapping {
    /// The last of them, which stands for all.
    pub at: usize,
    /// For each register that it reads, the operands of them all in that place.
    pub operands: Vec<(Register, Group)>,
}

impl Mapping {
    pub fn of(function: &Function<'_>, together: &Together, origins: &Origins<'_, '_>, key: &Key) -> Option<Self> {
        let maker = |origin: &Origin| match *origin {
            Origin::Made { statement, .. } => {
                let fits = |it: &&Instruction<'_>| mappable(function, it).map(Form::Sums) == Some(key.0);
                Some((statement, instruction_at(function, statement).filter(fits)?))
            }
            _ => None,
        };
        let all: SmallVec<[_; 8]> = key.1.iter().map(maker).collect::<Option<_>>()?;
        let &(at, last) = all.iter().max_by_key(|(statement, _)| statement)?;
        let names =
            |it: &Instruction<'_>| it.modifiers.of(&function.body.modifiers).iter().map(|modifier| modifier.name);
        let is_alike = |&(statement, it): &(usize, &Instruction<'_>)| {
            it.opcode == last.opcode
                && names(it).eq(names(last))
                && together.block_of(statement) == together.block_of(at)
        };
        (together.runs_whole(at) && all.iter().all(is_alike)).then_some(())?;
        let mut operands = Vec::<(Register, Group)>::new();
        for (index, operand) in function.operands(last).iter().enumerate().skip(1) {
            let mut column =
                all.iter().map(|&(statement, it)| (statement, function.operands(it).get(index).map(|it| it.kind)));
            let own = match operand.kind {
                OperandKind::Register(own) if operands.iter().all(|(other, _)| *other != own) => own,
                OperandKind::Constant(constant) if key.0 == Form::Sums(Type::F32) => {
                    let bits =
                        |kind| if let Some(OperandKind::Constant(it)) = kind { it.bits_as(Type::F32) } else { None };
                    column.all(|(_, kind)| bits(kind) == constant.bits_as(Type::F32)).then_some(())?;
                    continue;
                }
                _ => return None,
            };
            let sources = column.map(|(statement, kind)| match kind? {
                OperandKind::Register(it) => Some((origins.of_operand(statement, Some(it)), statement, it)),
                _ => None,
            });
            let sources: SmallVec<[_; 8]> = sources.collect::<Option<_>>()?;
            let kept = sources.iter().map(|&(_, from, it)| (!origins.is_written_in(it, from..at)).then_some(Some(it)));
            let key = (key.0, sources.iter().map(|source| source.0).collect());
            operands.push((own, Group { key, registers: kept.collect() }));
        }
        Some(Self { at, operands })
    }
}

/// Runs the instruction at `statement` on each wide register in turn, whose values its own registers hold meanwhile.
pub fn run(e: &Emitter<'_>, statement: usize, operands: &[(Register, Wide)], read: impl Fn(Wide) -> Values) -> Values {
    let instruction = instruction_at(e.function, statement).expect("the mapping was made from it");
    let (written, sources) = e.function.registers(instruction, e.function.facts[statement]);
    let saved: Vec<(_, Value)> = written.iter().chain(&sources).map(|&it| (e.storage(it), e.register(it))).collect();
    let operands: Vec<_> = operands.iter().map(|&(register, wide)| (e.storage(register), read(wide))).collect();
    let element = |index: usize| {
        operands.iter().for_each(|(variable, values)| e.write(*variable, values[index]));
        // The instruction itself follows, and reports any error.
        let _ = e.unit.program.context(e.function).decode(instruction, Some(e));
        e.bitcast(e.register(written[0]), operands[0].1[0].ty)
    };
    let results = (0..operands[0].1.len()).map(element).collect();
    saved.into_iter().for_each(|(variable, value)| e.write(variable, value));
    results
}
