//! Breaks a lane-wise instruction into steps: one for each source that has modifiers, the operation, and those that
//! finish its result. Most instructions need only the middle one. MODE is known here, so no step looks at it.

use smallvec::SmallVec;

use super::alu::{Alu, Destination, Field, Origin, Rest, Selection, Source};
use super::operation::{Binding, Feed, MAX_SOURCES, Operation, op};
use crate::instruction::{Step, register_step};
use crate::mode::{Mode, Precision, Rounding, widen_f16};
use crate::value::{Control, Type};
use crate::wave::{sgpr, vgpr};

pub struct Lowering {
    pub steps: Vec<Step>,
    mode: Mode,
    /// The scalar register that says which lanes take part.
    enabled: u8,
}

impl Lowering {
    pub fn new(mode: Mode, enabled: u8) -> Self {
        Self { steps: Vec::new(), mode, enabled }
    }

    pub fn one(&mut self, alu: &Alu) {
        let is_direct = self.is_direct(alu);
        self.evaluate(alu, if is_direct { alu.destination.register } else { vgpr::RESULTS[0] });
        if !is_direct {
            self.commit(alu, vgpr::RESULTS[0]);
        }
    }

    /// Two operations that both read before either writes: the halves of a dual or a packed instruction.
    pub fn pair(&mut self, [x, y]: &[Alu; 2]) {
        if let Some((first, second)) =
            [(x, y), (y, x)].into_iter().find(|(first, second)| !second.reads(first.destination))
        {
            self.one(first);
            self.one(second);
        } else {
            self.evaluate(x, vgpr::RESULTS[1]);
            self.one(y);
            self.commit(x, vgpr::RESULTS[1]);
        }
    }

    /// M0 is added to some operands' register numbers: bits 0 to 2 of `operands` choose sources, and bit 3 the result.
    pub fn indexed(&mut self, mut alu: Alu, operands: u8, index_mask: u32) {
        // Beyond the registers, the hardware reads v0 and drops writes.
        let indexed = move |register: u16, m0: u32, beyond: u16| {
            usize::from(u8::try_from((m0 & index_mask).saturating_add(register.into())).map_or(beyond, u16::from))
        };
        for (position, source) in alu.sources.iter_mut().take(3).enumerate() {
            if let (Origin::Vector(register), 1) = (&mut source.origin, operands >> position & 1) {
                let (from, to) = (std::mem::replace(register, staging(position)), usize::from(staging(position)));
                self.steps.push(register_step(move |wave| {
                    let from = indexed(from, wave.scalars.get(sgpr::M0), 0);
                    wave.files.iter_mut().for_each(|file| file.copy_within(from..from + 2, to));
                }));
            }
        }
        if operands & 8 == 0 {
            return self.one(&alu);
        }
        // The old value goes out and the new one comes back, so that inactive lanes and other fields stay.
        let register = std::mem::replace(&mut alu.destination.register, vgpr::RESULTS[1]);
        let exchange = move || {
            register_step(move |wave| {
                let (row, spare) =
                    (indexed(register, wave.scalars.get(sgpr::M0), vgpr::DISCARD), vgpr::RESULTS[1].into());
                for file in &mut wave.files {
                    file.swap(row, spare);
                    file.swap(row + 1, spare + 1);
                }
            })
        };
        self.evaluate(&alu, vgpr::RESULTS[0]);
        self.steps.push(exchange());
        self.commit(&alu, vgpr::RESULTS[0]);
        self.steps.push(exchange());
    }

    /// Adds a helping step, and returns where its result is.
    fn apply(&mut self, operation: Operation, feeds: &[Feed], row: u16) -> Feed {
        self.steps.push(operation.step(Binding::new(feeds, row, self.enabled)));
        Feed::vector(row)
    }

    /// Whether the operation's own step flushes f32 denormals, as fast-math kernels need all the time.
    fn flushes_in_passing(&self, alu: &Alu) -> bool {
        let (mode, operation) = (self.mode, &alu.operation);
        (mode.flushes_inputs(Precision::Single) && mode.flushes_results(Precision::Single))
            && (self.rounding(alu) == Rounding::Nearest && alu.destination.scale.is_none())
            && operation.flushes_inputs
            && (operation.inputs[0] == Type::F32 || operation.output == Some(Type::F32))
    }

    fn rounding(&self, alu: &Alu) -> Rounding {
        alu.operation
            .output
            .and_then(Type::precision)
            .map(|precision| self.mode.rounding(precision))
            .unwrap_or_default()
    }

    fn must_flush_result(&self, alu: &Alu) -> bool {
        let ty = alu.operation.output;
        ty.and_then(Type::precision).is_some_and(|precision| self.mode.flushes_results(precision))
            && !(ty == Some(Type::F32) && self.flushes_in_passing(alu))
    }

    /// Whether the operation's result is the destination's new value.
    fn is_direct(&self, alu: &Alu) -> bool {
        let Destination { field, scale, clamp, .. } = alu.destination;
        (field == Field::WHOLE && scale.is_none() && !clamp)
            && alu.operation.output != Some(Type::F16)
            && !self.must_flush_result(alu)
    }

