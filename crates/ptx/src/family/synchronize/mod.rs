//! Counted barriers, `mbarrier`, asynchronous copies, and what a grid needs to synchronise.

mod copy;
mod counted;
mod mbarrier;

use std::mem::offset_of;

pub use counted::{counted_barrier, reset_barriers};

use super::Rule;
use crate::ir::{Ty, Value};
use crate::layouts::RuntimeBlock;
use crate::lower::Emitter;

/// The offset of the hidden argument that HIP sets only in a cooperative launch.
const GRID_SYNC_ARGUMENT: u32 = 88;

pub fn rule(opcode: &str) -> Option<Rule> {
    Some(match opcode {
        "mbarrier" => mbarrier::mbarrier,
        "cp" => copy::copy,
        _ => return None,
    })
}

/// `%envreg1` and `%envreg2` are the halves of the address of the grid's workspace, or 0 if the launch is an ordinary
/// one. A device runs one cooperative kernel at a time, so a context needs one workspace.
pub fn environment(e: &Emitter<'_>, number: u8) -> Value {
    if !matches!(number, 1 | 2) {
        return Value::i32(0);
    }
    let is_cooperative =
        e.icmp("ne", e.load_invariant(Ty::I64, e.offset(e.hidden_arguments(), GRID_SYNC_ARGUMENT), 8), 0);
    let workspace = e.to_integer(e.offset(e.runtime_block(), offset_of!(RuntimeBlock, grid_workspace)));
    e.zext(e.lshr(e.select(is_cooperative, workspace, 0), if number == 1 { 32 } else { 0 }), Ty::I32)
}
