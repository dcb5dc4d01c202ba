//! What a register holds, where one instruction alone writes it.

use rustc_hash::FxHashMap;

use super::Function;
use crate::syntax::{Constant, Instruction, Name, Operand, OperandKind, Register, Statement};

/// How many instructions a value is followed back through.
pub const LONGEST_CHAIN: usize = 8;

/// For each register, the statement that writes it, or `None` if several do.
pub type Writers = FxHashMap<u32, Option<usize>>;

impl<'a> Function<'a> {
    pub fn operands(&self, instruction: &Instruction<'_>) -> &[Operand<'a>] {
        instruction.operands.of(&self.body.operands)
    }

    pub fn has_modifier(&self, instruction: &Instruction<'_>, names: &[&str]) -> bool {
        instruction.modifiers.of(&self.body.modifiers).iter().any(|modifier| names.contains(&modifier.name))
    }

    /// The only instruction that writes a register. A parameter has none.
    pub fn sole_writer(&self, register: Register) -> Option<&Instruction<'a>> {
        let writers = self.writers.get_or_init(|| {
            let mut writers: Writers = self.formal_registers(&self.body.parameters).map(|id| (id, None)).collect();
            for (index, instruction, facts) in self.instructions_in(0..self.facts.len()) {
                for written in self.registers(instruction, facts).0 {
                    writers.entry(written.id).and_modify(|writer| *writer = None).or_insert(Some(index));
                }
            }
            writers
        });
        match &self.body.statements[(*writers.get(&register.id)?)?] {
            Statement::Instruction(instruction) => Some(instruction),
            Statement::Label(_) => None,
        }
    }

    /// An operand, or if it is a register that only copies another, that one.
    pub fn original(&self, mut operand: OperandKind<'a>) -> OperandKind<'a> {
        for _ in 0..LONGEST_CHAIN {
            let OperandKind::Register(register) = operand else { break };
            match self.sole_writer(register).map(|writer| (writer.opcode, self.operands(writer))) {
                Some(("mov", [target, source])) if target.kind == operand => operand = source.kind,
                _ => break,
            }
        }
        operand
    }

    pub fn constant(&self, operand: &Operand<'a>) -> Option<Constant> {
        if let OperandKind::Constant(constant) = self.original(operand.kind) { Some(constant) } else { None }
    }

    /// The constant that was last added to a register's value, as far as can be told. It is only a hint.
    pub fn added_to(&self, register: Register) -> i64 {
        match self.sole_writer(register).map(|writer| (writer.opcode, self.operands(writer))) {
            Some(("add", [_, _, term])) => self.constant(term).and_then(Constant::integer).unwrap_or(0),
            _ => 0,
        }
    }

    /// The variable that a register points into, if it is that variable's address plus something.
    pub fn pointee(&self, mut register: Register) -> Option<Name> {
        for _ in 0..LONGEST_CHAIN {
            let writer = self.sole_writer(register).filter(|writer| matches!(writer.opcode, "mov" | "cvta" | "add"))?;
            match self.operands(writer).get(1)?.kind {
                OperandKind::Register(source) => register = source,
                source => return source.name(),
            }
        }
        None
    }
}
