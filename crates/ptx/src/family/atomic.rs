//! `atom` and `red`.
//!
//! PCIe carries only integer add, exchange and compare-and-swap, and GPUs other than CDNA3 drop any other atomic on
//! managed or page-locked memory. So there the others are loops, unless the address is known to be on the device.

use super::ordering::{ORDERS, Order, Scope};
use super::{Rule, hint};
use crate::decode::{Address, Decoder, Destinations, Done, Effect};
use crate::diagnostic::Result;
use crate::ir::{AddressSpace, Ty, Value};
use crate::lower::Emitter;
use crate::syntax::Type::{self, *};
use crate::syntax::{Base, Name, Space};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation {
    Add,
    Min,
    Max,
    CompareExchange,
    Exchange,
    /// One that LLVM has under this name, for these types.
    Integer(&'static str, &'static [Type]),
}

const OPERATIONS: [(&str, Operation); 10] = [
    ("add", Operation::Add),
    ("min", Operation::Min),
    ("max", Operation::Max),
    ("and", Operation::Integer("and", &[B32, B64])),
    ("or", Operation::Integer("or", &[B32, B64])),
    ("xor", Operation::Integer("xor", &[B32, B64])),
    ("inc", Operation::Integer("uinc_wrap", &[U32])),
    ("dec", Operation::Integer("udec_wrap", &[U32])),
    ("cas", Operation::CompareExchange),
    ("exch", Operation::Exchange),
];

/// 2^-101. Adding at least this much gives the same sum whether or not subnormals are flushed.
const SMALLEST_ORDINARY_ADDEND: u32 = 26 << 23;

pub fn rule(opcode: &str) -> Option<Rule> {
    matches!(opcode, "atom" | "red").then_some(atomic)
}

fn atomic(d: &mut Decoder<'_>) -> Result<Done> {
    let returns = d.opcode() == "atom";
    let (order, scope) = (d.choice(if returns { &ORDERS } else { &ORDERS[..2] }), Scope::take(d)?);
    d.since(if order.is_some() { 70 } else { scope.map_or(20, |_| 60) })?;
    let operation = d.one_of(if returns { &OPERATIONS } else { &OPERATIONS[..8] })?;
    let space = d.space(&[Space::Global, Space::Shared]);
    let lanes = d.choice(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1);
    let ty = operand_type(d, operation, lanes)?;

    let results = if returns { d.destination_vector(ty, lanes)? } else { Destinations::new() };
    let (address, operands) = (d.address(space)?, d.source_vector(ty, lanes)?);
    d.ensure(matches!(address.space, Space::Generic | Space::Global | Space::Shared), "needs global or shared memory")?;
    let replacement = if operation == Operation::CompareExchange { Some(d.source(ty)?) } else { None };
    if replacement.is_none() && address.space != Space::Shared {
        hint::cache_policy(d)?;
    }

    d.effect(Effect::Varying);
    d.effect(Effect::Writes);
    if returns {
        d.effect(Effect::Polls);
    }
    if ty == F32 && address.space != Space::Global || matches!(ty, BF16 | BF16x2) {
        d.effect(Effect::KeepsSubnormals);
    }
    let scope =
        if address.space == Space::Shared && order.is_none() { Scope::Block } else { scope.unwrap_or(Scope::Device) };
    d.emit(|e| {
        let (pointer, replacement) =
            (e.in_each_lane(e.pointer(address)), replacement.map(|replacement| e.get(replacement)));
        let is_on_device = address.space == Space::Shared || is_device_variable(e, address);
        for (lane, operand) in e.get_all(&operands).into_iter().enumerate() {
            let pointer = e.offset(pointer, lane as u32 * ty.bytes());
            let (is_shared, pointer) = (e.is_in_space(pointer, AddressSpace::Shared), e.reach(pointer));
            let cell = Cell { e, pointer, is_shared, scope, order: order.unwrap_or(Order::Relaxed), is_on_device };
            let old = match replacement {
                Some(replacement) => e.compare_exchange(pointer, operand, replacement, scope, cell.order),
                None => cell.modify(operation, ty, operand),
            };
            results.get(lane).into_iter().for_each(|&result| e.set(result, old));
        }
    })
}

/// Whether the address is in a variable of the module that is not managed.
fn is_device_variable(e: &Emitter<'_>, address: Address) -> bool {
    let name = match address.base {
        Base::Name(name) | Base::Indexed(name, _) => Some(name),
        Base::Register(register) => e.function.pointee(register),
        Base::Zero => None,
    };
    let (Some(Name::Module(id)), contents) = (name, e.unit.program.contents) else { return false };
    contents.variable_indices.get(&contents.symbols[id].name).is_some_and(|&index| !contents.variables[index].managed)
}

fn operand_type(d: &mut Decoder<'_>, operation: Operation, lanes: usize) -> Result<Type> {
    let ty = d.ty(match (operation, lanes) {
        (Operation::Add, 1) => &[U32, S32, U64, F32, F64, F16, F16x2, BF16, BF16x2],
        (Operation::Add, _) => &[F32, F16, F16x2, BF16, BF16x2],
        (Operation::Min | Operation::Max, 1) => &[U32, S32, U64, S64],
        (Operation::Min | Operation::Max, _) => &[F16, F16x2, BF16, BF16x2],
        (_, 2..) => return Err(d.invalid("this operation has no vector form")),
        (Operation::CompareExchange, _) => &[B16, B32, B64, B128],
        (Operation::Exchange, _) => &[B32, B64, B128],
        (Operation::Integer(_, types), _) => types,
    })?;
    if matches!(ty, F16 | F16x2 | BF16 | BF16x2) {
        d.require("noftz")?;
    }
    d.since(match ty {
        _ if lanes > 1 => 90,
        BF16 | BF16x2 | B128 => 90,
        F16 | B16 => 70,
        F16x2 | F64 => 60,
        _ => 20,
    })?;
    d.ensure(ty.bits() * lanes as u32 <= 128, "this vector is too long")?;
    if ty == B128 || lanes > 1 && operation != Operation::Add { Err(d.newer()) } else { Ok(ty) }
}

