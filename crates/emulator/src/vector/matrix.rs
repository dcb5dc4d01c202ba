//! Matrix multiply-accumulate: WMMA on Radeons and MFMA on CDNA. Both ignore EXEC.
//!
//! Products are summed in f64 and rounded once, unless RDNA3's adder is asked for.

use super::adder::{LEAST_F16, add_products};
use super::alu::Origin;
use super::element::Element;
use super::operands::source;
use crate::Arch;
use crate::instruction::{Step, step};
use crate::simd::{LANES, Row, set_bits};
use crate::syntax::{Decoded, Statement, unsupported};
use crate::value::Type;
use crate::wave::{Wave, vgpr};

/// The most elements that a lane holds of a factor, and of a result.
const MAX_DEPTH: usize = 16;
const MAX_ITEMS: usize = 32;

/// One element of every lane.
type Lanes = [f64; 64];

/// Room for the operands, which is too large to clear for each instruction.
pub struct Workspace {
    factors: [[Lanes; MAX_DEPTH]; 2],
    sums: [Lanes; MAX_ITEMS],
}

impl Default for Workspace {
    fn default() -> Self {
        Self { factors: [[[0.0; 64]; MAX_DEPTH]; 2], sums: [[0.0; 64]; MAX_ITEMS] }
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
    arch: Arch,
    shape: Shape,
    factors: [(u16, Element); 2],
    accumulator: Origin,
    destination: u16,
    result: Element,
    /// RDNA3 keeps each 16-bit result in one half of a register.
    high_half: bool,
    saturates: bool,
}

/// The result's type, the shape and the factors' type. CDNA2 writes the last two as one word, and leaves blocks out.
fn parse_name(name: &str) -> Option<(&str, Shape, &str)> {
    let [_, _, result, rest] = name.trim_end_matches("_1k").splitn(4, '_').collect::<Vec<_>>()[..] else { return None };
    let (shape, input) = rest.split_at(rest.find(['_', 'f', 'b', 'i'])?);
    let [size, _, depth] = shape.split('x').map(|number| number.parse().ok()).collect::<Option<Vec<usize>>>()?[..]
    else {
        return None;
    };
    let (blocks, input) = match input.split('_').collect::<Vec<_>>()[..] {
        ["", input] => (1, input),
        ["", blocks, input] => (blocks.strip_suffix('b')?.parse().ok()?, input),
        [input] => {
            let per_lane = match input {
                "f64" if size == 4 => return Some((result, Shape { size, depth, blocks: 4 }, input)),
                "f32" | "f64" => 1,
                "bf16" if !name.ends_with("_1k") => 2,
                _ => 4,
            };
            (64 * per_lane / (size * depth), input)
        }
        _ => return None,
    };
    Some((result, Shape { size, depth, blocks }, input))
}

pub fn decode(statement: &mut Statement) -> Decoded<Step> {
    let (Some((result, shape, input)), &[destination, a, b, c]) =
        (parse_name(statement.name), &statement.operands()?[..])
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
        arch: statement.arch,
        shape,
        factors: [(a.vector()?, Element::parse(input, signed[0])?), (b.vector()?, Element::parse(input, signed[1])?)],
        accumulator: source(c, constant_type)?.origin,
        destination: destination.vector()?,
        result,
        high_half: statement.take_bits("op_sel", false)?[2],
        saturates: matches!(result, Element::Integer { .. }) && statement.take_flag("clamp"),
    };
    Ok(step(
        #[inline(always)]
        move |wave, bus| {
            multiply.run(wave, bus.matrices.get_or_insert_default(), bus.settings.has_inexact_wmma);
            Ok(())
        },
    ))
}

impl Multiply {
    /// The lines whose copies differ. RDNA3 wants lanes 0 to 15 repeated in each further 16.
    #[inline(always)]
    fn spoilt_lines(&self, wave: &Wave, (register, element): (u16, Element)) -> u32 {
        let mut differences = Row::default();
        for word in 0..if self.arch == Arch::Gfx1100 { element.bits() / 2 } else { 0 } {
            let register = usize::from(register) + word as usize;
            let first = &wave.files[0][register];
            for file in &wave.files {
                differences = Row::from_fn(|lane| differences[lane] | file[register][lane] ^ first[lane % 16]);
            }
        }
        let lanes = differences.lanes_where(|bits| bits != 0);
        (lanes | lanes >> 16) & 0xffff
    }

    /// The block and the row of the `item`th result in the lanes of a group. Its column is the lane within the group.
    #[inline(always)]
    fn locate(&self, item: usize, group: usize, groups: usize) -> (usize, usize) {
        let Shape { size, blocks, .. } = self.shape;
        match (self.arch == Arch::Gfx1100 || self.result == Element::F64, size) {
            _ if self.arch == Arch::Gfx1201 => (0, group % 2 * 8 + group / 2 * 4 + item),
            (true, 4) => (group % blocks, group / blocks),
            (true, _) => (0, item * groups + group),
            (false, 4) => (group, item),
            (false, _) => {
                let row = (item / 4 * groups + group) * 4 + item % 4;
                (row >> size.ilog2(), row & (size - 1))
            }
        }
    }

