//! Operations among the lanes of a warp: shuffles, votes, matches and reductions.

use smallvec::smallvec;

use super::Rule;
use crate::decode::{Decoder, Done, Effect, Source};
use crate::diagnostic::Result;
use crate::ir::{Ty, Value, Values};
use crate::lower::{Emitter, Party};
use crate::syntax::Type::{B32, B64, Pred, S32, U32};

pub fn rule(opcode: &str) -> Option<Rule> {
    Some(match opcode {
        "shfl" => shuffle,
        "vote" => vote,
        "match" => match_lanes,
        "redux" => reduce,
        "activemask" => active_mask,
        "elect" => elect,
        _ => return None,
    })
}

/// The lanes that take part: those of a mask, or without `.sync`, those that happen to be active.
#[derive(Clone, Copy)]
struct Members(Option<Source>);

impl Members {
    /// Takes `.sync` and the last operand.
    fn take(d: &mut Decoder<'_>) -> Result<Self> {
        d.effect(Effect::Varying);
        if matches!(d.opcode(), "shfl" | "vote") && !d.has("sync") {
            let is_allowed = d.context.sm < 70 || d.context.version < crate::Version { major: 6, minor: 4 };
            return d.ensure(is_allowed, "needs `.sync` on sm_70 and later").map(|()| Self(None));
        }
        d.require("sync")?;
        d.effect(Effect::WarpSync);
        d.source(B32).map(|mask| Self(Some(mask)))
    }

    /// Runs `operation` on the mask and `inputs`, once all the members have arrived at an operation of this `kind`.
    fn meet(
        self,
        e: &Emitter<'_>,
        kind: &str,
        inputs: &[Value],
        operation: impl FnOnce(Value, &[Value]) -> Values,
    ) -> Values {
        let Some(mask) = self.0.map(|mask| e.get(mask)) else { return operation(Value::i32(u32::MAX), inputs) };
        let inputs: Values = [mask].iter().chain(inputs).copied().collect();
        e.meet(kind, Party::Lanes(mask), &inputs, |inputs| operation(inputs[0], &inputs[1..]))
    }
}

/// The lanes of `mask` that have not exited and in which `predicate` holds.
fn ballot(e: &Emitter<'_>, mask: Value, predicate: Value) -> Value {
    e.and(e.ballot(predicate), mask)
}

fn shuffle(d: &mut Decoder<'_>) -> Result<Done> {
    let mode = d.any(&["up", "down", "bfly", "idx"]).ok_or_else(|| d.invalid("needs a mode such as `.idx`"))?;
    let ty = d.ty(&[B32])?;
    let ((result, in_range), [value, lane, bounds]) = (d.destination_pair(ty)?, d.sources(ty)?);
    let members = Members::take(d)?;
    d.emit(|e| {
        if let ("bfly", Some(distance), Some(31)) = (mode, e.constant(lane), e.constant(bounds))
            && e.can_swap_lanes()
        {
            e.set(result, e.swap_lanes(e.get(value), distance as u32 % 32));
            return e.set(in_range, Value::TRUE);
        }
        let (own, lane, bounds) = (e.lane(), e.and(e.get(lane), 31), e.get(bounds));
        let segment = e.and(e.lshr(bounds, 8), 31);
        let in_own_segment = |lane| e.or(e.and(own, segment), e.and(lane, e.xor(segment, 31)));
        let (source, condition) = match mode {
            "up" => (e.sub(own, lane), "sge"),
            "down" => (e.add(own, lane), "sle"),
            "bfly" => (e.xor(own, lane), "sle"),
            _ => (in_own_segment(lane), "sle"),
        };
        let is_in_range = e.icmp(condition, source, in_own_segment(bounds));
        let (source, is_in_range) = (e.select(is_in_range, source, own), e.variable_from(is_in_range));
        let read =
            members.meet(e, mode, &[e.get(value), source], |_, inputs| smallvec![e.shuffle(inputs[0], inputs[1])]);
        e.set(result, read[0]);
        e.set(in_range, e.read(is_in_range));
    })
}