/// The memory that an atomic works on. Every operation returns the old value.
struct Cell<'e, 'a> {
    e: &'e Emitter<'a>,
    pointer: Value,
    is_shared: Value,
    scope: Scope,
    order: Order,
    is_on_device: bool,
}

impl Cell<'_, '_> {
    fn modify(&self, operation: Operation, ty: Type, operand: Value) -> Value {
        let e = self.e;
        let name = match (operation, ty) {
            (Operation::Add, F32) => return self.add_single(operand),
            (Operation::Add, F16 | F16x2) => return self.update(operand.ty, |old| e.binary("fadd", old, operand)),
            (Operation::Add, BF16 | BF16x2) => return self.update(operand.ty, |old| add_bfloat(e, old, operand)),
            (Operation::Add, F64) => "fadd",
            (Operation::Add, _) => "add",
            (Operation::Min, S32 | S64) => "min",
            (Operation::Min, _) => "umin",
            (Operation::Max, S32 | S64) => "max",
            (Operation::Max, _) => "umax",
            (Operation::Exchange | Operation::CompareExchange, _) => "xchg",
            (Operation::Integer(name, _), _) => name,
        };
        self.apply(name, operand)
    }

    /// One of LLVM's `atomicrmw` operations.
    fn apply(&self, name: &str, operand: Value) -> Value {
        let &Self { e, pointer, scope, order, is_on_device, .. } = self;
        if !is_on_device && !e.unit.is_cdna3() && !matches!(name, "add" | "xchg") {
            return self.update(operand.ty, |old| combine(e, name, old, operand));
        }
        // LLVM turns an `add` of 0 into an `or`, and that into a load only if it releases nothing.
        let releases = matches!(order, Order::Release | Order::AcquireRelease);
        let operand = if name == "add" && releases && !is_on_device {
            e.value(operand.ty, format_args!("call {} asm \"\", \"=v,0\"({operand})", operand.ty))
        } else {
            operand
        };
        let place = if is_on_device { ", !amdgpu.no.fine.grained.memory !0" } else { "" };
        let old = e.value(operand.ty, format_args!("atomicrmw {name} {pointer}, {operand} {scope} {order}{place}"));
        e.after(order);
        old
    }

    /// NVIDIA flushes subnormals in global memory but not in shared memory. AMD's rule depends on the processor.
    fn add_single(&self, addend: Value) -> Value {
        let e = self.e;
        let magnitude = |value| e.and(e.bits(value), i32::MAX);
        let flush = |value| {
            let zero = e.bitcast(e.and(e.bits(value), i32::MIN), Ty::F32);
            e.select(e.icmp("ult", magnitude(value), 1 << 23), zero, value)
        };
        if self.pointer.ty == Ty::Pointer(AddressSpace::Shared) {
            return self.apply("fadd", addend);
        }
        let is_ordinary = e.icmp("uge", magnitude(addend), SMALLEST_ORDINARY_ADDEND);
        let flush = |value| e.select(self.is_shared, value, flush(value));
        e.if_else(
            is_ordinary,
            || self.apply("fadd", addend),
            || self.update(Ty::F32, |old| flush(e.binary("fadd", flush(old), flush(addend)))),
        )
    }

    fn update(&self, ty: Ty, change: impl FnOnce(Value) -> Value) -> Value {
        self.e.update_atomic(self.pointer, ty, self.scope, self.order, change)
    }
}

/// What the `atomicrmw` operation `name` leaves in memory.
fn combine(e: &Emitter<'_>, name: &str, old: Value, operand: Value) -> Value {
    match name {
        "min" | "max" => e.intrinsic(&format!("s{name}"), &[old, operand]),
        "umin" | "umax" => e.intrinsic(name, &[old, operand]),
        "uinc_wrap" => e.select(e.icmp("ult", old, operand), e.add(old, 1), 0),
        "udec_wrap" => e.intrinsic("umin", &[e.sub(old, 1), operand]),
        _ => e.binary(name, old, operand),
    }
}

/// Adds in f32, which is precise enough that rounding twice does no harm.
fn add_bfloat(e: &Emitter<'_>, a: Value, b: Value) -> Value {
    let add = |(a, b)| {
        let widen = |half| e.bitcast(e.shl(e.zext(half, Ty::I32), 16), Ty::F32);
        let sum = e.binary("fadd", widen(a), widen(b));
        let rounded = e.add(e.bits(sum), e.add(e.and(e.lshr(e.bits(sum), 16), 1), 0x7fff));
        e.select(e.fcmp("ord", sum, sum), e.zext(e.lshr(rounded, 16), Ty::I16), 0x7fff)
    };
    e.vector(&e.elements(a).into_iter().zip(e.elements(b)).map(add).collect::<Vec<_>>())
}
