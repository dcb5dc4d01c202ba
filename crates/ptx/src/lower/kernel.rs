//! The kernel's own function: its parameters, attributes, start and end.

use super::frame::Frame;
use super::schedule::Scheduler;
use super::stretches::Division;
use super::{Emitter, Unit};
use crate::analysis::Stretches;
use crate::decode::Effect;
use crate::diagnostic::{Error, Kind};
use crate::family::matrix::Plan;
use crate::family::{newer, runtime, synchronize};
use crate::ir::{AddressSpace, Builder, Ty, Value, comma_separated};
use crate::syntax::Declaration;

/// ptxas raises a lower limit to this too.
const FEWEST_REGISTERS: u32 = 24;
/// AMD's calling convention and its matrix instructions need this many.
const FEWEST_FOR_CALLS_AND_MATRICES: u32 = 64;

pub fn define(unit: &Unit<'_>) {
    let (kernel, builder) = (unit.program.kernel(), Builder::new(&unit.module));
    if let Some(directive) = kernel.header.cluster_directive {
        let cause = format_args!("`.{}` is not supported: {}", directive.name, newer::ADVICE);
        unit.report(Error::new(Kind::Unsupported, directive.at, cause), kernel);
    }
    let (needed, room) = (unit.program.footprint.largest_local_bytes, unit.private_bytes());
    if needed > room {
        let cause =
            format_args!("a .local variable takes {needed} bytes, but {} has {room} for a thread", unit.target.gfx);
        unit.report(Error::new(Kind::Unsupported, kernel.header.at, cause), kernel);
    }
    let stretches = unit.has(Effect::TakesTurns).then(|| Stretches::of(unit.program));
    let scheduler = matches!(stretches, Some(None)).then(|| Scheduler::new(&builder));
    let stretches = stretches.flatten();
    let division = stretches.as_ref().map(|stretches| Division::new(&builder, stretches, kernel));
    let plan = (!unit.only_checks.get()).then(|| Plan::of(unit, &builder, stretches.as_ref())).flatten();
    unit.assumes_whole_waves.set(plan.is_some());
    let e = Emitter::new(
        &builder,
        unit,
        kernel,
        Frame::new(&builder, kernel, None, scheduler.as_ref()).of_kernel(division.as_ref(), plan.as_ref()),
    );

    let declarations = &kernel.header.parameters;
    let pointers: Vec<Value> = declarations.iter().map(|_| e.fresh(Ty::Pointer(AddressSpace::Constant))).collect();
    e.frame.place_parameters(&kernel.body, &pointers);
    e.locate_start();
    if unit.has(Effect::NamedBarrier) {
        synchronize::reset_barriers(&e);
    }
    e.take_far_page();
    e.begin_turns();
    if unit.variant.heeds_faults {
        e.when(runtime::had_failed(&e), || e.exit());
    }
    e.statements();
    e.end_turns();
    e.return_far_page();
    e.ret(None);

    let parameters = comma_separated(declarations.iter().zip(&pointers).map(parameter));
    let name = kernel.header.name;
    builder.finish(format_args!("protected amdgpu_kernel void @\"{name}\"({parameters}) #0 {}", attributes(unit)));
}

/// Each parameter is read in place, at the offset that its alignment gives it in PTX too.
fn parameter((declaration, pointer): (&Declaration<'_>, &Value)) -> String {
    let (size, align) = (declaration.layout.size, declaration.layout.align);
    format!("{} byref([{size} x i8]) align {align} {}", pointer.ty, pointer.bare())
}

/// A register limit is one for vector registers.
fn attributes(unit: &Unit<'_>) -> String {
    let most = unit.bounds.max_threads();
    let least = if unit.bounds.required_block.is_some() { most } else { 1 };
    // LLVM drops the barriers of a block that is one wave, and a debugger needs to see them.
    let most = if unit.variant.is_debug { most.max(2 * unit.target.wave_size) } else { most };
    // From gfx90a on, CDNA counts its accumulation registers too, and LLVM doubles the number for that.
    let shares = if unit.is_cdna3() || unit.target.gfx == "gfx90a" { 2 } else { 1 };
    let is_plain = unit.program.functions.len() == 1 && !unit.has(Effect::WarpAligned);
    let fewest = if is_plain { FEWEST_REGISTERS } else { FEWEST_FOR_CALLS_AND_MATRICES };
    // HIP refuses a cooperative launch that needs more of RDNA's registers than it counts.
    let is_counted_short = unit.has(Effect::GridSync) && unit.target.wave_size == 32 && most > 512;
    let limit = unit.bounds.max_registers.into_iter().chain(is_counted_short.then_some(128)).min();
    let registers = limit.map(|limit| format!(" \"amdgpu-num-vgpr\"=\"{}\"", limit.max(fewest) / shares));
    // With room for two waves LLVM uses no accumulation registers, out of which each sum would have to be copied.
    let waves =
        if shares == 2 && unit.reads_most_sums.get() && most <= 512 { " \"amdgpu-waves-per-eu\"=\"2\"" } else { "" };
    format!("\"amdgpu-flat-work-group-size\"=\"{least},{most}\"{waves}{}", registers.unwrap_or_default())
}
