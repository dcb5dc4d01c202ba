//! What surrounds every lane-wise operation: preparing sources, finishing the result, and writing active lanes.

use smallvec::SmallVec;

use super::operation::{MAX_SOURCES, Operation};
use crate::instruction::{Step, register_step};
use crate::mode::{Mode, Precision, widen_f16};
use crate::simd::{Row, accelerated};
use crate::value::{Control, Type};
use crate::wave::{RegisterFile, Scalar, Scalars, Wave, half_of, sgpr, vgpr};

/// A run of bits within a register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Field {
    pub offset: u32,
    pub width: u32,
}

impl Field {
    pub const WHOLE: Self = Self { offset: 0, width: 32 };

    pub fn half(high: bool) -> Self {
        Self { offset: 16 * u32::from(high), width: 16 }
    }

    #[inline(always)]
    fn mask(self) -> u32 {
        u32::MAX >> (32 - self.width) << self.offset
    }
}

#[derive(Clone, Copy)]
pub enum Origin {
    Vector(u16),
    Scalar(Scalar),
    /// A scalar register with one bit for each lane.
    Mask(Scalar),
}

/// The bits of a source that an operation sees.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Selection {
    Whole,
    Unsigned(Field),
    Signed(Field),
    /// For the low and the high half, whether it comes from the high half.
    Halves([bool; 2]),
}

#[derive(Clone, Copy)]
pub struct Source {
    pub origin: Origin,
    pub ty: Type,
    pub selection: Selection,
    /// Sign bits to clear and then to flip, in the most significant word.
    pub absolute: u32,
    pub negate: u32,
}

/// What happens to the bits of the destination that lie outside its field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rest {
    Zero,
    Sign,
    Keep,
}

#[derive(Clone, Copy)]
pub struct Destination {
    pub register: u16,
    pub field: Field,
    pub rest: Rest,
    /// The output modifier: 0.5, 2 or 4.
    pub scale: Option<f32>,
    pub clamp: bool,
}

/// One lane-wise instruction with its operands.
#[derive(Clone)]
pub struct Alu {
    pub operation: Operation,
    pub sources: SmallVec<[Source; MAX_SOURCES]>,
    pub destination: Destination,
    /// The scalar registers that receive each lane's flag.
    pub flags: [u8; 2],
}

/// What can be known of an [`Alu`] before it runs, so that the common case makes few tests.
#[derive(Clone, Copy)]
struct Plan {
    /// The rows that the operation reads.
    rows: [u16; MAX_SOURCES],
    /// One bit for each source that must be staged, whatever the mode.
    staged: u8,
    /// Whether the operation's result is the destination's new value, given the default mode.
    direct: bool,
    obeys_mode: bool,
}

impl Source {
    fn is_modified(&self) -> bool {
        self.selection != Selection::Whole || self.absolute | self.negate != 0 || self.ty == Type::F16
    }

    /// Puts the source's value in the rows at `staging`.
    #[inline(always)]
    fn stage(&self, file: &mut RegisterFile, scalars: &Scalars, half: usize, staging: usize, flush: bool) {
        let word = |file: &RegisterFile, word: usize| match self.origin {
            Origin::Vector(register) => file[usize::from(register) + word],
            Origin::Scalar(scalar) => Row::splat(scalars.word(scalar, word)),
            Origin::Mask(scalar) => {
                let mask = scalars.word(scalar, half);
                Row::from_fn(|lane| mask >> lane & 1)
            }
        };
        let top = usize::from(self.ty.is_wide());
        if top == 1 {
            file[staging] = word(file, 0);
        }
        file[staging + top] = word(file, top);
        if self.is_modified() || flush {
            self.modify(&mut file[staging..=staging + top], flush);
        }
    }

    #[inline(never)]
    fn modify(&self, rows: &mut [Row], flush: bool) {
        accelerated(
            #[inline(always)]
            || {
                let [.., row] = rows else { return };
                match self.selection {
                    Selection::Whole => {}
                    Selection::Unsigned(field) => row.update(|bits| (bits & field.mask()) >> field.offset),
                    Selection::Signed(Field { offset, width }) => {
                        row.update(|bits| ((bits << (32 - offset - width)) as i32 >> (32 - width)) as u32);
                    }
                    Selection::Halves(halves) => {
                        let [low, high] = halves.map(|half| Field::half(half).offset);
                        row.update(|bits| bits >> low & 0xffff | bits >> high << 16);
                    }
                }
                row.update(|bits| bits & !self.absolute ^ self.negate);
                if flush {
                    flush_denormals(rows, self.ty);
                }
                if self.ty == Type::F16 {
                    rows[0].update(|bits| widen_f16(bits).to_bits());
                }
            },
        );
    }
}

