//! Matrix multiply-accumulate: WMMA on RDNA3 and MFMA on CDNA3. Both ignore EXEC.
//!
//! Products are summed in f64 and rounded once, which is at least as exact as the hardware.

use half::{bf16, f16};

use super::alu::Origin;
use super::dot::element_of;
use super::operands::source;
use crate::instruction::{Step, register_step};
use crate::mode::{narrow_to_odd, widen_bf16, widen_f16};
use crate::simd::accelerated;
use crate::syntax::{Decoded, Statement, unsupported};
use crate::value::Type;
use crate::wave::{POISON, Wave};

/// The largest K, and the largest number of rows or columns over all blocks.
const MAX_DEPTH: usize = 32;
const MAX_LINES: usize = 64;

#[derive(Clone, Copy, PartialEq)]
enum Element {
    F16,
    Bf16,
    /// An f32 of which only 10 fraction bits count.
    Xf32,
    F32,
    F64,
    Integer {
        width: u32,
        signed: bool,
    },
}

impl Element {
    fn parse(name: &str, signed: bool) -> Decoded<Self> {
        Ok(match name {
            "f16" => Self::F16,
            "bf16" => Self::Bf16,
            "xf32" => Self::Xf32,
            "f32" => Self::F32,
            "f64" => Self::F64,
            "i32" => Self::Integer { width: 32, signed: true },
            "i8" => Self::Integer { width: 8, signed: true },
            "iu8" => Self::Integer { width: 8, signed },
            "iu4" => Self::Integer { width: 4, signed },
            _ => return unsupported(name),
        })
    }

    /// The `index`th element of a lane whose `n`th register is `word(n)`.
    #[inline(always)]
    fn read(self, index: usize, word: impl Fn(usize) -> u32) -> f64 {
        let half = || word(index / 2) >> (16 * (index % 2));
        match self {
            Self::F16 => widen_f16(half()).into(),
            Self::Bf16 => widen_bf16(half()).into(),
            Self::Xf32 => f32::from_bits(word(index) & !0x1fff).into(),
            Self::F32 => f32::from_bits(word(index)).into(),
            Self::F64 => f64::from_bits(u64::from(word(2 * index)) | u64::from(word(2 * index + 1)) << 32),
            Self::Integer { width, signed } => {
                let bit = index as u32 * width;
                element_of(word(bit as usize / 32), bit % 32 / width, width, signed) as f64
            }
        }
    }
}

/// `blocks` separate products of a `size` × `depth` matrix and a `depth` × `size` one.
#[derive(Clone, Copy)]
struct Shape {
    size: usize,
    depth: usize,
    blocks: usize,
}

struct Multiply {
    is_wmma: bool,
    shape: Shape,
    factors: [(u16, Element); 2],
    accumulator: Origin,
    destination: u16,
    result: Element,
    /// WMMA keeps each 16-bit result in one half of a register.
    high_half: bool,
    saturates: bool,
}

pub fn decode(statement: &mut Statement) -> Decoded<Step> {
    let words: Vec<_> = statement.name.split('_').collect();
    let (kind, result, shape, blocks, input) = match words[..] {
        [_, kind, result, shape, input] => (kind, result, shape, "1b", input),
        [_, kind, result, shape, blocks, input] => (kind, result, shape, blocks, input),
        _ => return unsupported(statement.name),
    };
    let numbers: Result<Vec<usize>, _> =
        shape.split('x').chain([blocks.trim_end_matches('b')]).map(str::parse).collect();
    let (Ok(&[size, _, depth, blocks]), &[destination, a, b, c]) = (numbers.as_deref(), &statement.operands()?[..])
    else {
        return unsupported(statement.name);
    };
    let signed = if input.starts_with("iu") { statement.take_bits("neg_lo", false)? } else { [false; 4] };
    let result = Element::parse(result, true)?;
    let constant_type = match result {
        Element::F64 => Type::F64,
        Element::F16 => Type::F16,
        Element::Bf16 => Type::PackedBf16,
        _ => Type::B32,
    };
    statement.take("op_sel_hi");
    let multiply = Multiply {
        is_wmma: kind == "wmma",
        shape: Shape { size, depth, blocks },
        factors: [(a.vector()?, Element::parse(input, signed[0])?), (b.vector()?, Element::parse(input, signed[1])?)],
        accumulator: source(c, constant_type)?.origin,
        destination: destination.vector()?,
        result,
        high_half: statement.take_bits("op_sel", false)?[2],
        saturates: matches!(result, Element::Integer { .. }) && statement.take_flag("clamp"),
    };
    Ok(register_step(move |wave| {
        accelerated(
            #[inline(always)]
            || multiply.run(wave),
        );
    }))
}

/// A's rows or B's columns, block after block, by K and then by line.
type Factor = [[f64; MAX_LINES]; MAX_DEPTH];

