//! Tells the user of faults, and of what the checker finds.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::Once;

use cuhip_emulator::{Fault, FaultKind, Object, Space};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::abi::report;
use crate::config;
use crate::memory::{freed, objects, space};

/// A fault in words, with the kernel's readable name and the place in memory.
pub fn describe(fault: &Fault) -> String {
    let readable = Fault { kernel: demangle(&fault.kernel), ..fault.clone() };
    let place = match (place_of(&fault.kind), &fault.object) {
        (Some((space, address)), Some(object)) => describe_object(space, address, object),
        (Some((Space::Global, address)), None) => space::describe_surroundings(address),
        _ => return readable.to_string(),
    };
    format!("{readable}\n  {place}")
}

fn describe_object(space: Space, address: u64, Object { range, is_freed }: &Object) -> String {
    let (len, offset) = (range.end.saturating_sub(range.start), address.wrapping_sub(range.start));
    // The other addresses wrap at 32 bits.
    let (what, offset) =
        if space == Space::Global { ("allocation", offset as i64) } else { ("variable", (offset as i32).into()) };
    let (state, place) = (if *is_freed { ", which were freed" } else { "" }, space::describe_place(offset, len));
    format!("nearest {what}: {len} bytes at {:#x}{state}; the address is {place}", range.start)
}

/// Says once that unwritten device memory was copied to the host. Which call did that is not known here.
pub fn announce_copy(address: u64) {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let kind = FaultKind::UnwrittenCopy { address };
        let object = objects::nearest(address).map(|object| describe_object(Space::Global, address, &object));
        let message = format!("{kind}\n  {}", object.unwrap_or_else(|| space::describe_surroundings(address)));
        report(&message);
        append(&json!({ "kind": "uninitialised", "message": message }));
    });
}

/// Prints a finding and records it, unless that was done for its place already.
pub fn announce(fault: &Fault) {
    if let FaultKind::UnwrittenCopy { address } = fault.kind {
        return announce_copy(address);
    }
    type Place = (&'static str, [Option<String>; 2]);
    static PLACES: Mutex<BTreeSet<Place>> = Mutex::new(BTreeSet::new());
    let place =
        |source: &Option<String>, pc: u64| source.clone().unwrap_or_else(|| format!("{}+{pc:#x}", fault.kernel));
    let mut places =
        [Some(place(&fault.source, fault.pc)), fault.other.as_ref().map(|other| place(&other.source, other.pc))];
    places.sort();
    if PLACES.lock().insert((kind(fault), places)) {
        report(describe(fault));
        record(fault);
    }
}

/// Adds a fault to the checker's file, if there is one.
pub fn record(fault: &Fault) {
    let other = fault.other.as_ref().map(|other| json!({ "thread": other.thread, "source": other.source }));
    append(&json!({
        "kind": kind(fault), "kernel": demangle(&fault.kernel), "block": fault.block, "thread": fault.thread,
        "source": fault.source, "other": other, "message": describe(fault),
    }));
}

/// The same for a fault outside any kernel.
pub fn record_stray(message: &str) {
    append(&json!({ "kind": "out-of-bounds", "message": message }));
}

fn append(finding: &Value) {
    let Some(mut file) = config::get().findings.as_ref() else { return };
    if let Err(error) = file.write_all(format!("{finding}\n").as_bytes()) {
        report(format_args!("cannot write to CUHIP_MOCK_FINDINGS: {error}"));
    }
}

fn kind(fault: &Fault) -> &'static str {
    let is_freed = |address| match &fault.object {
        Some(object) => object.is_freed && object.range.contains(&address),
        None => freed::find(address).is_some(),
    };
    match fault.kind {
        FaultKind::StrayAccess { address, space: Space::Global, .. } if is_freed(address) => "use-after-free",
        FaultKind::InvalidFree { .. } => "invalid-free",
        FaultKind::StrayAccess { .. } => "out-of-bounds",
        FaultKind::Misaligned { .. } | FaultKind::MisalignedAtomic { .. } => "misaligned",
        FaultKind::Unwritten { .. } => "uninitialised",
        FaultKind::Race { .. } => "race",
        FaultKind::NotInMask { .. } => "wrong-mask",
        FaultKind::MissingThread { .. } | FaultKind::SkippedBarrier => "missing-thread",
        _ => "fault",
    }
}

fn place_of(kind: &FaultKind) -> Option<(Space, u64)> {
    match *kind {
        FaultKind::StrayAccess { address, space, .. } | FaultKind::Misaligned { address, space, .. } => {
            Some((space, address))
        }
        FaultKind::Race { address, .. } => Some((Space::Lds, address)),
        FaultKind::Unwritten { address, .. }
        | FaultKind::InvalidFree { address }
        | FaultKind::DroppedAtomic { address }
        | FaultKind::Incoherent { address } => Some((Space::Global, address)),
        _ => None,
    }
}

fn demangle(symbol: &str) -> String {
    // Without the prefix, a name such as `f` would be taken for a type.
    let parsed = cpp_demangle::Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"));
    parsed.and_then(|parsed| parsed.demangle().ok()).unwrap_or_else(|| symbol.to_owned())
}
