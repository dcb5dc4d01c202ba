//! A decoded instruction, and the choice of the family that decodes it.

use crate::memory::{self, Bus};
use crate::scalar::{self, Transfer};
use crate::syntax::{Decoded, Statement};
use crate::wave::Wave;
use crate::{Arch, Class, FaultKind, vector};

/// A fault as the instruction sees it.
pub struct LaneFault {
    pub kind: FaultKind,
    /// `None` if the whole wave is at fault.
    pub lane: Option<usize>,
}

impl LaneFault {
    #[cold]
    pub fn new(kind: FaultKind, lane: Option<usize>) -> Box<Self> {
        Box::new(Self { kind, lane })
    }
}

pub type Outcome<T = ()> = Result<T, Box<LaneFault>>;

/// An instruction that falls through to the next, with its operands resolved.
pub type Step = Box<dyn Fn(&mut Wave, &mut Bus) -> Outcome + Send + Sync>;

/// Whatever is inlined into `body` is compiled as by [`accelerated`](crate::simd::accelerated), with no further call.
#[inline(always)]
pub fn step(body: impl Fn(&mut Wave, &mut Bus) -> Outcome + Send + Sync + 'static) -> Step {
    // A closure has the features of the function that it is written in.
    #[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt")]
    fn with_features(body: impl Fn(&mut Wave, &mut Bus) -> Outcome + Send + Sync + 'static) -> Step {
        Box::new(move |wave, bus| body(wave, bus))
    }
    // SAFETY: `host_is_supported` was checked.
    unsafe { with_features(body) }
}

/// A step that touches only registers.
pub fn register_step(body: impl Fn(&mut Wave) + Send + Sync + 'static) -> Step {
    step(
        #[inline(always)]
        move |wave, _| {
            body(wave);
            Ok(())
        },
    )
}

pub enum Instruction {
    /// It only affects timing.
    Nothing,
    Step(Step),
    /// It ends a block.
    Transfer(Transfer),
}

/// Decodes the disassembler's `text` for the instruction that starts with `word` and ends at address `next`.
pub fn decode(arch: Arch, text: &str, word: u32, next: u64) -> Decoded<(Class, Instruction)> {
    if let Some((x, y)) = text.split_once("::") {
        let step = vector::decode_dual([x, y].map(|half| Statement::parse(arch, half, word)))?;
        return Ok((Class::Vector, Instruction::Step(step)));
    }
    let mut statement = Statement::parse(arch, text, word);
    if only_affects_timing(statement.name) {
        return Ok((Class::Wait, Instruction::Nothing));
    }
    if let Some(step) = memory::decode_cache_control(&statement) {
        return Ok((Class::Wait, Instruction::Step(step)));
    }
    if let Some((class, transfer)) = scalar::decode_transfer(&statement, next)? {
        return Ok((class, Instruction::Transfer(transfer)));
    }
    let (class, step) = match statement.name.split_once('_').unwrap_or_default() {
        ("s", rest) if rest.starts_with("load_") => (Class::ScalarMemory, memory::decode_scalar_load(&mut statement)?),
        ("s", _) => scalar::decode(&statement, next)?,
        ("v", _) => vector::decode(&mut statement)?,
        ("ds", _) => (Class::Lds, memory::decode_lds(&mut statement)?),
        ("buffer", _) => (Class::Global, memory::decode_buffer_access(&mut statement)?),
        _ => memory::decode_vector_access(&mut statement)?,
    };
    statement.finish()?;
    Ok((class, Instruction::Step(step)))
}

fn only_affects_timing(name: &str) -> bool {
    const NAMES: [&str; 19] = [
        "s_nop",
        "s_delay_alu",
        "s_clause",
        "s_setprio",
        "s_set_inst_prefetch_distance",
        "s_wait_idle",
        "s_wakeup",
        "s_version",
        "s_incperflevel",
        "s_decperflevel",
        "s_ttracedata",
        "s_ttracedata_imm",
        "s_icache_inv",
        "s_dcache_wb",
        "s_dcache_wb_vol",
        "s_gl1_inv",
        "v_nop",
        "v_pipeflush",
        "ds_nop",
    ];
    NAMES.contains(&name) || name.starts_with("s_waitcnt")
}