impl Multiply {
    /// Also returns the lines whose copies differ. WMMA wants lanes 0 to 15 repeated in each further 16.
    #[inline(always)]
    fn read_factor(&self, wave: &Wave, (register, element): (u16, Element), factor: &mut Factor) -> u64 {
        let Shape { size, depth, blocks } = self.shape;
        let lines = size * blocks;
        let per_lane = if self.is_wmma { depth } else { depth * lines / 64 };
        let mut spoilt = 0;
        for (k, values) in factor.iter_mut().enumerate().take(depth) {
            let (first_lane, index) = (lines * (k / per_lane), k % per_lane);
            let read = |lane: usize| element.read(index, |word| wave.lane(register + word as u16, lane));
            for (line, value) in values.iter_mut().enumerate().take(lines) {
                *value = read(first_lane + line);
                if self.is_wmma {
                    let mut copies = (line + 16..wave.scalars.wave_size).step_by(16);
                    spoilt |= u64::from(copies.any(|lane| read(lane).to_bits() != value.to_bits())) << line;
                }
            }
        }
        spoilt
    }

    /// The block and the row of the `item`th result in a lane. Its column is the lane modulo the size.
    #[inline(always)]
    fn locate(&self, item: usize, lane: usize, wave_size: usize) -> (usize, usize) {
        let Shape { size, blocks, .. } = self.shape;
        let (group, groups) = (lane / size, wave_size / size);
        match (self.is_wmma || self.result == Element::F64, size) {
            (true, 4) => (group % blocks, group / blocks),
            (true, _) => (0, item * groups + group),
            (false, 4) => (group, item),
            (false, _) => {
                let row = (item / 4 * groups + group) * 4 + item % 4;
                (row / size, row % size)
            }
        }
    }

    #[inline(always)]
    fn run(&self, wave: &mut Wave) {
        let (Shape { size, depth, blocks }, wave_size) = (self.shape, wave.scalars.wave_size);
        let (mut a, mut b) = ([[0.0; MAX_LINES]; MAX_DEPTH], [[0.0; MAX_LINES]; MAX_DEPTH]);
        let spoilt_rows = self.read_factor(wave, self.factors[0], &mut a);
        let spoilt_columns = self.read_factor(wave, self.factors[1], &mut b);

        // The destination may overlap the accumulator in part, so nothing is written until all is read.
        let items = size * size * blocks / wave_size;
        let mut results = Vec::with_capacity(items * wave_size);
        for item in 0..items {
            for first_lane in (0..wave_size).step_by(size) {
                let (block, row) = self.locate(item, first_lane, wave_size);
                let start = results.len();
                results.extend((first_lane..first_lane + size).map(|lane| self.read_accumulator(wave, item, lane)));
                let sums = &mut results[start..];
                for k in 0..depth {
                    let left = a[k][block * size + row];
                    sums.iter_mut()
                        .zip(&b[k][block * size..])
                        .for_each(|(sum, right)| *sum = left.mul_add(*right, *sum));
                }
                let spoilt = if spoilt_rows >> row & 1 != 0 { u64::MAX } else { spoilt_columns };
                for column in crate::simd::set_bits(spoilt).take_while(|column| *column < size) {
                    sums[column] = f64::NAN;
                }
            }
        }
        for (item, sums) in results.chunks(wave_size).enumerate() {
            self.write(wave, item as u16, sums);
        }
    }

    #[inline(always)]
    fn read_accumulator(&self, wave: &Wave, item: usize, lane: usize) -> f64 {
        match self.accumulator {
            Origin::Vector(register) => {
                let is_16_bit = matches!(self.result, Element::F16 | Element::Bf16);
                let index = if is_16_bit { 2 * item + usize::from(self.high_half) } else { item };
                self.result.read(index, |word| wave.lane(register + word as u16, lane))
            }
            Origin::Scalar(scalar) | Origin::Mask(scalar) => {
                self.result.read(0, |word| wave.scalars.word(scalar, word))
            }
        }
    }

    #[inline(always)]
    fn write(&self, wave: &mut Wave, item: u16, sums: &[f64]) {
        let register = self.destination + item;
        let old = wave.lanes(register);
        let shift = 16 * u32::from(self.high_half);
        let in_half = |lane: usize, bits: u16| old[lane] & !(0xffff << shift) | u32::from(bits) << shift;
        if self.result == Element::F64 {
            wave.set_lanes(register + item, u64::MAX, |lane| sums[lane].to_bits() as u32);
            return wave.set_lanes(register + item + 1, u64::MAX, |lane| (sums[lane].to_bits() >> 32) as u32);
        }
        wave.set_lanes(register, u64::MAX, |lane| match (self.result, sums[lane]) {
            (Element::F16, sum) => in_half(lane, f16::from_f32(narrow_to_odd(sum)).to_bits()),
            (Element::Bf16, sum) => in_half(lane, bf16::from_f32(narrow_to_odd(sum)).to_bits()),
            (Element::Integer { .. }, sum) if sum.is_nan() => POISON,
            (Element::Integer { .. }, sum) if self.saturates => sum as i32 as u32,
            (Element::Integer { .. }, sum) => sum as i64 as u32,
            (_, sum) => (sum as f32).to_bits(),
        });
    }
}