    /// Where the `item`th result lies among the elements of a lane's registers.
    #[inline(always)]
    fn slot(&self, item: usize) -> usize {
        if self.result.bits() == 16 && self.arch == Arch::Gfx1100 {
            2 * item + usize::from(self.high_half)
        } else {
            item
        }
    }

    #[inline(always)]
    fn run(&self, wave: &mut Wave, workspace: &mut Workspace, is_inexact: bool) {
        let (Shape { size, depth, blocks }, wave_size) = (self.shape, wave.scalars.wave_size);
        let per_lane = if self.arch == Arch::Gfx1100 { depth } else { depth * size * blocks / wave_size };
        for ((register, element), factor) in self.factors.into_iter().zip(&mut workspace.factors) {
            for (index, lanes) in factor[..per_lane].iter_mut().enumerate() {
                element.read(wave, register, index, lanes);
            }
        }
        let items = size * size * blocks / wave_size;
        for (item, sums) in workspace.sums[..items].iter_mut().enumerate() {
            let (register, index) = match self.accumulator {
                Origin::Vector(register) => (register, self.slot(item)),
                Origin::Scalar(scalar) | Origin::Mask(scalar) => {
                    let rows = [0, 1].map(|word| Row::splat(wave.scalars.word(scalar, word)));
                    wave.files.iter_mut().for_each(|file| file[vgpr::STAGING.into()..][..2].copy_from_slice(&rows));
                    (vgpr::STAGING, 0)
                }
            };
            self.result.read(wave, register, index, sums);
        }

        let (spoilt_rows, spoilt_columns) =
            (self.spoilt_lines(wave, self.factors[0]), self.spoilt_lines(wave, self.factors[1]));
        let is_inexact = is_inexact && self.arch == Arch::Gfx1100 && self.factors[0].1.bits() == 16;
        let [a, b] = workspace.factors.each_ref().map(|factor| &factor[..per_lane]);
        let (groups, parts) = (wave_size / size, depth / per_lane);
        for (item, sums) in workspace.sums[..items].iter_mut().enumerate() {
            for group in 0..groups {
                let (block, row) = self.locate(item, group, groups);
                let sums = &mut sums[group * size..][..size];
                // Each further part of K lies in the lanes after all blocks' lines.
                for first in (0..parts).map(|part| (part * blocks + block) * size) {
                    match sums.as_chunks_mut::<16>() {
                        ([sums], _) if is_inexact => self.accumulate_in_pairs(sums, a, b, row),
                        ([], sums) => accumulate::<4>(sums, a, b, first + row, first),
                        (chunks, _) => {
                            for (n, sums) in chunks.iter_mut().enumerate() {
                                accumulate::<16>(sums, a, b, first + row, first + 16 * n);
                            }
                        }
                    }
                }
                let spoilt = if spoilt_rows >> row & 1 != 0 { 0xffff } else { spoilt_columns };
                set_bits(spoilt.into()).for_each(|column| sums[column] = f64::NAN);
            }
        }
        // The destination may overlap the accumulator in part, so nothing is written until all is read.
        for (item, sums) in workspace.sums[..items].iter().enumerate() {
            for (file, sums) in wave.files.iter_mut().zip(sums.as_chunks::<LANES>().0) {
                self.result.write(&mut file[self.destination.into()..], self.slot(item), sums, self.saturates);
            }
        }
    }

    /// RDNA3 chains its dot-product unit, and rounds after each two products.
    #[inline(always)]
    fn accumulate_in_pairs(&self, sums: &mut [f64; 16], a: &[Lanes], b: &[Lanes], row: usize) {
        let least = if self.factors[0].1 == Element::F16 { LEAST_F16 } else { 0.0 };
        for (a, b) in a.as_chunks::<2>().0.iter().zip(b.as_chunks::<2>().0) {
            let left = [a[0][row], a[1][row]];
            for (column, sum) in sums.iter_mut().enumerate() {
                *sum = add_products(*sum, [[left[0], b[0][column]], [left[1], b[1][column]]], least);
            }
            self.result.round(sums);
        }
    }
}

/// Adds the products of one lane of `a` and `N` lanes of `b`.
#[inline(always)]
fn accumulate<const N: usize>(sums: &mut [f64], a: &[Lanes], b: &[Lanes], left_lane: usize, first_lane: usize) {
    let mut totals: [f64; N] = std::array::from_fn(|column| sums[column]);
    assert!(left_lane < 64 && first_lane <= 64 - N);
    for (a, b) in a.iter().zip(b) {
        for column in 0..N {
            totals[column] = a[left_lane].mul_add(b[first_lane + column], totals[column]);
        }
    }
    sums.copy_from_slice(&totals);
}
