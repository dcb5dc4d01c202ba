//! The values of the special registers.

use std::mem::offset_of;

use super::ordering::{Order, Scope};
use super::{runtime, synchronize};
use crate::Slot;
use crate::decode::{Decoder, Effect};
use crate::diagnostic::Result;
use crate::ir::{AddressSpace, Role, Ty, Value};
use crate::layouts::RuntimeBlock;
use crate::lower::Emitter;
use crate::syntax::{Geometry, Lanes, Special, Type};

const AXES: [char; 3] = ['x', 'y', 'z'];
/// Offsets in the hidden kernel arguments.
const BLOCK_COUNTS: u32 = 0;
const BLOCK_SIZES: u32 = 12;
/// The offset in the dispatch packet of the size of a block's shared memory.
const GROUP_SEGMENT_SIZE: u32 = 28;
/// `%nwarpid` on sm_86.
const WARPS_PER_MULTIPROCESSOR: u32 = 48;
/// What cooperative groups need for their tiles of several warps.
const RESERVED_SHARED_BYTES: u32 = 288;
/// The `s_sendmsg_rtn` message that reads the constant-rate counter.
const GET_REALTIME: u32 = 131;

pub fn check(d: &mut Decoder<'_>, special: Special, ty: Type) -> Result<()> {
    d.ensure(
        ty.is_integer() && ty.bits() <= 64 || special == Special::Newer,
        "a special register needs an integer type",
    )?;
    match special {
        Special::Newer => return Err(if d.context.sm < 80 { d.invalid("needs a newer `.target`") } else { d.newer() }),
        Special::PerformanceCounter => return Err(d.unsupported("AMD GPUs do not have NVIDIA's performance counters")),
        Special::Geometry(Geometry::ThreadId, _) | Special::LaneId | Special::LaneMask(_) | Special::WarpId => {
            d.effect(Effect::Varying)
        }
        Special::Reserved { .. } | Special::ReservedSize => d.since(80)?,
        Special::Environment(1 | 2) => d.effect(Effect::GridSync),
        Special::Clock { .. } | Special::Timer { .. } => d.effect(Effect::Varying),
        _ => {}
    }
    Ok(())
}

/// The register's value, in 32 or 64 bits.
pub fn read(e: &Emitter<'_>, special: Special) -> Value {
    let half = |value, high| if high { e.lshr(value, 32) } else { value };
    match special {
        Special::Geometry(geometry, axis) => dimension(e, geometry, axis.into()),
        Special::LaneId => e.lane(),
        Special::LaneMask(lanes) => lane_mask(e, lanes),
        Special::WarpId => e.lshr(thread_index(e), 5),
        Special::WarpCount => Value::i32(WARPS_PER_MULTIPROCESSOR),
        Special::MultiprocessorId => multiprocessor(e),
        Special::MultiprocessorCount => multiprocessor_count(e),
        Special::GridId => e.call(Ty::I64, "llvm.amdgcn.dispatch.id", &[]),
        Special::Clock { high } => half(cycles(e), high),
        Special::Timer { high } => half(nanoseconds(e), high),
        Special::DynamicSharedSize => dynamic_shared_size(e),
        Special::TotalSharedSize => {
            let total = e.add(dynamic_shared_size(e), e.unit.program.footprint.static_shared_bytes);
            e.and(e.add(total, 127), -128)
        }
        Special::Reserved { end } => {
            let start = e.to_integer(e.unit.shared_memory("reserved memory", RESERVED_SHARED_BYTES.into(), 16));
            e.note_range(Role::SharedVariable, || [start, Value::i32(RESERVED_SHARED_BYTES)]);
            e.add(start, if end { RESERVED_SHARED_BYTES } else { 0 })
        }
        Special::ReservedSize => Value::i32(RESERVED_SHARED_BYTES),
        Special::Environment(number) => synchronize::environment(e, number),
        // `check` refuses these.
        Special::PerformanceCounter | Special::Newer => Value::undefined(Ty::I32),
    }
}

pub fn dimension(e: &Emitter<'_>, geometry: Geometry, axis: usize) -> Value {
    let Some(name) = AXES.get(axis) else { return Value::i32(0) };
    let required = e.unit.bounds.required_block.map(|block| block[axis]);
    let hidden = |ty: Ty, first: u32| {
        let bytes = ty.bits() / 8;
        e.zext(e.load_invariant(ty, e.offset(e.hidden_arguments(), first + bytes * axis as u32), bytes), Ty::I32)
    };
    let own = |name| e.call(Ty::I32, &format!("llvm.amdgcn.workitem.id.{name}"), &[]);
    match (geometry, required) {
        (Geometry::ThreadId, Some(1)) => Value::i32(0),
        (Geometry::ThreadId, _) => match e.viewpoint().filter(|_| axis < 2) {
            Some(viewpoint) => {
                e.thread_id_from(viewpoint, ['x', 'y'].map(own), dimension(e, Geometry::BlockSize, 0))[axis]
            }
            None => own(*name),
        },
        (Geometry::BlockId, _) => e.call(Ty::I32, &format!("llvm.amdgcn.workgroup.id.{name}"), &[]),
        (Geometry::BlockSize, Some(size)) => Value::i32(size),
        (Geometry::BlockSize, None) => hidden(Ty::I16, BLOCK_SIZES),
        (Geometry::GridSize, _) => hidden(Ty::I32, BLOCK_COUNTS),
    }
}

