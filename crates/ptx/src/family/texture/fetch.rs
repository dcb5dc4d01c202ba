//! `tex` and `tld4`.

use std::mem::offset_of;

use super::image::{ImageAt, TEXEL};
use super::sample::Point;
use super::{Geometry, Location};
use crate::decode::{Decoder, Done, Effect, Source, Sources};
use crate::diagnostic::Result;
use crate::ir::{Ty, Value, Values};
use crate::layouts::Image;
use crate::syntax::OperandKind;
use crate::syntax::Type::{self, *};

/// Which elements make the result.
enum Choice {
    BaseLevel,
    Level(Source),
    /// The level follows from how fast the coordinates change in two directions.
    Gradients(Vec<Sources>),
    /// One channel of four elements.
    Gather(u32),
}

pub fn fetch(d: &mut Decoder<'_>) -> Result<Done> {
    let geometry = Geometry::take(d)?;
    let is_gather = d.opcode() == "tld4";
    let ty = d.ty(if is_gather { &[U32, S32, F32] } else { &[U32, S32, F32, F16, F16x2] })?;
    let coordinate_type = d.ty(if is_gather || geometry.is_cube { &[F32] } else { &[S32, F32] })?;
    let count = if ty == F16x2 { 2 } else { 4 };
    d.require(if count == 2 { "v2" } else { "v4" })?;
    let (vector, is_resident) = d.operand_and_predicate()?;
    let results =
        d.elements(vector, count)?.iter().map(|part| d.as_destination(part, ty)).collect::<Result<Vec<_>>>()?;
    let location = geometry.operand(d, coordinate_type)?;
    let choice = if is_gather {
        d.ensure(geometry.is_cube || geometry.axes == 2, "needs a texture of two dimensions")?;
        Choice::Gather(d.one_of(&[("r", 0), ("g", 1), ("b", 2), ("a", 3)])?)
    } else {
        match d.any(&["base", "level", "grad"]) {
            Some("level") => Choice::Level(d.source(coordinate_type)?),
            Some("grad") if geometry.is_cube => return Err(d.unsupported("gradients on a cubemap are not implemented")),
            Some("grad") => Choice::Gradients(vec![vector_of(d, geometry, F32)?, vector_of(d, geometry, F32)?]),
            _ => Choice::BaseLevel,
        }
    };
    let has_offsets = matches!(d.remaining().first().map(|operand| operand.kind), Some(OperandKind::Vector(_)));
    let offsets = if has_offsets && !geometry.is_cube { vector_of(d, geometry, S32)? } else { Sources::new() };
    if d.optional_source(F32)?.is_some() {
        return Err(d.unsupported("depth textures come only from graphics interoperation"));
    }
    d.effect(Effect::KeepsSubnormals);
    d.emit(|e| {
        let image = location.handle.image(e);
        let point = point(image, geometry, &location, &offsets);
        let texel =
            if coordinate_type == S32 { by_index(image, &point, &choice) } else { by_position(image, &point, &choice) };
        let halves = || e.cast("fptrunc", e.bitcast(texel, Ty::F32.vector(4)), Ty::F16.vector(4));
        let values = match ty {
            F16 => halves(),
            F16x2 => e.bitcast(halves(), Ty::I32.vector(2)),
            _ => texel,
        };
        e.set_all(&results, &e.elements(values));
        e.set(is_resident, Value::TRUE);
    })
}

/// Takes a vector with an element for each axis, and perhaps padding.
fn vector_of(d: &mut Decoder<'_>, geometry: Geometry, ty: Type) -> Result<Sources> {
    let mut parts = d.source_vector(ty, geometry.axes.next_power_of_two())?;
    parts.truncate(geometry.axes);
    Ok(parts)
}

fn point(image: ImageAt<'_, '_>, geometry: Geometry, location: &Location, offsets: &[Source]) -> Point {
    let e = image.e;
    let last_layer = || e.intrinsic("usub.sat", &[image.word(offset_of!(Image, layers)), Value::i32(1)]);
    let slice = location.layer.map_or(Value::i32(0), |layer| e.intrinsic("umin", &[e.get(layer), last_layer()]));
    let mut coordinates = e.get_all(&location.coordinates);
    // NVIDIA's hardware samples a line as an image one element high, at its edge. A border there shows.
    if geometry.axes == 1 && !geometry.is_layered {
        coordinates.push(Value::zero(coordinates[0].ty));
    }
    if geometry.is_cube {
        return image.on_cube(&coordinates, slice);
    }
    let offsets = (0..coordinates.len()).map(|axis| offsets.get(axis).map_or(Value::i32(0), |&offset| e.get(offset)));
    Point { coordinates, offsets: offsets.collect(), slice }
}

/// Integer coordinates are neither filtered nor brought into the image.
fn by_index(image: ImageAt<'_, '_>, point: &Point, choice: &Choice) -> Value {
    let e = image.e;
    let mut indices = [Value::i32(0), Value::i32(0), point.slice];
    indices
        .iter_mut()
        .zip(point.coordinates.iter().zip(&point.offsets))
        .for_each(|(index, (&at, &offset))| *index = e.add(at, offset));
    let level = if let &Choice::Level(level) = choice { e.get(level) } else { Value::i32(0) };
    let exists = e.icmp("ult", level, image.word(offset_of!(Image, level_count)));
    e.if_else(exists, || image.texel(level, indices, Value::zero(TEXEL)), || Value::zero(TEXEL))
}

fn by_position(image: ImageAt<'_, '_>, point: &Point, choice: &Choice) -> Value {
    let e = image.e;
    let squared_length = |gradient: &Sources| {
        let scaled = e
            .get_all(gradient)
            .into_iter()
            .enumerate()
            .map(|(axis, step)| e.binary("fmul", step, image.scale(Value::i32(0), axis)));
        scaled.fold(Value::zero(Ty::F32), |sum, step| e.intrinsic("fma", &[step, step, sum]))
    };
    match choice {
        Choice::BaseLevel => image.sample(Value::i32(0), point),
        &Choice::Level(detail) => image.sample_levels(e.get(detail), point),
        Choice::Gradients(gradients) => {
            let longest = e.intrinsic("maxnum", &gradients.iter().map(squared_length).collect::<Values>());
            image.sample_levels(e.binary("fmul", e.intrinsic("log2", &[longest]), 0.5), point)
        }
        &Choice::Gather(channel) => image.gather(point, channel),
    }
}
