//! Tells the user of faults, and of what the checker finds.

use std::collections::BTreeSet;
use std::io::Write;

use cuhip_emulator::{Fault, FaultKind, Space};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::abi::report;
use crate::config;
use crate::memory::{freed, space};

/// A fault in words, with the kernel's readable name and the place in memory.
pub fn describe(fault: &Fault) -> String {
    let readable = Fault { kernel: demangle(&fault.kernel), ..fault.clone() };
    match global_address(&fault.kind) {
        Some(address) => format!("{readable}\n  {}", space::describe_surroundings(address)),
        None => readable.to_string(),
    }
}

/// Prints a finding and records it, unless that was done for its place already.
pub fn announce(fault: &Fault) {
    type Place = (&'static str, [Option<String>; 2]);
    static PLACES: Mutex<BTreeSet<Place>> = Mutex::new(BTreeSet::new());
    let place =
        |source: &Option<String>, pc: u64| source.clone().unwrap_or_else(|| format!("{}+{pc:#x}", fault.kernel));
    let mut places =
        [Some(place(&fault.source, fault.pc)), fault.other.as_ref().map(|other| place(&other.source, other.pc))];
    places.sort();
    if PLACES.lock().insert((kind(&fault.kind), places)) {
        report(describe(fault));
        record(fault);
    }
}

/// Adds a fault to the checker's file, if there is one.
pub fn record(fault: &Fault) {
    let other = fault.other.as_ref().map(|other| json!({ "thread": other.thread, "source": other.source }));
    append(&json!({
        "kind": kind(&fault.kind), "kernel": demangle(&fault.kernel), "block": fault.block, "thread": fault.thread,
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

fn kind(kind: &FaultKind) -> &'static str {
    match kind {
        FaultKind::StrayAccess { address, space: Space::Global, .. } if freed::find(*address).is_some() => {
            "use-after-free"
        }
        FaultKind::StrayAccess { .. } => "out-of-bounds",
        FaultKind::Misaligned { .. } | FaultKind::MisalignedAtomic { .. } => "misaligned",
        FaultKind::Unwritten { .. } => "uninitialised",
        FaultKind::Race { .. } => "race",
        FaultKind::NotInMask { .. } => "wrong-mask",
        FaultKind::MissingThread { .. } => "missing-thread",
        _ => "fault",
    }
}

fn global_address(kind: &FaultKind) -> Option<u64> {
    match *kind {
        FaultKind::StrayAccess { address, space: Space::Global, .. }
        | FaultKind::Misaligned { address, space: Space::Global, .. }
        | FaultKind::Unwritten { address, .. }
        | FaultKind::DroppedAtomic { address }
        | FaultKind::Incoherent { address } => Some(address),
        _ => None,
    }
}

fn demangle(symbol: &str) -> String {
    // Without the prefix, a name such as `f` would be taken for a type.
    let parsed = cpp_demangle::Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"));
    parsed.and_then(|parsed| parsed.demangle().ok()).unwrap_or_else(|| symbol.to_owned())
}
