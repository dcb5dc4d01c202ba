//! `mbarrier`: a word in shared memory with the pending count, the expected count and the phase's parity.

use crate::decode::{Address, Decoder, Done, Effect};
use crate::diagnostic::Result;
use crate::family::ordering::{Order, Scope};
use crate::ir::{AddressSpace, Ty, Value};
use crate::lower::Emitter;
use crate::syntax::Space;
use crate::syntax::Type::{B32, B64, Pred, U32};

const COUNT: u64 = (1 << 20) - 1;
const EXPECTED: u32 = 32;
const PHASE: u32 = 63;

pub fn mbarrier(d: &mut Decoder<'_>) -> Result<Done> {
    d.since(80)?;
    d.effect(Effect::Varying);
    let rules: [(&str, super::Rule); 7] = [
        ("init", initialize),
        ("inval", invalidate),
        ("arrive", arrival),
        ("arrive_drop", arrival),
        ("test_wait", test),
        ("try_wait", test),
        ("pending_count", pending_count),
    ];
    let rule = d.one_of(&rules)?;
    d.ty(&[B64])?;
    rule(d)
}

pub fn address(d: &mut Decoder<'_>) -> Result<Address> {
    let space = d.space(&[Space::Shared]);
    d.address(space)
}

/// A generic address is known to be in shared memory.
pub fn pointer(e: &Emitter<'_>, address: Address) -> Value {
    e.reach(e.to_pointer(e.to_integer(e.pointer(address)), AddressSpace::Shared))
}

/// The orders and scopes that later versions may name are no stronger than the ones used here.
fn ordering(d: &mut Decoder<'_>, order: &'static str) -> Result<()> {
    d.any(&[order, "relaxed"]);
    let scope = Scope::take(d)?;
    d.ensure(scope.is_none_or(|scope| scope == Scope::Block), "the scope must be `.cta` or `.cluster`")
}

fn initialize(d: &mut Decoder<'_>) -> Result<Done> {
    let (address, count) = (address(d)?, d.source(U32)?);
    d.effect(Effect::Writes);
    d.emit(|e| {
        let count = e.and(e.zext(e.get(count), Ty::I64), COUNT);
        e.store(e.or(count, e.shl(count, EXPECTED)), pointer(e, address), 8);
    })
}

/// The word is ordinary memory already.
fn invalidate(d: &mut Decoder<'_>) -> Result<Done> {
    address(d)?;
    d.emit(|_| {})
}

fn arrival(d: &mut Decoder<'_>) -> Result<Done> {
    let (drops, needs_count) = (d.has("arrive_drop"), d.flag("noComplete"));
    ordering(d, "release")?;
    d.effect(Effect::Writes);
    let (state, address) = (d.destination_or_sink(B64)?, address(d)?);
    let count = if needs_count { Some(d.source(U32)?) } else { d.optional_source(U32)? };
    d.emit(|e| e.set(state, arrive(e, pointer(e, address), count.map_or(Value::i32(1), |count| e.get(count)), drops)))
}

/// Returns the word as it was.
pub fn arrive(e: &Emitter<'_>, word: Value, count: Value, drops: bool) -> Value {
    let count = e.zext(count, Ty::I64);
    e.update_atomic(word, Ty::I64, Scope::Block, Order::AcquireRelease, |old| {
        let new = e.sub(old, if drops { e.or(count, e.shl(count, EXPECTED)) } else { count });
        let next_phase = e.xor(e.or(new, e.and(e.lshr(new, EXPECTED), COUNT)), 1_u64 << PHASE);
        e.select(e.icmp("eq", e.and(new, COUNT), 0), next_phase, new)
    })
}

/// `try_wait` may give up at any time, so it may as well do so at once.
fn test(d: &mut Decoder<'_>) -> Result<Done> {
    let is_parity = d.flag("parity");
    ordering(d, "acquire")?;
    let (result, address, phase) = (d.destination(Pred)?, address(d)?, d.source(if is_parity { U32 } else { B64 })?);
    if d.has("try_wait") {
        d.since(90)?;
        d.optional_source(U32)?;
    }
    d.effect(Effect::Polls);
    d.emit(|e| {
        let awaited = if is_parity { e.get(phase) } else { e.lshr(e.get(phase), PHASE) };
        let current = e.lshr(e.load_atomic(Ty::I64, pointer(e, address), Scope::Block, Order::Acquire), PHASE);
        e.set(result, e.xor(e.zext(awaited, Ty::I1), e.zext(current, Ty::I1)));
    })
}

fn pending_count(d: &mut Decoder<'_>) -> Result<Done> {
    let (result, state) = (d.destination(B32)?, d.source(B64)?);
    d.emit(|e| e.set(result, e.zext(e.and(e.get(state), COUNT), Ty::I32)))
}
