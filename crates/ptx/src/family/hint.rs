//! Hints to NVIDIA's caches and scheduler. They are checked, and since they change no result, need no code.

use super::Rule;
use crate::decode::{Decoder, Done};
use crate::diagnostic::Result;
use crate::ir::Value;
use crate::syntax::Space;
use crate::syntax::Type::{B32, B64, F32};

const L1_PRIORITIES: &[&str] =
    &["L1::evict_normal", "L1::evict_unchanged", "L1::evict_first", "L1::evict_last", "L1::no_allocate"];
const L2_PRIORITIES: &[&str] = &["L2::evict_first", "L2::evict_unchanged", "L2::evict_last", "L2::evict_normal"];

pub fn rule(opcode: &str) -> Option<Rule> {
    Some(match opcode {
        "prefetch" | "prefetchu" => prefetch,
        "applypriority" | "discard" => line_hint,
        "createpolicy" => create_policy,
        "pmevent" => performance_event,
        "griddepcontrol" => grid_dependency,
        _ => return None,
    })
}

/// Takes an eviction priority, and says whether there was one.
pub fn eviction_priority(d: &mut Decoder<'_>) -> Result<bool> {
    let for_l1 = d.any(L1_PRIORITIES).map(|_| d.since(70)).transpose()?;
    let for_l2 = d.any(L2_PRIORITIES).map(|_| d.since(100)).transpose()?;
    Ok(for_l1.or(for_l2).is_some())
}

/// Takes a prefetch size, and says whether there was one.
pub fn prefetch_size(d: &mut Decoder<'_>) -> Result<bool> {
    let sm = d.choice(&[("L2::64B", 75), ("L2::128B", 75), ("L2::256B", 80)]);
    sm.map_or(Ok(false), |sm| d.since(sm).map(|()| true))
}

/// Takes `.L2::cache_hint` with its policy, which is the last operand, and says whether they were there.
pub fn cache_policy(d: &mut Decoder<'_>) -> Result<bool> {
    if !d.flag("L2::cache_hint") {
        return Ok(false);
    }
    d.since(80)?;
    d.source(B64).map(|_| true)
}

fn prefetch(d: &mut Decoder<'_>) -> Result<Done> {
    let space = if d.opcode() == "prefetchu" {
        d.require("L1")?;
        Space::Generic
    } else {
        let sm = d.one_of(&[("L1", 20), ("L2", 20), ("L2::evict_last", 80), ("L2::evict_normal", 80)])?;
        d.since(sm)?;
        d.space(&[Space::Global, Space::Local])
    };
    d.address(space)?;
    d.emit(|_| {})
}

/// After `discard` the memory's contents are undefined, so it may as well keep them.
fn line_hint(d: &mut Decoder<'_>) -> Result<Done> {
    d.since(80)?;
    d.require(if d.opcode() == "discard" { "L2" } else { "L2::evict_normal" })?;
    let space = d.space(&[Space::Global]);
    d.address(space)?;
    let size = d.immediate()?;
    d.ensure(size == 128, "the size must be 128")?;
    d.emit(|_| {})
}

fn create_policy(d: &mut Decoder<'_>) -> Result<Done> {
    d.since(80)?;
    let ty = d.ty(&[B64])?;
    let policy = d.destination(ty)?;
    if d.flag("cvt") {
        d.require("L2")?;
        d.source(B64)?;
    } else {
        d.any(L2_PRIORITIES).ok_or_else(|| d.invalid("needs an eviction priority"))?;
        d.any(&L2_PRIORITIES[..2]);
        if d.flag("range") {
            let space = d.space(&[Space::Global]);
            d.address(space)?;
            d.sources::<2>(B32)?;
        } else {
            d.require("fractional")?;
            d.optional_source(F32)?;
        }
    }
    d.emit(|e| e.set(policy, Value::i64(0)))
}

fn performance_event(d: &mut Decoder<'_>) -> Result<Done> {
    let events = if d.flag("mask") { 0..1 << 16 } else { 0..16 };
    let event = d.immediate()?;
    d.ensure(events.contains(&event), "there is no such event")?;
    d.emit(|_| {})
}

/// A kernel never starts before those ahead of it in its stream have ended, so there is nothing to wait for.
fn grid_dependency(d: &mut Decoder<'_>) -> Result<Done> {
    d.since(90)?;
    d.one_of(&[("launch_dependents", ()), ("wait", ())])?;
    d.emit(|_| {})
}
