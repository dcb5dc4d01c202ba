//! `cp.async`. Each copy is made at once, which PTX allows, so there is never one to wait for.

use super::mbarrier;
use crate::decode::{Decoder, Done, Effect};
use crate::diagnostic::Result;
use crate::family::hint;
use crate::ir::{Role, Ty, Value};
use crate::lower::Emitter;
use crate::syntax::Type::{B64, Pred, U32};
use crate::syntax::{OperandKind, Space};

pub fn copy(d: &mut Decoder<'_>) -> Result<Done> {
    d.require("async")?;
    d.since(80)?;
    let (commits, left) = match d.any(&["commit_group", "wait_all", "wait_group", "mbarrier"]) {
        Some("mbarrier") => return arrive_when_done(d),
        Some("wait_group") => (false, Some(d.immediate()? as u32)),
        Some(action) => (true, (action == "wait_all").then_some(0)),
        None => return transfer(d),
    };
    d.emit(|e| note_groups(e, commits, left))
}

/// Tells a debugger that the copies so far become a group, and that all but `left` groups are waited for.
fn note_groups(e: &Emitter<'_>, commits: bool, left: Option<u32>) {
    if commits {
        e.note(Role::Commit, || Value::i32(0));
    }
    left.into_iter().for_each(|left| e.note(Role::Wait, || Value::i32(left)));
}

/// Without `.noinc` the instruction adds one to the pending count, and its arrival takes that one away.
fn arrive_when_done(d: &mut Decoder<'_>) -> Result<Done> {
    d.require("arrive")?;
    let counts = d.flag("noinc");
    d.ty(&[B64])?;
    let address = mbarrier::address(d)?;
    d.emit(|e| {
        note_groups(e, true, Some(0));
        if counts {
            mbarrier::arrive(e, mbarrier::pointer(e, address), Value::i32(1), false);
        }
    })
}

fn transfer(d: &mut Decoder<'_>) -> Result<Done> {
    let sizes: &[i64] = d.one_of(&[("ca", &[4, 8, 16][..]), ("cg", &[16])])?;
    let spaces = (d.space(&[Space::Shared]), d.space(&[Space::Global]));
    d.ensure(spaces == (Space::Shared, Space::Global), "needs `.shared` and `.global`")?;
    hint::prefetch_size(d)?;
    let (target, source, size) = (d.address(Space::Shared)?, d.address(Space::Global)?, d.immediate()?);
    d.ensure(sizes.contains(&size), format_args!("the size must be one of {sizes:?}"))?;
    let limit = match d.remaining().first().map(|operand| operand.kind) {
        _ if d.remaining().len() <= usize::from(d.has("L2::cache_hint")) => None,
        Some(OperandKind::Register(register) | OperandKind::Not(register)) if register.ty == Pred => {
            Some(d.source(Pred)?)
        }
        _ => Some(d.source(U32)?),
    };
    hint::cache_policy(d)?;
    d.effect(Effect::Writes);
    d.emit(|e| {
        let (target, source, size) = (e.reach(e.pointer(target)), e.pointer(source), size as u32);
        let ty = Ty::I32.vector(size / 4);
        let Some(limit) = limit.map(|limit| e.get(limit)) else {
            return e.store(e.load(ty, source, size), target, size);
        };
        let bytes = if limit.ty == Ty::I1 { e.select(limit, Value::i32(0), size) } else { limit };
        let is_whole = e.icmp("uge", bytes, size);
        // With a branch around each load, every copy would wait for the one before. The checker knows only CUDA's memory.
        let value = match e.unit.variant.is_debug {
            true => e.if_else(is_whole, || e.load(ty, source, size), || Value::zero(ty)),
            false => e.load(ty, e.select(is_whole, source, e.unit.zeros()), size),
        };
        e.store(value, target, size);
        e.when(e.and(e.not(is_whole), e.icmp("ne", bytes, 0)), || copy_bytes(e, target, source, bytes));
    })
}

fn copy_bytes(e: &Emitter<'_>, target: Value, source: Value, count: Value) {
    let left = e.variable_from(count);
    e.repeat(|| {
        let index = e.sub(e.read(left), 1);
        let byte = |pointer: Value| e.offset(pointer, e.zext(index, Ty::Int(pointer.ty.bits())));
        e.store(e.load(Ty::I8, byte(source), 1), byte(target), 1);
        e.write(left, index);
        e.icmp("ne", index, 0)
    });
}