/// The number of threads in a block.
pub fn block_size(e: &Emitter<'_>) -> Value {
    (0..3).fold(Value::i32(1), |size, axis| e.mul(size, dimension(e, Geometry::BlockSize, axis)))
}

/// The thread's place in its block, with x counting fastest.
pub fn thread_index(e: &Emitter<'_>) -> Value {
    let outer = dimension(e, Geometry::ThreadId, 2);
    [1, 0].into_iter().fold(outer, |outer, axis| {
        e.add(e.mul(outer, dimension(e, Geometry::BlockSize, axis)), dimension(e, Geometry::ThreadId, axis))
    })
}

fn lane_mask(e: &Emitter<'_>, lanes: Lanes) -> Value {
    let from = |bits: i32| e.shl(Value::i32(bits as u32), e.lane());
    match lanes {
        Lanes::Equal => from(1),
        Lanes::AtOrAbove => from(-1),
        Lanes::Above => from(-2),
        Lanes::Below => e.not(from(-1)),
        Lanes::AtOrBelow => e.not(from(-2)),
    }
}

/// The hardware register, first bit and width of each field that says which compute unit a wave is on.
fn location_fields(e: &Emitter<'_>) -> &'static [(u32, u32, u32)] {
    match e.unit.generation() {
        9 if e.unit.is_cdna3() => &[(20, 0, 3), (4, 8, 8)],
        9 => &[(4, 8, 8)],
        _ => &[(23, 18, 3), (23, 16, 1), (23, 10, 4)],
    }
}

fn multiprocessor_count(e: &Emitter<'_>) -> Value {
    runtime::field(e, Ty::I32, offset_of!(RuntimeBlock, multiprocessors))
}

/// The hardware's numbers have gaps, and programs size tables by the count. So each takes an entry of a hash table.
fn multiprocessor(e: &Emitter<'_>) -> Value {
    let location = location_fields(e).iter().fold(Value::i32(0), |number, &(register, first, width)| {
        let field = e.call(Ty::I32, "llvm.amdgcn.s.getreg", &[Value::i32(register | first << 6 | (width - 1) << 11)]);
        e.or(e.shl(number, width), field)
    });
    let (key, count) = (e.add(location, 1), multiprocessor_count(e));
    let table = e.offset(e.runtime_block(), offset_of!(RuntimeBlock, multiprocessor_ids));
    let (start, tries) = (e.lshr(e.mul(key, 0x9e37_79b9_u32), 16), e.variable_from(Value::i32(0)));
    let index = || e.binary("urem", e.add(start, e.read(tries)), count);
    e.repeat(|| {
        e.write(tries, e.add(e.read(tries), 1));
        let entry = e.offset(table, e.zext(e.shl(index(), 2), Ty::I64));
        let seen = e.load_atomic(Ty::I32, entry, Scope::Device, Order::Relaxed);
        let claim = || e.compare_exchange(entry, Value::i32(0), key, Scope::Device, Order::Relaxed);
        let owner = e.if_else(e.icmp("eq", seen, 0), claim, || seen);
        e.and(e.and(e.icmp("ne", owner, 0), e.icmp("ne", owner, key)), e.icmp("ult", e.read(tries), count))
    });
    index()
}

pub fn nanoseconds(e: &Emitter<'_>) -> Value {
    let ticks = match e.unit.generation() {
        ..=10 => e.call(Ty::I64, "llvm.amdgcn.s.memrealtime", &[]),
        _ => e.call(Ty::I64, "llvm.amdgcn.s.sendmsg.rtn.i64", &[Value::i32(GET_REALTIME)]),
    };
    // The counter runs at 25 MHz up to CDNA2, and at 100 MHz since.
    e.mul(ticks, if e.unit.generation() == 9 && !e.unit.is_cdna3() { 40 } else { 10 })
}

/// RDNA3's own cycle counter has only 20 bits, so from there on this is a clock of 2 GHz.
fn cycles(e: &Emitter<'_>) -> Value {
    if e.unit.generation() <= 10 { e.call(Ty::I64, "llvm.amdgcn.s.memtime", &[]) } else { e.shl(nanoseconds(e), 1) }
}

pub fn dynamic_shared_size(e: &Emitter<'_>) -> Value {
    e.unit.reads_shared_size.set(true);
    if e.unit.variant.has_far_shared {
        return e.zext(e.to_integer(e.slot(Slot::DynamicSharedBytes, AddressSpace::Global)), Ty::I32);
    }
    let packet = e.call(Ty::Pointer(AddressSpace::Constant), "llvm.amdgcn.dispatch.ptr", &[]);
    let total = e.load_invariant(Ty::I32, e.offset(packet, GROUP_SEGMENT_SIZE), 4);
    e.sub(total, e.to_integer(e.unit.dynamic_shared_memory()))
}
