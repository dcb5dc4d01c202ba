//! A decoded instruction, and the choice of the family that decodes it.

use smallvec::SmallVec;

use crate::memory::{self, Bus};
use crate::scalar::{self, Transfer};
use crate::syntax::{Decoded, Statement, unsupported};
use crate::waits::Effect;
use crate::wave::{Context, Wave};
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

/// What an instruction does. One that only affects timing has no steps.
pub struct Instruction {
    pub class: Class,
    pub steps: Vec<Step>,
    /// `Some` if it ends a block.
    pub transfer: Option<Transfer>,
    pub effect: Effect,
}

/// Decodes the disassembler's `text` for the instruction that starts with `word` and ends at address `next`.
pub fn decode(arch: Arch, context: Context, text: &str, word: u32, next: u64) -> Decoded<Instruction> {
    let parse = |text| {
        let mut statement = Statement::parse(arch, text, word);
        statement.context = context;
        statement
    };
    let mut statements: SmallVec<[_; 2]> = text.split("::").map(parse).collect();
    let effect = Effect::of(&statements);
    let mut transfer = None;
    let (class, steps) = match &mut statements[..] {
        [x, y] => (Class::Vector, vector::decode_dual([x, y])?),
        [statement] if only_affects_timing(statement.name) => (Class::Wait, Vec::new()),
        [statement] => match scalar::decode_transfer(statement, next)? {
            Some((class, found)) => {
                transfer = Some(found);
                (class, Vec::new())
            }
            None => {
                let (class, steps) = decode_steps(statement, next)?;
                let changes_context = class == Class::Mode || statement.name.starts_with("s_set_gpr_idx");
                transfer = changes_context.then_some(Transfer::Next);
                (class, steps)
            }
        },
        _ => return unsupported(text),
    };
    Ok(Instruction { class, steps, transfer, effect })
}

fn decode_steps(statement: &mut Statement, next: u64) -> Decoded<(Class, Vec<Step>)> {
    let one = |(class, step)| (class, vec![step]);
    if let Some(step) = memory::decode_cache_control(statement) {
        return Ok(one((Class::Wait, step)));
    }
    let decoded = match statement.name.split_once('_').unwrap_or_default() {
        (family, _) if family == "v" || vector::runs_scalar_instruction(statement.name) => vector::decode(statement)?,
        ("s", rest) if rest.starts_with("load_") => one((Class::ScalarMemory, memory::decode_scalar_load(statement)?)),
        ("s", _) => one(scalar::decode(statement, next)?),
        ("ds", _) => one((Class::Lds, memory::decode_lds(statement)?)),
        ("buffer", _) => one((Class::Global, memory::decode_buffer_access(statement)?)),
        _ => one(memory::decode_vector_access(statement)?),
    };
    statement.finish().map(|()| decoded)
}

fn only_affects_timing(name: &str) -> bool {
    const NAMES: [&str; 18] = [
        "s_nop",
        "s_delay_alu",
        "s_clause",
        "s_setprio",
        "s_set_inst_prefetch_distance",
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
    // A split barrier is met at its wait. HIP sets up a hardware grid barrier, which no kernel here can then use.
    NAMES.contains(&name)
        || matches!(name, "s_barrier_signal" | "ds_gws_init")
        || name.starts_with("s_wait")
        || name.starts_with("s_prefetch")
}
