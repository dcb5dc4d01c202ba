//! `bar` and `barrier`. Those with a thread count are decoded here and lowered in [`synchronize`].

use super::ordering::{Order, Scope, write_fence};
use super::{Rule, synchronize};
use crate::decode::{Decoder, Done, Effect};
use crate::diagnostic::Result;
use crate::ir::{Ty, Value, Values};
use crate::lower::{Emitter, Party};
use crate::syntax::Type::{B32, Pred, U32};

/// What `bar.red` computes from the threads' predicates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    Count,
    All,
    Any,
}

impl Reduction {
    /// The result, from the number of threads whose predicate is true, or for `All`, false.
    pub fn of_count(self, e: &Emitter<'_>, count: Value) -> Value {
        match self {
            Self::Count => count,
            Self::All => e.icmp("eq", count, 0),
            Self::Any => e.icmp("ne", count, 0),
        }
    }
}

/// One `bar` or `barrier` instruction, with its operands read.
#[derive(Clone, Copy, Debug)]
pub struct Barrier {
    pub number: Value,
    /// False for `arrive`.
    pub waits: bool,
    /// The reduction and this thread's predicate.
    pub reduction: Option<(Reduction, Value)>,
}

pub fn rule(opcode: &str) -> Option<Rule> {
    matches!(opcode, "bar" | "barrier").then_some(barrier)
}

fn barrier(d: &mut Decoder<'_>) -> Result<Done> {
    if d.opcode() == "barrier" {
        d.flag("aligned");
    } else if d.flag("warp") {
        return warp_barrier(d);
    }
    d.flag("cta");
    let action = d.one_of(&[("sync", "sync"), ("arrive", "arrive"), ("red", "red")])?;
    let mut reduction = None;
    if action == "red" {
        let kind = d.one_of(&[("popc", Reduction::Count), ("and", Reduction::All), ("or", Reduction::Any)])?;
        let ty = d.ty(if kind == Reduction::Count { &[U32] } else { &[Pred] })?;
        reduction = Some((kind, d.destination(ty)?));
    }
    let number = d.source(U32)?;
    d.ensure(number.constant().is_none_or(|number| number < 16), "a barrier's number must be below 16")?;
    let has_count = action == "arrive" || d.remaining().len() > usize::from(reduction.is_some());
    let threads = if has_count { Some(d.source(U32)?) } else { None };
    let count = threads.and_then(|threads| threads.constant());
    d.ensure(count.is_none_or(|count| count % 32 == 0), "the number of threads must be a multiple of 32")?;
    let predicate = if reduction.is_some() { Some(d.source(Pred)?) } else { None };

    // A count of 0 means the whole block.
    let threads = threads.filter(|_| count != Some(0) || action == "arrive");
    let effects = match threads {
        Some(_) => &[Effect::NamedBarrier, Effect::Waits, Effect::Varying][..],
        None => &[Effect::BlockBarrier, Effect::Uniform],
    };
    effects.iter().for_each(|&effect| d.effect(effect));
    d.emit(|e| {
        let barrier = Barrier {
            number: e.get(number),
            waits: action != "arrive",
            reduction: reduction.zip(predicate).map(|((kind, _), predicate)| (kind, e.get(predicate))),
        };
        let value = match threads.map(|threads| e.get(threads)) {
            Some(threads) => synchronize::counted_barrier(e, barrier, threads),
            None => whole_block(e, barrier.reduction),
        };
        reduction.zip(value).into_iter().for_each(|((_, result), value)| e.set(result, value));
    })
}

fn warp_barrier(d: &mut Decoder<'_>) -> Result<Done> {
    d.require("sync")?;
    d.effect(Effect::WarpSync);
    let mask = d.source(B32)?;
    d.emit(|e| e.sync_warp(e.get(mask)))
}

/// The barrier's number does not matter: threads that waited at two numbers for the whole block would deadlock.
/// NVIDIA calls it an illegal instruction if others arrive at it with a count.
fn whole_block(e: &Emitter<'_>, reduction: Option<(Reduction, Value)>) -> Option<Value> {
    let Some((kind, predicate)) = reduction else {
        e.meet("barrier", Party::Block, &[], |_| {
            sync_waves(e);
            Values::new()
        });
        return None;
    };
    let counted = if kind == Reduction::All { e.not(predicate) } else { predicate };
    let count =
        e.meet("counting barrier", Party::Block, &[counted], |inputs| Values::from_elem(count(e, inputs[0]), 1))[0];
    Some(kind.of_count(e, count))
}

/// The hardware's barrier, which waits for every wave of the block that has not ended.
pub fn sync_waves(e: &Emitter<'_>) {
    write_fence(e, Scope::Block, Order::Release);
    e.call(Ty::Void, "llvm.amdgcn.s.barrier", &[]);
    // Without turns, every store that the barrier makes visible is on the way to it, so later loads may stay scalar.
    if e.unit.has(Effect::TakesTurns) {
        write_fence(e, Scope::Block, Order::Acquire);
    } else {
        e.line(format_args!("fence {} {}", Scope::Block, Order::Acquire));
    }
}

/// How many threads of the block have `predicate`. Every thread clears the total, since any one may have exited.
fn count(e: &Emitter<'_>, predicate: Value) -> Value {
    let total = e.unit.shared_memory("barrier total", 4, 4);
    e.store(Value::i32(0), total, 4);
    sync_waves(e);
    e.when(predicate, || e.value(Ty::I32, format_args!("atomicrmw add {total}, i32 1 {} monotonic", Scope::Block)));
    sync_waves(e);
    let count = e.load(Ty::I32, total, 4);
    sync_waves(e);
    count
}