fn vote(d: &mut Decoder<'_>) -> Result<Done> {
    let mode = d.any(&["all", "any", "uni", "ballot"]).ok_or_else(|| d.invalid("needs a mode such as `.any`"))?;
    let ty = d.ty(if mode == "ballot" { &[B32] } else { &[Pred] })?;
    let (result, predicate) = (d.destination(ty)?, d.source(Pred)?);
    let members = Members::take(d)?;
    d.emit(|e| {
        let outcome = members.meet(e, &format!("vote {mode}"), &[e.get(predicate)], |mask, inputs| {
            let none = |predicate| e.icmp("eq", ballot(e, mask, predicate), 0);
            smallvec![match mode {
                "all" => none(e.not(inputs[0])),
                "any" => e.not(none(inputs[0])),
                "uni" => e.or(none(inputs[0]), none(e.not(inputs[0]))),
                _ => ballot(e, mask, inputs[0]),
            }]
        });
        e.set(result, outcome[0]);
    })
}

fn match_lanes(d: &mut Decoder<'_>) -> Result<Done> {
    d.since(70)?;
    let (is_all, ty) = (d.one_of(&[("any", false), ("all", true)])?, d.ty(&[B32, B64])?);
    let (result, all_match) = d.destination_pair(B32)?;
    d.ensure(is_all || all_match.register.is_none(), "only `.all` gives a predicate")?;
    let value = d.source(ty)?;
    let members = Members::take(d)?;
    d.emit(|e| {
        let lanes = members.meet(e, &format!("match {is_all} {ty}"), &[e.get(value)], |mask, inputs| {
            if !is_all {
                return smallvec![e.and(e.matching_lanes(inputs[0]), mask)];
            }
            let present = ballot(e, mask, Value::TRUE);
            let first = e.shuffle(inputs[0], e.and(e.lowest_bit(present), 31));
            let differing = ballot(e, mask, e.icmp("ne", inputs[0], first));
            smallvec![e.select(e.icmp("eq", differing, 0), present, 0)]
        });
        e.set(result, lanes[0]);
        e.set(all_match, e.icmp("ne", lanes[0], 0));
    })
}

fn reduce(d: &mut Decoder<'_>) -> Result<Done> {
    d.since(80)?;
    let operation = d.any(&["add", "min", "max", "and", "or", "xor"]).ok_or_else(|| d.invalid("needs an operation"))?;
    let ty = d.ty(if matches!(operation, "and" | "or" | "xor") { &[B32] } else { &[U32, S32] })?;
    let (result, value) = (d.destination(ty)?, d.source(ty)?);
    let members = Members::take(d)?;
    d.emit(|e| {
        let combine = |a, b| match operation {
            "min" | "max" => e.intrinsic(&format!("{}{operation}", if ty.is_signed() { 's' } else { 'u' }), &[a, b]),
            _ => e.binary(operation, a, b),
        };
        let total = members.meet(e, &format!("redux {operation} {ty}"), &[e.get(value)], |mask, inputs| {
            let present = ballot(e, mask, Value::TRUE);
            let butterfly =
                || (0..5).fold(inputs[0], |sum, step| combine(sum, e.shuffle(sum, e.xor(e.lane(), 1 << step))));
            smallvec![e.if_else(e.icmp("eq", present, -1), butterfly, || reduce_some(e, present, inputs[0], combine))]
        });
        e.set(result, total[0]);
    })
}

/// Reduces over any set of lanes. Each points to the next above it, and every round doubles the pointers' reach.
fn reduce_some(e: &Emitter<'_>, lanes: Value, mut total: Value, combine: impl Fn(Value, Value) -> Value) -> Value {
    let own = e.lane();
    let mut next = e.lowest_bit(e.and(lanes, e.shl(Value::from_bits(Ty::I32, -2_i64 as u64), own)));
    for _ in 0..5 {
        let has_next = e.icmp("ult", next, 32);
        let source = e.select(has_next, next, own);
        total = e.select(has_next, combine(total, e.shuffle(total, source)), total);
        next = e.shuffle(next, source);
    }
    e.shuffle(total, e.and(e.lowest_bit(lanes), 31))
}

fn active_mask(d: &mut Decoder<'_>) -> Result<Done> {
    let ty = d.ty(&[B32])?;
    let result = d.destination(ty)?;
    d.effect(Effect::Varying);
    d.emit(|e| e.set(result, e.ballot(Value::TRUE)))
}

fn elect(d: &mut Decoder<'_>) -> Result<Done> {
    d.since(90)?;
    let (leader, is_leader) = d.destination_pair(B32)?;
    d.ensure(is_leader.register.is_some(), "needs a predicate to write to")?;
    let members = Members::take(d)?;
    d.emit(|e| {
        let lane = members.meet(e, "elect", &[], |mask, _| smallvec![e.lowest_bit(ballot(e, mask, Value::TRUE))])[0];
        e.set(leader, lane);
        e.set(is_leader, e.icmp("eq", lane, e.lane()));
    })
}