#[inline(always)]
fn flush_denormals(rows: &mut [Row], ty: Type) {
    let flush = |row: &mut Row, exponent: u32, sign: u32| row.update(|x| if x & exponent == 0 { x & sign } else { x });
    match (ty, rows) {
        (Type::F16, [row, ..]) => flush(row, 0x7c00, 0x8000),
        (Type::F32, [row, ..]) => flush(row, 0x7f80_0000, 1 << 31),
        (Type::F64, [low, high]) => {
            *low = Row::from_fn(|lane| if high[lane] & 0x7ff0_0000 == 0 { 0 } else { low[lane] });
            flush(high, 0x7ff0_0000, 1 << 31);
        }
        _ => {}
    }
}

impl Destination {
    pub fn whole(register: u16) -> Self {
        Self { register, field: Field::WHOLE, rest: Rest::Zero, scale: None, clamp: false }
    }

    /// One half of the register, leaving the other as it is.
    pub fn half(self, high: bool) -> Self {
        Self { field: Field::half(high), rest: Rest::Keep, ..self }
    }

    /// Applies the output modifiers, rounds to f16, and flushes.
    #[inline(always)]
    fn finish_float(&self, rows: &mut [Row], ty: Type, precision: Precision, mode: Mode) {
        if self.scale.is_some() || self.clamp {
            let scale = f64::from(self.scale.unwrap_or(1.0));
            let modify = |value: f64| match value * scale {
                value if !self.clamp || value.is_nan() && !mode.clamps_nan_to_zero() => value,
                value if value > 0.0 => value.min(1.0),
                _ => 0.0,
            };
            if let [low, high] = rows {
                for (low, high) in low.iter_mut().zip(high.iter_mut()) {
                    let bits = modify(f64::from_bits(u64::from(*low) | u64::from(*high) << 32)).to_bits();
                    (*low, *high) = (bits as u32, (bits >> 32) as u32);
                }
            } else {
                rows[0].update(|bits| (modify(f32::from_bits(bits).into()) as f32).to_bits());
            }
        }
        if ty == Type::F16 {
            rows[0].narrow_to_f16(mode.rounding(precision));
        }
        if mode.flushes_results(precision) {
            flush_denormals(rows, ty);
        }
    }

    /// Moves a result into its field, around what `old` held.
    #[inline(always)]
    fn place(&self, row: &mut Row, old: &Row) {
        let (Field { offset, width }, mask) = (self.field, self.field.mask());
        match self.rest {
            Rest::Zero => row.update(|bits| bits << offset & mask),
            Rest::Sign => row.update(|bits| (((bits << (32 - width)) as i32 >> (32 - width)) << offset) as u32),
            Rest::Keep => *row = Row::from_fn(|lane| row[lane] << offset & mask | old[lane] & !mask),
        }
    }
}

impl Alu {
    fn plan(&self) -> Plan {
        let mut plan =
            Plan { rows: [0; MAX_SOURCES], staged: 0, direct: false, obeys_mode: self.operation.makes_float() };
        for (index, source) in self.sources.iter().enumerate() {
            plan.obeys_mode |= source.ty.precision().is_some();
            match source.origin {
                Origin::Vector(register) if !source.is_modified() => plan.rows[index] = register,
                _ => (plan.rows[index], plan.staged) = (staging(index), plan.staged | 1 << index),
            }
        }
        let Destination { field, scale, clamp, .. } = self.destination;
        plan.direct = field == Field::WHOLE && scale.is_none() && !clamp && self.operation.output != Some(Type::F16);
        plan
    }

    /// Computes 32 lanes into the rows at `result`, and returns their flags.
    #[inline(always)]
    fn evaluate(&self, plan: &Plan, file: &mut RegisterFile, scalars: &Scalars, half: usize, result: u16) -> u32 {
        let mode = scalars.mode;
        let mut control = Control { ieee: mode.ieee(), ..Control::default() };
        let mut rows = plan.rows;
        let (mut staged, mut flushed) = (plan.staged, 0);
        if plan.obeys_mode && !mode.is_default() {
            if let Some(precision) = self.operation.output.and_then(Type::precision) {
                (control.rounding, control.flushes) = (mode.rounding(precision), mode.flushes_results(precision));
            }
            for (index, source) in self.sources.iter().enumerate() {
                if self.operation.flushes_inputs && source.ty.precision().is_some_and(|p| mode.flushes_inputs(p)) {
                    (rows[index], flushed) = (staging(index), flushed | 1 << index);
                }
            }
            staged |= flushed;
        }
        while staged != 0 {
            let index = staged.trailing_zeros() as usize;
            self.sources[index].stage(file, scalars, half, staging(index).into(), flushed >> index & 1 != 0);
            staged &= staged - 1;
        }
        (self.operation.kernel)(file, rows, result, control)
    }

