//! `wmma`. PTX leaves the layout of its fragments open, but programs rely on NVIDIA's, which is made of `mma`'s tiles.
//!
//! A shape that is wider than it is high is computed as its transpose, with B in the place of A.

use super::lines::Loaded;
use super::product::{FACTORS, Product, accumulator_registers, pack, unpack, word_type, words_per_tile};
use super::{group_and_member, is_row_major, shape, whole_warp};
use crate::decode::{Address, Decoder, Done, Effect, Source};
use crate::diagnostic::Result;
use crate::ir::{Ty, Value, Values};
use crate::lower::Emitter;
use crate::syntax::Space;
use crate::syntax::Type::{self, *};

const ACCUMULATORS: &[Type] = &[F16, F32, F64, S32];
const OF_16: [[u32; 3]; 3] = [[16, 16, 16], [32, 8, 16], [8, 32, 16]];

type Operation = fn(&mut Decoder<'_>, Shape) -> Result<Done>;

pub fn wmma(d: &mut Decoder<'_>) -> Result<Done> {
    d.since(70)?;
    whole_warp(d)?;
    let rules: [(&str, Operation); 3] = [("load", load), ("store", store), ("mma", multiply)];
    let (rule, [m, n, depth]) = (d.one_of(&rules)?, shape(d)?);
    rule(d, Shape { rows: m.max(n), columns: m.min(n), depth, is_transposed: n > m })
}

/// The shape as it is computed.
#[derive(Clone, Copy)]
struct Shape {
    rows: u32,
    columns: u32,
    depth: u32,
    is_transposed: bool,
}

impl Shape {
    fn check(self, d: &Decoder<'_>, ty: Type) -> Result<()> {
        let shapes: &[[u32; 3]] = match ty {
            F16 | BF16 | S8 | U8 => &OF_16,
            F32 => &[OF_16[0], OF_16[1], [16, 16, 8]],
            S32 => &[OF_16[0], OF_16[1], [8, 8, 32], [8, 8, 128]],
            TF32 => &[[16, 16, 8]],
            F64 => &[[8, 8, 4]],
            S4 | U4 => &[[8, 8, 32]],
            _ => &[[8, 8, 128]],
        };
        d.ensure(shapes.contains(&[self.rows, self.columns, self.depth]), "this shape does not go with this type")
    }

    /// How many 8-row tiles one product has.
    fn tiles(self) -> usize {
        (self.rows.min(16) / 8) as usize
    }

    /// The first line and the step along it for each register of a factor.
    fn factor_words(self, ty: Type, is_a: bool) -> Vec<(u32, u32)> {
        let (lines, tiles) =
            if is_a != self.is_transposed { (self.rows, self.tiles() as u32) } else { (self.columns, 1) };
        let steps = words_per_tile(ty, self.depth) as u32;
        let word = |index| (8 * (index / (steps * tiles) * tiles + index % tiles), index / tiles % steps);
        (0..lines / 8 * steps).map(word).collect()
    }

    /// A fragment of halves always has eight registers, and repeats itself to fill them.
    fn factor_registers(self, ty: Type, is_a: bool) -> usize {
        if ty == F16 { 8 } else { self.factor_words(ty, is_a).len() }
    }

    /// The row and the column, as they are computed, of each element that lane 0 has of C or D.
    fn sum_elements(self) -> impl ExactSizeIterator<Item = (u32, u32)> {
        let (tiles, across) = (self.tiles() as u32, self.columns / 8);
        (0..self.rows * self.columns / 32).map(move |index| {
            let product = index / (2 * tiles);
            (8 * (product / across * tiles + index / 2 % tiles), 8 * (product % across) + index % 2)
        })
    }
}

/// A matrix in memory.
struct Matrix {
    address: Address,
    /// In elements.
    stride: Option<Source>,
    ty: Type,
}

impl Matrix {
    /// The address of element `minor` of line `major`. Lines are `length` long unless there is a stride.
    fn place(&self, e: &Emitter<'_>, major: Value, minor: Value, length: u32) -> Value {
        let (start, stride) = (e.pointer(self.address), self.stride.map_or(Value::i32(length), |stride| e.get(stride)));
        let wide = |value| e.zext(value, Ty::Int(start.ty.bits()));
        let index = e.add(e.mul(wide(major), wide(stride)), wide(minor));
        let bits = self.ty.bits();
        e.reach(e.offset(start, if bits >= 8 { e.mul(index, bits / 8) } else { e.lshr(index, (8 / bits).ilog2()) }))
    }

    fn sum_places(&self, e: &Emitter<'_>, shape: Shape, is_row_major: bool) -> Values {
        let (group, member) = group_and_member(e);
        let place = |(row, column)| {
            let (row, column) = (e.add(group, row), e.add(e.shl(member, 1), column));
            if is_row_major != shape.is_transposed {
                self.place(e, row, column, shape.columns)
            } else {
                self.place(e, column, row, shape.rows)
            }
        };
        shape.sum_elements().map(place).collect()
    }
}

fn address(d: &mut Decoder<'_>) -> Result<Address> {
    let space = d.space(&[Space::Global, Space::Shared]);
    d.address(space)
}

fn load(d: &mut Decoder<'_>, shape: Shape) -> Result<Done> {
    let Some(is_a) = d.one_of(&[("a", Some(true)), ("b", Some(false)), ("c", None)])? else {
        return load_sums(d, shape);
    };
    let (ty, is_along_depth) = (d.ty(FACTORS)?, is_row_major(d)? == is_a);
    shape.check(d, ty)?;
    d.ensure(is_along_depth || ty.bits() >= 8, "A must be `.row` and B `.col`")?;
    let results = d.destination_vector(word_type(ty), shape.factor_registers(ty, is_a))?;
    let matrix = Matrix { address: address(d)?, stride: d.optional_source(U32)?, ty };
    d.emit(|e| {
        let ((group, member), bits) = (group_and_member(e), word_type(ty).bits());
        let lines = if is_a != shape.is_transposed { shape.rows } else { shape.columns };
        let word = |(line, step): (u32, u32)| {
            let (line, first) = (e.add(group, line), e.mul(e.add(member, 4 * step), bits / ty.bits()));
            if is_along_depth {
                return e.load(Ty::Int(bits), matrix.place(e, line, first, shape.depth), bits / 8);
            }
            let element =
                |index| e.load(Ty::Int(ty.bits()), matrix.place(e, e.add(first, index), line, lines), ty.bytes());
            e.vector(&(0..bits / ty.bits()).map(element).collect::<Values>())
        };
        let words: Values = shape.factor_words(ty, is_a).into_iter().map(word).collect();
        results.iter().zip(words.iter().cycle()).for_each(|(&result, &word)| e.set(result, word));
    })
}

fn load_sums(d: &mut Decoder<'_>, shape: Shape) -> Result<Done> {
    let (ty, is_row_major) = (d.ty(ACCUMULATORS)?, is_row_major(d)?);
    shape.check(d, ty)?;
    let (register, count) = accumulator_registers(ty, shape.sum_elements().len());
    let results = d.destination_vector(register, count)?;
    let matrix = Matrix { address: address(d)?, stride: d.optional_source(U32)?, ty };
    d.emit(|e| {
        let places = matrix.sum_places(e, shape, is_row_major);
        let elements: Values = places.into_iter().map(|place| e.load(Ty::Int(ty.bits()), place, ty.bytes())).collect();
        results
            .iter()
            .zip(elements.chunks(elements.len() / count))
            .for_each(|(&result, parts)| e.set(result, e.vector(parts)));
    })
}

fn store(d: &mut Decoder<'_>, shape: Shape) -> Result<Done> {
    d.require("d")?;
    d.effect(Effect::Writes);
    let (ty, is_row_major) = (d.ty(ACCUMULATORS)?, is_row_major(d)?);
    shape.check(d, ty)?;
    let (register, count) = accumulator_registers(ty, shape.sum_elements().len());
    let (address, registers) = (address(d)?, d.source_vector(register, count)?);
    let matrix = Matrix { address, stride: d.optional_source(U32)?, ty };
    d.emit(|e| {
        let elements = e.get_all(&registers).into_iter().flat_map(|register| e.elements(register));
        matrix
            .sum_places(e, shape, is_row_major)
            .into_iter()
            .zip(elements)
            .for_each(|(place, element)| e.store(element, place, ty.bytes()));
    })
}

/// A fragment is the same whichever layout it was loaded from.
fn multiply(d: &mut Decoder<'_>, shape: Shape) -> Result<Done> {
    is_row_major(d)?;
    is_row_major(d)?;
    let names_factors = d.modifiers().iter().filter(|modifier| modifier.ty.is_some()).count() > 2;
    let result_type = d.ty(ACCUMULATORS)?;
    let mut factors = if names_factors { [d.ty(FACTORS)?, d.ty(FACTORS)?] } else { [F16; 2] };
    let (sum_type, ty) = (d.ty(ACCUMULATORS)?, factors[0]);
    shape.check(d, ty)?;
    factors.rotate_left(shape.is_transposed.into());
    let product = Product::take(d, factors, [result_type, sum_type])?;
    let (register, count) = accumulator_registers(result_type, shape.sum_elements().len());
    let results = d.destination_vector(register, count)?;
    let a = d.source_vector(word_type(ty), shape.factor_registers(ty, true))?;
    let b = d.source_vector(word_type(ty), shape.factor_registers(ty, false))?;
    let (register, count) = accumulator_registers(sum_type, shape.sum_elements().len());
    let sums = d.source_vector(register, count)?;
    d.emit(|e| {
        let (a, b) = if shape.is_transposed { (e.get_all(&b), e.get_all(&a)) } else { (e.get_all(&a), e.get_all(&b)) };
        let (steps, tiles, across) = (words_per_tile(ty, shape.depth), shape.tiles(), shape.columns as usize / 8);
        let sums = unpack(e, &e.get_all(&sums));
        let totals = sums.chunks(2 * tiles).enumerate().flat_map(|(index, sums)| {
            product.apply(
                e,
                &a[index / across * steps * tiles..][..steps * tiles],
                &b[index % across * steps..][..steps],
                &Loaded::default(),
                sums,
            )
        });
        e.set_all(&results, &pack(e, totals.collect(), result_type));
    })
}
