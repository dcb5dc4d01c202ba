//! Reads the fields of an [`Image`], and its elements.

use std::mem::offset_of;

use crate::ir::{AddressSpace, Ty, Value};
use crate::layouts::{Image, ImageLevel};
use crate::lower::Emitter;

/// The four channels of an element, as the bits of their values.
pub const TEXEL: Ty = Ty::IntVector(4, 32);

#[derive(Clone, Copy)]
pub struct ImageAt<'e, 'a> {
    pub e: &'e Emitter<'a>,
    /// The object's handle.
    pub handle: Value,
}

impl ImageAt<'_, '_> {
    fn start(self) -> Value {
        self.e.to_pointer(self.handle, AddressSpace::Constant)
    }

    pub fn field(self, ty: Ty, offset: usize) -> Value {
        self.e.load_invariant(ty, self.e.offset(self.start(), offset), 4)
    }

    pub fn word(self, offset: usize) -> Value {
        self.field(Ty::I32, offset)
    }

    pub fn has(self, flag: u32) -> Value {
        self.e.icmp("ne", self.e.and(self.word(offset_of!(Image, flags)), flag), 0)
    }

    fn level_field(self, level: Value, ty: Ty, offset: usize) -> Value {
        let e = self.e;
        let start = e.offset(self.start(), e.zext(e.mul(level, size_of::<ImageLevel>()), Ty::I64));
        e.load_invariant(ty, e.offset(start, offset_of!(Image, levels) + offset), 4)
    }

    pub fn size(self, level: Value, axis: usize) -> Value {
        self.level_field(level, Ty::I32, offset_of!(ImageLevel, size) + 4 * axis)
    }

    pub fn element_bytes(self) -> Value {
        self.e.mul(self.word(offset_of!(Image, channels)), self.word(offset_of!(Image, channel_bytes)))
    }

    /// The address of byte `x` of row `y` of slice `z`.
    pub fn place(self, level: Value, [x, y, z]: [Value; 3]) -> Value {
        let (e, wide) = (self.e, |value| self.e.zext(value, Ty::I64));
        let row = e.add(e.mul(wide(z), wide(self.size(level, 1))), wide(y));
        let pitch = wide(self.level_field(level, Ty::I32, offset_of!(ImageLevel, pitch)));
        let data = self.level_field(level, Ty::Pointer(AddressSpace::Global), offset_of!(ImageLevel, data));
        e.offset(data, e.add(e.mul(row, pitch), wide(x)))
    }

    /// The element at these indices, or `outside` if there is none.
    pub fn texel(self, level: Value, indices: [Value; 3], outside: Value) -> Value {
        let [x, y, z] = indices;
        self.e.helper("texel", TEXEL, &[self.handle, level, x, y, z, outside], |e, given| {
            let (image, level) = (ImageAt { e, handle: given[0] }, given[1]);
            let is_inside = (0..3)
                .fold(Value::TRUE, |all, axis| e.and(all, e.icmp("ult", given[2 + axis], image.size(level, axis))));
            let read =
                || image.decode(image.place(level, [e.mul(given[2], image.element_bytes()), given[3], given[4]]));
            e.if_else(is_inside, read, || given[5])
        })
    }

    fn decode(self, element: Value) -> Value {
        let e = self.e;
        let (count, bytes) = (self.word(offset_of!(Image, channels)), self.word(offset_of!(Image, channel_bytes)));
        let channel = |index: u32| {
            let read = || self.channel(e.offset(element, e.zext(e.mul(bytes, index), Ty::I64)), bytes);
            if index == 0 { read() } else { e.if_else(e.icmp("ugt", count, index), read, || Value::i32(0)) }
        };
        e.vector(&[0, 1, 2, 3].map(channel))
    }

    fn channel(self, place: Value, bytes: Value) -> Value {
        let e = self.e;
        let narrow = |bits: u32| {
            let raw = e.load(Ty::Int(bits), place, bits / 8);
            let integer = e.select(self.has(Image::SIGNED), e.resize(raw, Ty::I32, true), e.zext(raw, Ty::I32));
            let scale = self.field(Ty::F32, offset_of!(Image, full_scale));
            let fraction = e.binary("fdiv", e.cast("sitofp", integer, Ty::F32), scale);
            let fraction = e.select(
                e.fcmp("olt", fraction, -1.0),
                e.bits(Value::from_bits(Ty::F32, (-1.0_f32).to_bits().into())),
                e.bits(fraction),
            );
            let value = e.select(e.fcmp("oeq", scale, 0.0), integer, fraction);
            if bits == 8 {
                value
            } else {
                e.select(self.has(Image::FLOAT), e.bits(e.cast("fpext", e.bitcast(raw, Ty::F16), Ty::F32)), value)
            }
        };
        let shorter = || e.if_else(e.icmp("eq", bytes, 2), || narrow(16), || narrow(8));
        e.if_else(e.icmp("eq", bytes, 4), || e.load(Ty::I32, place, 4), shorter)
    }
}