    /// Moves the rows at `result` to the active lanes of the destination.
    #[inline(always)]
    fn commit(&self, is_direct: bool, file: &mut RegisterFile, mode: Mode, active: u32, result: u16) {
        let Some(ty) = self.operation.output else { return };
        let (result, register) = (usize::from(result), usize::from(self.destination.register));
        let words = 1 + usize::from(ty.is_wide());
        if !is_direct {
            if let Some(precision) = ty.precision() {
                self.destination.finish_float(&mut file[result..result + words], ty, precision, mode);
            }
            let old = file[register];
            self.destination.place(&mut file[result], &old);
        }
        for word in 0..words {
            let row = file[result + word];
            file[register + word].merge(&row, active);
        }
    }

    #[inline(always)]
    fn run_planned(&self, plan: &Plan, Wave { scalars, files, .. }: &mut Wave, active: u64) {
        let is_direct = plan.is_direct(scalars.mode);
        let mut flags = 0;
        for (half, file) in files.iter_mut().enumerate() {
            let active = half_of(active, half);
            if active == 0 {
                continue;
            }
            let in_place = is_direct && active == u32::MAX;
            let result = if in_place { self.destination.register } else { vgpr::RESULTS[0] };
            flags |= u64::from(self.evaluate(plan, file, scalars, half, result) & active) << (32 * half);
            if !in_place {
                self.commit(is_direct, file, scalars.mode, active, result);
            }
        }
        if self.operation.has_flag {
            self.flags.into_iter().for_each(|register| scalars.set_mask(register, flags));
        }
    }

    /// Runs on the lanes in `active`. This is the slow way, for instructions whose operands or lanes vary.
    #[inline(never)]
    pub fn run(&self, wave: &mut Wave, active: u64) {
        accelerated(
            #[inline(always)]
            || self.run_planned(&self.plan(), wave, active),
        );
    }

    /// Adds `index` to some operands' register numbers: bits 0 to 2 of `operands` choose sources, and bit 3 the result.
    #[cold]
    pub fn run_indexed(&self, wave: &mut Wave, operands: u8, index: u32) {
        let indexed = |register: u16| u8::try_from(index.saturating_add(register.into())).ok().map(u16::from);
        let mut alu = self.clone();
        // Beyond the registers, the hardware reads v0 and drops writes.
        for (position, source) in alu.sources.iter_mut().take(3).enumerate() {
            if let (Origin::Vector(register), 1) = (&mut source.origin, operands >> position & 1) {
                *register = indexed(*register).unwrap_or(0);
            }
        }
        if operands & 8 != 0 {
            alu.destination.register = indexed(alu.destination.register).unwrap_or(vgpr::DISCARD);
        }
        alu.run(wave, wave.scalars.exec());
    }

    pub fn step(self) -> Step {
        let plan = self.plan();
        register_step(move |wave| {
            accelerated(
                #[inline(always)]
                || match wave.scalars.indexed_operands {
                    0 => self.run_planned(&plan, wave, wave.scalars.exec()),
                    operands => self.run_indexed(wave, operands, wave.scalars.get(sgpr::M0) & 0xff),
                },
            );
        })
    }
}

impl Plan {
    #[inline(always)]
    fn is_direct(&self, mode: Mode) -> bool {
        self.direct && (!self.obeys_mode || mode.is_default())
    }
}

fn staging(source: usize) -> u16 {
    vgpr::STAGING + 2 * source as u16
}

/// Two operations that both read before either writes: the halves of a dual or a packed instruction.
pub fn pair_step(alus: [Alu; 2]) -> Step {
    let plans = [alus[0].plan(), alus[1].plan()];
    register_step(move |Wave { scalars, files, .. }| {
        accelerated(
            #[inline(always)]
            || {
                for (half, file) in files.iter_mut().enumerate() {
                    let (active, mode) = (half_of(scalars.exec(), half), scalars.mode);
                    if active == 0 {
                        continue;
                    }
                    for n in 0..2 {
                        alus[n].evaluate(&plans[n], file, scalars, half, vgpr::RESULTS[n]);
                    }
                    for n in 0..2 {
                        alus[n].commit(plans[n].is_direct(mode), file, mode, active, vgpr::RESULTS[n]);
                    }
                }
            },
        );
    })
}
