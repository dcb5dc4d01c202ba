//! `alloca`, `stacksave` and `stackrestore`.
//!
//! LLVM before 20 cannot grow a frame by an amount that differs between lanes. So a function that uses these
//! instructions has an arena of fixed size, and traps if that runs out.

use super::{Rule, runtime};
use crate::decode::{Decoder, Done, Effect};
use crate::diagnostic::Result;
use crate::ir::{Role, Ty, Variable};
use crate::limits::ALLOCA_BYTES;
use crate::lower::{Emitter, ir_type};
use crate::syntax::Type::{self, U32, U64};

const DEFAULT_ALIGN: i64 = 8;

pub fn rule(opcode: &str) -> Option<Rule> {
    Some(match opcode {
        "alloca" => allocate,
        "stacksave" => save,
        "stackrestore" => restore,
        _ => return None,
    })
}

/// Runs at the start of a function that has [`Effect::Allocates`].
pub fn reserve(e: &Emitter<'_>) {
    let start = e.to_integer(e.allocate(Ty::Words(ALLOCA_BYTES / 4), 16));
    e.frame.arena.get_or_init(|| (e.variable_from(e.add(start, ALLOCA_BYTES)), e.variable_from(start)));
}

/// The addresses of the arena's end and of its first free byte.
fn arena(e: &Emitter<'_>) -> (Variable, Variable) {
    *e.frame.arena.get().expect("the function has the effect of each of its instructions")
}

fn address_type(d: &mut Decoder<'_>) -> Result<Type> {
    d.since(52)?;
    d.effect(Effect::Allocates);
    d.ty(&[U32, U64])
}

fn allocate(d: &mut Decoder<'_>) -> Result<Done> {
    let ty = address_type(d)?;
    let (result, size) = (d.destination(ty)?, d.source(ty)?);
    let align = if d.remaining().is_empty() { DEFAULT_ALIGN } else { d.immediate()? };
    d.ensure((1..=1 << 23).contains(&align) && align.count_ones() == 1, "the alignment must be a power of two")?;
    d.emit(|e| {
        if e.function.reaches_recursion {
            return e.refuse("it is in a function that recurses or calls one that does");
        }
        let ((end, free), align, size) = (arena(e), align.max(DEFAULT_ALIGN), e.get(size));
        let start = e.and(e.add(e.read(free), align - 1), -align);
        let next = e.add(start, e.zext(size, Ty::I32));
        let is_too_much = e.or(e.icmp("ugt", size, ALLOCA_BYTES), e.icmp("ugt", next, e.read(end)));
        e.when(is_too_much, || runtime::trap(e));
        e.write(free, next);
        e.note_range(Role::StackVariable, || [start, size]);
        e.set(result, e.zext(start, ir_type(ty)));
    })
}

fn save(d: &mut Decoder<'_>) -> Result<Done> {
    let ty = address_type(d)?;
    let result = d.destination(ty)?;
    d.emit(|e| e.set(result, e.zext(e.read(arena(e).1), ir_type(ty))))
}

fn restore(d: &mut Decoder<'_>) -> Result<Done> {
    let ty = address_type(d)?;
    let saved = d.source(ty)?;
    d.emit(|e| e.write(arena(e).1, e.zext(e.get(saved), Ty::I32)))
}
