//! `suld`, `sust` and `sured`, which address a surface's rows in bytes.

use super::{Geometry, Location};
use crate::decode::{Decoder, Done, Effect};
use crate::diagnostic::Result;
use crate::family::ordering::{Order, Scope};
use crate::family::runtime;
use crate::ir::{Ty, Value};
use crate::layouts::Fault;
use crate::lower::{Emitter, ir_type};
use crate::syntax::Type::*;

/// What happens outside the surface.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outside {
    Trap,
    Clamp,
    Zero,
}

pub fn access(d: &mut Decoder<'_>) -> Result<Done> {
    if d.flag("p") {
        return Err(d.unsupported("only the unformatted `.b` accesses, which CUDA C makes, are implemented"));
    }
    d.require("b")?;
    let geometry = Geometry::take(d)?;
    d.ensure(!geometry.is_cube, "a cubemap is addressed as `.a2d`")?;
    let outside = d.one_of(&[("trap", Outside::Trap), ("clamp", Outside::Clamp), ("zero", Outside::Zero)])?;
    if outside == Outside::Trap {
        d.effect(Effect::Exits);
        d.effect(Effect::Faults);
    }
    if d.opcode() == "sured" {
        return reduce(d, geometry, outside);
    }
    let (lanes, ty) = (d.lanes(), d.ty(&[B8, B16, B32, B64])?);
    let (whole, bytes) = (ir_type(ty).vector(lanes as u32), ty.bytes() * lanes as u32);
    d.ensure(bytes <= 16, "this vector is too long")?;
    if d.opcode() == "suld" {
        d.any(&["ca", "cg", "cs", "cv"]);
        let (results, location) = (d.loaded_vector(ty, lanes)?, geometry.operand(d, S32)?);
        return d.emit(|e| {
            let (place, is_inside) = locate(e, &location, bytes, outside);
            e.set_all(
                &results,
                &e.elements(e.if_else(is_inside, || e.load(whole, place, bytes), || Value::zero(whole))),
            );
        });
    }
    d.any(&["wb", "cg", "cs", "wt"]);
    let (location, values) = (geometry.operand(d, S32)?, d.stored_vector(ty, lanes)?);
    d.emit(|e| {
        let (place, is_inside) = locate(e, &location, bytes, outside);
        e.when(is_inside, || e.store(e.vector(&e.get_all(&values)), place, bytes));
    })
}

fn reduce(d: &mut Decoder<'_>, geometry: Geometry, outside: Outside) -> Result<Done> {
    let operation = d.any(&["add", "min", "max", "and", "or"]).ok_or_else(|| d.invalid("needs an operation"))?;
    let ty = d.ty(if matches!(operation, "and" | "or") { &[B32] } else { &[U32, S32, U64, S64] })?;
    let (location, value) = (geometry.operand(d, S32)?, d.source_vector(ty, 1)?[0]);
    let sign = if matches!(operation, "min" | "max") && !ty.is_signed() { "u" } else { "" };
    d.emit(|e| {
        let ((place, is_inside), value) = (locate(e, &location, ty.bytes(), outside), e.get(value));
        let instruction =
            format_args!("atomicrmw {sign}{operation} {place}, {value} {} {}", Scope::Device, Order::Relaxed);
        e.when(is_inside, || e.value(value.ty, instruction));
    })
}

/// The address of `bytes` at a location, and whether they are to be accessed.
fn locate(e: &Emitter<'_>, location: &Location, bytes: u32, outside: Outside) -> (Value, Value) {
    let (image, level) = (location.handle.image(e), Value::i32(0));
    let mut indices = [Value::i32(0), Value::i32(0), location.layer.map_or(Value::i32(0), |layer| e.get(layer))];
    indices.iter_mut().zip(e.get_all(&location.coordinates)).for_each(|(index, coordinate)| *index = coordinate);
    let row_bytes = e.mul(image.size(level, 0), image.element_bytes());
    let last = [e.sub(row_bytes, bytes), e.sub(image.size(level, 1), 1), e.sub(image.size(level, 2), 1)];
    let mut is_inside = Value::TRUE;
    for (index, last) in indices.iter_mut().zip(last) {
        if outside == Outside::Clamp {
            *index = e.intrinsic("smin", &[e.intrinsic("smax", &[*index, Value::i32(0)]), last]);
        }
        is_inside = e.and(is_inside, e.and(e.icmp("sge", *index, 0), e.icmp("sle", *index, last)));
    }
    if outside == Outside::Trap {
        e.when(e.not(is_inside), || runtime::fail(e, Fault::OutsideSurface));
    }
    indices[0] = e.and(indices[0], Value::from_bits(Ty::I32, u64::from(bytes).wrapping_neg()));
    (image.place(level, indices), is_inside)
}