    fn evaluate(&mut self, alu: &Alu, result: u16) {
        let flushes_singles = self.flushes_in_passing(alu);
        let mut feeds = SmallVec::<[Feed; MAX_SOURCES]>::new();
        for (position, source) in alu.sources.iter().enumerate() {
            let flushes = alu.operation.flushes_inputs
                && source.ty.precision().is_some_and(|precision| self.mode.flushes_inputs(precision))
                && !(source.ty == Type::F32 && flushes_singles);
            feeds.push(self.prepare(source, flushes, staging(position)));
        }
        let flushes = alu.operation.output == Some(Type::F32) && self.mode.flushes_results(Precision::Single);
        let control = Control { rounding: self.rounding(alu), ieee: self.mode.ieee(), flushes };
        let binding =
            Binding { flags: alu.flags, control, flushes_singles, ..Binding::new(&feeds, result, self.enabled) };
        self.steps.push(alu.operation.step(binding));
    }

    fn prepare(&mut self, source: &Source, flushes: bool, row: u16) -> Feed {
        let Source { ty, absolute, negate, .. } = *source;
        let mut feed = match source.origin {
            Origin::Vector(register) => Feed::vector(register),
            Origin::Scalar(scalar) | Origin::Mask(scalar) => Feed::scalar(scalar),
        };
        let mut field = Field::WHOLE;
        match source.selection {
            Selection::Whole => {}
            Selection::Unsigned(chosen) => field = chosen,
            Selection::Signed(Field { offset, width }) => {
                let (up, down) = (32 - offset - width, 32 - width);
                feed = self.apply(op(move |bits: i32| bits << up >> down), &[feed], row);
            }
            Selection::Halves(halves) => {
                let [low, high] = halves.map(|half| Field::half(half).offset);
                feed = self.apply(op(move |bits: u32| bits >> low & 0xffff | bits >> high << 16), &[feed], row);
            }
        }
        let (offset, kept) = (field.offset, field.mask() >> field.offset & !absolute);
        if ty == Type::F16 {
            let least = if flushes { 0x400 } else { 0 };
            let widen = move |bits: u32| {
                let half = bits >> offset & kept ^ negate;
                widen_f16(if half & 0x7fff < least { half & 0x8000 } else { half }).to_bits()
            };
            return self.apply(op(widen), &[feed], row);
        }
        if ty.is_wide() && absolute != 0 {
            feed = self.apply(op(|bits: u64| bits & u64::MAX >> 1), &[feed], row);
        } else if kept != u32::MAX && !ty.is_wide() {
            feed = self.apply(op(move |bits: u32| bits >> offset & kept), &[feed], row);
        }
        if flushes {
            feed = self.apply(flushing(ty), &[feed], row);
        }
        feed.flipping(u64::from(negate) << if ty.is_wide() { 32 } else { 0 })
    }

    /// Applies the output modifiers, rounds to f16, flushes, and moves the result into its field of the destination.
    fn commit(&mut self, alu: &Alu, row: u16) {
        let Some(ty) = alu.operation.output else { return };
        let Destination { register, field, rest, scale, clamp } = alu.destination;
        let result = [Feed::vector(row)];
        if scale.is_some() || clamp {
            let (scale, keeps_nan) = (f64::from(scale.unwrap_or(1.0)), !self.mode.clamps_nan_to_zero());
            let modify = move |value: f64| match value * scale {
                value if !clamp || value.is_nan() && keeps_nan => value,
                value if value > 0.0 => value.min(1.0),
                _ => 0.0,
            };
            self.apply(
                if ty.is_wide() { op(modify) } else { op(move |value: f32| modify(value.into()) as f32) },
                &result,
                row,
            );
        }
        if ty == Type::F16 {
            let rounding = self.rounding(alu);
            self.steps.push(register_step(move |wave| {
                wave.files.iter_mut().for_each(|file| file[usize::from(row)].narrow_to_f16(rounding));
            }));
        }
        if self.must_flush_result(alu) {
            self.apply(flushing(ty), &result, row);
        }
        let (Field { offset, width }, mask) = (field, field.mask());
        let place = match rest {
            _ if ty.is_wide() => op(|bits: u64| bits),
            Rest::Sign => op(move |bits: i32| bits << (32 - width) >> (32 - width) << offset),
            Rest::Zero => op(move |bits: u32| bits << offset & mask),
            Rest::Keep => op(move |bits: u32, old: u32| bits << offset & mask | old & !mask),
        };
        self.apply(place, &[result[0], Feed::vector(register)], register);
    }
}

/// Turns a denormal into the zero of its sign.
fn flushing(ty: Type) -> Operation {
    let (exponent, sign) = if ty == Type::F16 { (0x7c00, 1 << 15) } else { (0x7f80_0000, 1 << 31) };
    match ty {
        Type::F64 => op(|bits: u64| if bits & 0x7ff << 52 == 0 { bits & 1 << 63 } else { bits }),
        _ => op(move |bits: u32| if bits & exponent == 0 { bits & sign } else { bits }),
    }
}

fn staging(source: usize) -> u16 {
    vgpr::STAGING + 2 * source as u16
}
