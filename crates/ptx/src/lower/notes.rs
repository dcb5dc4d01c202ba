//! What a kernel that is compiled to be debugged says about itself: where its objects lie, and how its threads meet.
//!
//! A note is an instruction that changes nothing. Its [`Role`] in the line table says what its operands mean.

use std::collections::BTreeSet;

use super::Emitter;
use crate::analysis::{Join, joins};
use crate::decode::{Effect, Facts};
use crate::ir::{AddressSpace, Role, Ty, Value};
use crate::syntax::{Instruction, Name, Space};

/// Unused bytes after each variable on the stack, so that an overrun lands in no other.
const STACK_GAP: u64 = 16;

impl Emitter<'_> {
    pub fn note(&self, role: Role, word: impl FnOnce() -> Value) {
        if self.unit.variant.is_debug {
            let word = word();
            let call = format_args!("call void asm sideeffect \"v_mov_b32 $0, $0\", \"v\"({word}) convergent nomerge");
            self.in_role(role, || self.line(call));
        }
    }

    /// A note with an address and a size, which are integers.
    pub fn note_range(&self, role: Role, range: impl FnOnce() -> [Value; 2]) {
        if self.unit.variant.is_debug {
            let [start, size] = range().map(|value| self.zext(value, Ty::I64));
            let call =
                format_args!("call i64 asm sideeffect \"v_add_f64 $0, $1, $2\", \"=v,v,v\"({start}, {size}) nomerge");
            self.in_role(role, || self.value(Ty::I64, call));
        }
    }

    /// The same pointer, which LLVM must take to differ between lanes if the kernel is compiled to be debugged.
    pub fn in_each_lane(&self, pointer: Value) -> Value {
        match self.unit.variant.is_debug {
            true => self.value(pointer.ty, format_args!("call {} asm \"\", \"=v,0\"({pointer})", pointer.ty)),
            false => pointer,
        }
    }

    pub(super) fn stack_gap(&self) -> u64 {
        if self.unit.variant.is_debug { STACK_GAP } else { 0 }
    }

    /// The address of a variable, with a note of its size if it is in shared memory or on the stack.
    pub(super) fn noted_address_of(&self, name: Name) -> Value {
        let pointer = self.address_of(name);
        let (context, is_debug) = (self.unit.program.context(self.function), self.unit.variant.is_debug);
        let Some(layout) = context.layout(name).filter(|_| is_debug) else { return pointer };
        let note = |role, size| self.note_range(role, || [self.to_integer(pointer), Value::i64(size)]);
        match pointer.ty {
            Ty::Pointer(AddressSpace::Shared) => {
                let is_defined = !matches!(name, Name::Module(id) if !context.symbols[id].defined);
                note(Role::SharedVariable, if is_defined && layout.size != 0 { layout.size } else { u32::MAX.into() });
                pointer
            }
            // Its accesses then have an address in a vector register, which a spill has not.
            Ty::Pointer(AddressSpace::Private) => {
                note(Role::StackVariable, layout.size);
                self.in_each_lane(pointer)
            }
            _ => pointer,
        }
    }

    /// Runs where a device function returns.
    pub(super) fn note_return(&self) {
        for (variable, place) in self.function.body.variables.iter().zip(&self.frame.variables) {
            if let Some(&place) = place.get().filter(|_| variable.layout.space == Space::Local) {
                self.note_range(Role::StackVariable, || [self.to_integer(place), Value::i64(0)]);
            }
        }
    }

    pub(super) fn joins(&self) -> BTreeSet<Join> {
        let may_have_some = self.unit.variant.is_debug && self.function.effects.has_meeting();
        if may_have_some { joins(self.unit.program, self.function) } else { BTreeSet::new() }
    }

    /// Runs before each statement. A join's number is odd if the way to it may skip a barrier.
    pub(super) fn note_joins(&self, joins: &BTreeSet<Join>, statement: usize) {
        for &(_, is_barrier) in joins.range((statement, false)..=(statement, true)) {
            let place = self.function.header.at + statement as u32;
            self.note(Role::Join, || Value::i32(place << 1 | u32::from(is_barrier)));
        }
    }

    /// Gives the code that `lower` writes for an instruction its roles and notes.
    pub(super) fn with_notes<T>(&self, instruction: &Instruction<'_>, facts: Facts, lower: impl FnOnce() -> T) -> T {
        if !self.unit.variant.is_debug {
            return lower();
        }
        let has = |names| self.function.has_modifier(instruction, names);
        let opcode = instruction.opcode;
        if matches!(opcode, "fence" | "membar") || has(&["release", "acq_rel"]) {
            self.note(Role::Fence, || Value::i32(0));
        }
        if facts.effects.has(Effect::BlockBarrier) {
            let is_aligned = opcode == "bar" || has(&["aligned"]);
            self.note(Role::Barrier, || Value::i32(if is_aligned { instruction.at } else { 0 }));
        }
        match opcode {
            "atom" | "red" => self.in_role(Role::Atomic, lower),
            "cp" if has(&["ca", "cg"]) => self.as_written(Role::Copy, lower),
            // Which lane moves which element is not the program's concern.
            "ldmatrix" | "stmatrix" | "wmma" if !has(&["mma"]) => {
                let all = || Value::i32(u32::MAX);
                self.note(Role::Arrival, all);
                self.note(Role::OrderedMeeting, all);
                let result = self.as_written(Role::Access, lower);
                self.note(Role::OrderedMeeting, all);
                result
            }
            _ => lower(),
        }
    }
}
