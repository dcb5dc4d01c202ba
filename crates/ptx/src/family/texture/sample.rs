//! From coordinates to elements: addressing modes, filtering, levels of detail and the faces of a cube.

use std::mem::offset_of;

use super::image::{ImageAt, TEXEL};
use crate::ir::{IntoValue, Ty, Value, Values};
use crate::layouts::Image;
use crate::lower::Emitter;

/// Values of `CUaddress_mode`. The fourth is the border, which leaves an index as it is.
const WRAP: u32 = 0;
const CLAMP: u32 = 1;
const MIRROR: u32 = 2;
/// NVIDIA's hardware blends in steps of 1/256.
const WEIGHT_STEPS: f64 = 256.0;
const COLOUR: Ty = Ty::FloatVector(4, 32);

/// A place in an image of any level.
#[derive(Clone)]
pub struct Point {
    /// One `float` for each axis.
    pub coordinates: Values,
    /// In elements, one for each axis.
    pub offsets: Values,
    /// The layer or face, if the image has fewer than three axes.
    pub slice: Value,
}

/// The elements on either side of a coordinate, and the weight of the second.
struct Neighbours {
    indices: [Value; 2],
    weight: Value,
}

fn float(value: f64) -> Value {
    value.into_value(Ty::F32)
}

fn floor(e: &Emitter<'_>, value: Value) -> (Value, Value) {
    let whole = e.intrinsic("floor", &[value]);
    (e.call(Ty::I32, "llvm.fptosi.sat.i32.f32", &[whole]), e.binary("fsub", value, whole))
}

fn clamp(e: &Emitter<'_>, value: Value, least: Value, most: Value) -> Value {
    e.intrinsic("minnum", &[e.intrinsic("maxnum", &[value, least]), most])
}

fn in_steps(e: &Emitter<'_>, weight: Value) -> Value {
    let steps = e.intrinsic("floor", &[e.intrinsic("fma", &[weight, float(WEIGHT_STEPS), float(0.5)])]);
    e.binary("fmul", steps, 1.0 / WEIGHT_STEPS)
}

/// An element with no weight must not count even if it is infinite.
fn blend(e: &Emitter<'_>, first: Value, second: Value, weight: Value) -> Value {
    let part = |texel, weight| e.binary("fmul", e.bitcast(texel, COLOUR), e.vector(&[weight; 4]));
    let sum = e.binary("fadd", part(first, e.binary("fsub", float(1.0), weight)), part(second, weight));
    e.select(e.fcmp("oeq", weight, 0.0), first, e.select(e.fcmp("oeq", weight, 1.0), second, e.bitcast(sum, TEXEL)))
}

impl ImageAt<'_, '_> {
    pub fn border(self) -> Value {
        self.field(TEXEL, offset_of!(Image, border))
    }

    /// Brings an index into the image, unless the axis has a border.
    fn address(self, level: Value, axis: usize, index: Value) -> Value {
        let (mode, size) = (self.word(offset_of!(Image, address_modes) + 4 * axis), self.size(level, axis));
        self.e.helper("texture_address", Ty::I32, &[mode, size, index], |e, given| {
            let (mode, size, index) = (given[0], given[1], given[2]);
            let is = |wanted| e.icmp("eq", mode, wanted);
            let repeated = || {
                let period = e.select(is(MIRROR), e.shl(size, 1), size);
                let rest = e.binary("srem", index, period);
                let rest = e.select(e.icmp("slt", rest, 0), e.add(rest, period), rest);
                e.select(e.icmp("ult", rest, size), rest, e.sub(e.sub(period, 1), rest))
            };
            let clamped = e.intrinsic("smin", &[e.intrinsic("smax", &[index, Value::i32(0)]), e.sub(size, 1)]);
            e.if_else(e.or(is(WRAP), is(MIRROR)), repeated, || e.select(is(CLAMP), clamped, index))
        })
    }

    /// What a coordinate is multiplied by to count elements.
    pub fn scale(self, level: Value, axis: usize) -> Value {
        self.e.select(self.has(Image::NORMALIZED), self.e.cast("uitofp", self.size(level, axis), Ty::F32), 1.0)
    }

    /// With `between`, the elements whose centres enclose the point. Otherwise the first is the one that holds it.
    fn neighbours(self, level: Value, point: &Point, between: bool) -> Vec<Neighbours> {
        let e = self.e;
        let along = |(axis, (&coordinate, &offset)): (usize, (&Value, &Value))| {
            let position = e.binary("fmul", coordinate, self.scale(level, axis));
            let position = if between { e.binary("fsub", position, 0.5) } else { position };
            // Far enough from the ends of an integer that adding to the index cannot overflow.
            let (index, weight) =
                floor(e, clamp(e, e.select(e.fcmp("ord", position, position), position, 0.0), float(-1e9), float(1e9)));
            let indices = [0, 1].map(|step| self.address(level, axis, e.add(e.add(index, offset), step)));
            Neighbours { indices, weight: in_steps(e, weight) }
        };
        point.coordinates.iter().zip(&point.offsets).enumerate().map(along).collect()
    }

