//! Instructions, and forms of instructions, that need hardware after sm_86. They are refused by name.

use super::Rule;
use crate::Version;
use crate::decode::{Decoder, Done};
use crate::diagnostic::Result;

pub const ADVICE: &str = "it needs a GPU newer than sm_86; build for sm_86";

/// The newest architecture whose instructions we have in full.
const SUPPORTED: u32 = 86;

/// Modifiers that only forms for later GPUs have. A final `*` stands for anything.
const MODIFIERS: &[&str] = &[
    "cluster",
    "shared::cluster",
    "async*",
    "bulk",
    "reduce",
    "tensor*",
    "mbarrier::*",
    "mbarrier_init",
    "sync_restrict::*",
    "try_wait",
    "expect_tx",
    "complete_tx",
    "multicast*",
    "kind::*",
    "block_scale",
    "scale_vec::*",
    "scaled::*",
    "rs",
    "oob",
    "f32x2",
    "e2m*",
    "e3m*",
    "e4m3*",
    "e5m2*",
    "ue8m0*",
    "ue4m3",
    "s2f6*",
    "b8x16",
    "b6x16*",
    "b4x16*",
    "m16n16",
    "m8n16",
    "m16n8",
];

pub fn rule(opcode: &str) -> Option<Rule> {
    const OPCODES: [&str; 8] =
        ["wgmma", "tcgen05", "tensormap", "multimem", "mapa", "getctarank", "clusterlaunchcontrol", "setmaxnreg"];
    OPCODES.contains(&opcode).then_some(refuse)
}

fn refuse(d: &mut Decoder<'_>) -> Result<Done> {
    d.since(90)?;
    Err(d.newer())
}

/// Later versions allow `.volatile` on local memory, which no other thread can see.
pub fn take_redundant_modifiers(d: &mut Decoder<'_>) {
    if d.context.version > Version::KNOWN && matches!(d.opcode(), "ld" | "st") && d.has("local") {
        d.flag("volatile");
    }
}

/// Whether an instruction that no rule accepts may be valid for the module's later target.
pub fn is_newer_form(d: &Decoder<'_>) -> bool {
    let is_newer = |name: &str| {
        MODIFIERS.iter().any(|known| known.strip_suffix('*').map_or(*known == name, |start| name.starts_with(start)))
    };
    let types = d.modifiers().iter().filter(|modifier| modifier.ty.is_some()).count();
    // These differ from older forms in their types or operands alone.
    let is_extended = match d.opcode() {
        "add" | "sub" | "fma" => types == 2,
        "min" | "max" => d.operand_count() == 4,
        "redux" => d.has("f32"),
        "mma" => d.has("f64"),
        _ => false,
    };
    d.context.sm > SUPPORTED && (is_extended || d.modifiers().iter().any(|modifier| is_newer(modifier.name)))
}
