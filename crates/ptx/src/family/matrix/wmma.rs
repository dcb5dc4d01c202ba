//! `wmma`. PTX leaves the layout of its fragments open, but programs rely on NVIDIA's, which is made of `mma`'s tiles.
//!
//! A shape that is wider than it is high is computed as its transpose, with B in the place of A.

use super::product::{FACTORS, Product, accumulator_registers, pack, unpack, word_type, words_per_tile};
use super::{group_and_member, is_row_major, shape, whole_warp};
use crate::analysis::Function;
use crate::decode::{Address, Decoder, Done, Effect, Source, SourceKind};
use crate::diagnostic::Result;
use crate::ir::{Ty, Value, Values};
use crate::lower::Emitter;
use crate::syntax::Type::{self, *};
use crate::syntax::{Instruction, OperandKind, Register, Space};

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
pub struct Matrix {
    start: Value,
    /// In elements.
    stride: Option<Value>,
    ty: Type,
}

impl Matrix {
    pub fn at(e: &Emitter<'_>, address: Address, stride: Option<Source>, ty: Type) -> Self {
        Self { start: e.pointer(address), stride: stride.map(|stride| e.get(stride)), ty }
    }

    /// The address of element `minor` of line `major`. Lines are `length` long unless there is a stride.
    fn place(&self, e: &Emitter<'_>, major: Value, minor: Value, length: u32) -> Value {
        let wide = |value| e.zext(value, Ty::Int(self.start.ty.bits()));
        let index = e.add(e.mul(wide(major), wide(self.stride.unwrap_or(Value::i32(length)))), wide(minor));
        let bits = self.ty.bits();
        let bytes = if bits >= 8 { e.mul(index, bits / 8) } else { e.lshr(index, (8 / bits).ilog2()) };
        e.reach(e.offset(self.start, bytes))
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

/// What a `wmma.load` of a factor reads.
#[derive(Clone, Copy)]
pub struct Fragment {
    shape: Shape,
    pub ty: Type,
    pub stride: Option<Source>,
    is_a: bool,
    is_along_depth: bool,
}

impl Fragment {
    /// That of a valid instruction, if it loads a factor of 16 lines.
    pub fn of(function: &Function<'_>, instruction: &Instruction<'_>) -> Option<Self> {
        let (modifiers, has) =
            (instruction.modifiers.of(&function.body.modifiers), |name| function.has_modifier(instruction, &[name]));
        let depth = modifiers.iter().find_map(|it| it.name.strip_prefix("m16n16k")?.parse().ok())?;
        let stride = match function.operands(instruction).get(2).map(|stride| stride.kind) {
            None => None,
            Some(OperandKind::Register(register)) => Some(SourceKind::Register(register)),
            Some(OperandKind::Constant(constant)) => Some(SourceKind::Bits(constant.bits_as(U32)?)),
            Some(_) => return None,
        };
        (has("a") || has("b")).then_some(Self {
            shape: Shape { rows: 16, columns: 16, depth, is_transposed: false },
            ty: modifiers.iter().find_map(|it| it.ty)?,
            stride: stride.map(|kind| Source { ty: U32, kind }),
            is_a: has("a"),
            is_along_depth: has("row") == has("a"),
        })
    }

    pub fn stride_register(self) -> Option<Register> {
        if let SourceKind::Register(register) = self.stride?.kind { Some(register) } else { None }
    }

    /// The line and the word along it that lane 0 has in a register.
    pub fn start_of(self, register: usize) -> [u32; 2] {
        let words = self.shape.factor_words(self.ty, self.is_a);
        let (line, step) = words[register % words.len()];
        [line, 4 * step]
    }

    /// Loads `count` words of a line, from the `first` on.
    pub fn load(self, e: &Emitter<'_>, matrix: &Matrix, line: Value, first: Value, count: u32) -> Values {
        let (Self { shape, ty, .. }, word) = (self, Ty::Int(word_type(self.ty).bits()));
        let (each, lines) =
            (word.bits() / ty.bits(), if self.is_a != shape.is_transposed { shape.rows } else { shape.columns });
        let first = e.mul(first, each);
        if self.is_along_depth {
            // PTX has each line aligned as the fragment's size, which is at least 8 bytes where there are several words.
            let align = (count * word.bits() / 8).min(ty.bits().max(8)).max(word.bits() / 8);
            return e.elements(e.load(word.vector(count), matrix.place(e, line, first, shape.depth), align));
        }
        let element = |index| e.load(Ty::Int(ty.bits()), matrix.place(e, e.add(first, index), line, lines), ty.bytes());
        (0..count).map(|at| e.bits(e.vector(&(at * each..(at + 1) * each).map(element).collect::<Values>()))).collect()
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
    let (address, stride) = (address(d)?, d.optional_source(U32)?);
    let fragment = Fragment { shape, ty, stride, is_a, is_along_depth };
    d.emit(|e| {
        let ((group, member), matrix) = (group_and_member(e), Matrix::at(e, address, stride, ty));
        let word = |(line, step): (u32, u32)| fragment.load(e, &matrix, e.add(group, line), e.add(member, 4 * step), 1);
        let words: Values = shape.factor_words(ty, is_a).into_iter().flat_map(word).collect();
        results.iter().zip(words.iter().cycle()).for_each(|(&result, &word)| e.set(result, word));
    })
}

fn load_sums(d: &mut Decoder<'_>, shape: Shape) -> Result<Done> {
    let (ty, is_row_major) = (d.ty(ACCUMULATORS)?, is_row_major(d)?);
    shape.check(d, ty)?;
    let (register, count) = accumulator_registers(ty, shape.sum_elements().len());
    let results = d.destination_vector(register, count)?;
    let (address, stride) = (address(d)?, d.optional_source(U32)?);
    d.emit(|e| {
        let places = Matrix::at(e, address, stride, ty).sum_places(e, shape, is_row_major);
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
    let stride = d.optional_source(U32)?;
    d.emit(|e| {
        let elements = e.get_all(&registers).into_iter().flat_map(|register| e.elements(register));
        Matrix::at(e, address, stride, ty)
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
                sums,
            )
        });
        e.set_all(&results, &pack(e, totals.collect(), result_type));
    })
}