    /// Bit `n` of `corner` chooses the neighbour along axis `n`.
    fn corner(self, level: Value, neighbours: &[Neighbours], slice: Value, corner: usize) -> Value {
        let mut indices = [Value::i32(0), Value::i32(0), slice];
        neighbours.iter().enumerate().for_each(|(axis, along)| indices[axis] = along.indices[corner >> axis & 1]);
        self.texel(level, indices, self.border())
    }

    /// The filtered value in one level.
    pub fn sample(self, level: Value, point: &Point) -> Value {
        let e = self.e;
        let nearest = || self.corner(level, &self.neighbours(level, point, false), point.slice, 0);
        let linear = || {
            let (axes, fixed) = (point.coordinates.len(), [self.handle, level, point.slice]);
            let arguments: Values = fixed.iter().chain(&point.coordinates).chain(&point.offsets).copied().collect();
            e.rare_helper(&format!("filter{axes}"), TEXEL, &arguments, |e, given| {
                let (coordinates, offsets) = given[fixed.len()..].split_at(axes);
                let (image, point) = (
                    ImageAt { e, handle: given[0] },
                    Point { coordinates: coordinates.into(), offsets: offsets.into(), slice: given[2] },
                );
                let neighbours = image.neighbours(given[1], &point, true);
                let corners: Values =
                    (0..1 << axes).map(|corner| image.corner(given[1], &neighbours, point.slice, corner)).collect();
                let halve = |texels: Values, along: &Neighbours| {
                    texels.chunks(2).map(|pair| blend(e, pair[0], pair[1], along.weight)).collect()
                };
                neighbours.iter().fold(corners, halve)[0]
            })
        };
        e.if_else(self.has(Image::LINEAR), linear, nearest)
    }

    /// The filtered value at a level of detail.
    pub fn sample_levels(self, detail: Value, point: &Point) -> Value {
        let e = self.e;
        let setting = |offset| self.field(Ty::F32, offset);
        let (range, last) = (offset_of!(Image, level_range), e.sub(self.word(offset_of!(Image, level_count)), 1));
        let detail = clamp(
            e,
            e.binary("fadd", detail, setting(offset_of!(Image, level_bias))),
            setting(range),
            setting(range + 4),
        );
        let (level, weight) = floor(e, clamp(e, detail, float(0.0), e.cast("uitofp", last, Ty::F32)));
        let blends = self.has(Image::LINEAR_LEVELS);
        let rounds_up = e.and(e.not(blends), e.fcmp("oge", weight, 0.5));
        let first = self.sample(e.add(level, e.zext(rounds_up, Ty::I32)), point);
        let both = || blend(e, first, self.sample(e.add(level, 1), point), in_steps(e, weight));
        e.if_else(e.and(blends, e.fcmp("ogt", weight, 0.0)), both, || first)
    }

    /// One channel of the four elements around a point, anticlockwise from the lower left.
    pub fn gather(self, point: &Point, channel: u32) -> Value {
        let (e, level) = (self.e, Value::i32(0));
        let neighbours = self.neighbours(level, point, true);
        e.vector(&[2, 3, 1, 0].map(|corner| e.extract(self.corner(level, &neighbours, point.slice, corner), channel)))
    }

    /// The point at which a direction meets a cube. `layer` chooses among cubes.
    pub fn on_cube(self, direction: &[Value], layer: Value) -> Point {
        let e = self.e;
        let (x, y, z) = (direction[0], direction[1], direction[2]);
        let [along_x, along_y, along_z] = [x, y, z].map(|value| e.intrinsic("fabs", &[value]));
        let is_z = e.and(e.fcmp("oge", along_z, along_x), e.fcmp("oge", along_z, along_y));
        let is_y = e.fcmp("oge", along_y, along_x);
        let choose = |for_x, for_y, for_z| e.select(is_z, for_z, e.select(is_y, for_y, for_x));
        let (major, negate) = (choose(x, y, z), |value| e.binary("fmul", value, -1.0));
        let is_back = e.fcmp("olt", major, 0.0);
        let signed = |value| e.select(is_back, negate(value), value);
        let on_face = [choose(signed(negate(z)), x, signed(x)), choose(negate(y), signed(z), negate(y))];
        let unit = |value| {
            e.intrinsic("fma", &[e.binary("fdiv", value, e.intrinsic("fabs", &[major])), float(0.5), float(0.5)])
        };
        // The direction has no unit, whether or not the object asks for normalised coordinates.
        let width = e.cast("uitofp", self.size(Value::i32(0), 0), Ty::F32);
        let scale = e.select(self.has(Image::NORMALIZED), float(1.0), width);
        let face = e.or(choose(Value::i32(0), Value::i32(2), Value::i32(4)), e.zext(is_back, Ty::I32));
        Point {
            coordinates: on_face.iter().map(|&value| e.binary("fmul", unit(value), scale)).collect(),
            offsets: Values::from_elem(Value::i32(0), 2),
            slice: e.add(e.mul(layer, 6), face),
        }
    }
}
