//! `mma`, dense and sparse.

use super::product::{FACTORS, Product, accumulator_registers, pack, unpack, word_type, words_per_tile};
use super::{group_and_member, is_row_major, quad_pair, shape, whole_warp};
use crate::decode::{Decoder, Done};
use crate::diagnostic::Result;
use crate::ir::{Value, Values};
use crate::lower::Emitter;
use crate::syntax::Type::{self, *};

const ACCUMULATORS: &[Type] = &[F16, F32, F64, S32];

pub fn mma(d: &mut Decoder<'_>) -> Result<Done> {
    whole_warp(d)?;
    let is_sparse = d.any(&["sp", "sp::ordered_metadata"]).is_some();
    let ([m, n, k], layouts) = (shape(d)?, [is_row_major(d)?, is_row_major(d)?]);
    let (result_type, factors, sum_type) = (d.ty(ACCUMULATORS)?, [d.ty(FACTORS)?, d.ty(FACTORS)?], d.ty(ACCUMULATORS)?);
    let (product, ty) = (Product::take(d, factors, [result_type, sum_type])?, factors[0]);
    if ([m, n, k], ty, is_sparse) == ([8, 8, 4], F16, false) {
        return quad_pair::mma(d, product, layouts, [result_type, sum_type]);
    }
    let (tiles, words) = (m as usize / 8, words_per_tile(ty, k.min(256)));
    let sm = match (tiles, words, ty) {
        _ if n != 8 || m % 8 != 0 || words as u32 * 4 * word_type(ty).bits() / ty.bits() != k => None,
        (2, 2 | 4, _) if is_sparse => (!matches!(ty, F64 | B1)).then_some(80),
        _ if is_sparse => None,
        (1, 1, _) => (!matches!(ty, F16 | BF16 | TF32)).then_some(75),
        (2, 1 | 2 | 4, F64) => Some(90),
        (2, 1, F16) => Some(75),
        (2, 1 | 2, _) => Some(80),
        _ => None,
    };
    d.since(sm.ok_or_else(|| d.invalid("this shape does not go with these types"))?)?;
    d.ensure(layouts == [true, false], "the layouts must be `.row.col`")?;
    let (result_register, count) = accumulator_registers(result_type, 2 * tiles);
    let results = d.destination_vector(result_register, count)?;
    let a = d.source_vector(word_type(ty), tiles * words / if is_sparse { 2 } else { 1 })?;
    let b = d.source_vector(word_type(ty), words)?;
    let (sum_register, count) = accumulator_registers(sum_type, 2 * tiles);
    let sums = d.source_vector(sum_register, count)?;
    let sparsity = if is_sparse { Some((d.source(B32)?, d.immediate()?)) } else { None };
    let choices = if is_sparse { Sparse::choices(ty, words) } else { 0 };
    d.ensure(
        sparsity.is_none_or(|(_, selector)| (0..choices.into()).contains(&selector)),
        "there is no such selector",
    )?;
    d.emit(|e| {
        let mut a = e.get_all(&a);
        if let Some((metadata, selector)) = sparsity {
            a = Sparse { e, ty, words, metadata: e.get(metadata), selector: selector as u32 }.expand(&a);
        }
        let totals = product.apply(e, &a, &e.get_all(&b), &unpack(e, &e.get_all(&sums)));
        e.set_all(&results, &pack(e, totals, result_type));
    })
}

/// An A with half its elements left out. Each chunk of a row keeps two of its four units, and four bits of metadata say
/// which. A unit is 16 bits for the float types, and 8 for the integer ones.
struct Sparse<'e, 'a> {
    e: &'e Emitter<'a>,
    ty: Type,
    /// For each 8 rows of the dense A.
    words: usize,
    metadata: Value,
    selector: u32,
}

impl Sparse<'_, '_> {
    fn unit_bits(ty: Type) -> u32 {
        if ty.bits() >= 16 { 16 } else { 8 }
    }

    /// How many sets of a group's four lanes could hold the metadata.
    fn choices(ty: Type, words: usize) -> u32 {
        Self::unit_bits(ty) / 2 / words as u32
    }

    /// The registers of the dense A.
    fn expand(&self, kept: &[Value]) -> Values {
        (0..2 * self.words).map(|index| self.dense_word(kept, index as u32 / 2, index as u32 % 2)).collect()
    }

    fn dense_word(&self, kept: &[Value], step: u32, half: u32) -> Value {
        let (e, unit) = (self.e, Self::unit_bits(self.ty));
        let (group, member) = group_and_member(e);
        let of_member = |word, member| e.shuffle(word, e.or(e.shl(group, 2), member));
        // Either way, dense word `w` of a row comes from kept word `w / 2`.
        let source = of_member(e.bits(kept[(step / 2 * 2 + half) as usize]), e.or(e.lshr(member, 1), step % 2 * 2));
        let first = self.selector * (4 / Self::choices(self.ty, self.words));
        let (holder, position, source, first_unit) = if unit == 16 {
            let chunk = e.or(e.lshr(member, 1), step % 2 * 2);
            (first + step / 2, e.or(e.shl(chunk, 2), 16 * half), source, e.shl(e.and(member, 1), 1))
        } else {
            let position = e.or(e.shl(member, 2), step % 2 * 16);
            (first + step / 2 * 2 + half, position, e.lshr(source, e.shl(e.and(member, 1), 4)), Value::i32(0))
        };
        let places = e.lshr(of_member(self.metadata, Value::i32(holder)), position);
        (0..2).fold(Value::i32(0), |word, index| {
            let value = e.and(e.lshr(source, index * unit), (1_u32 << unit) - 1);
            let place = e.sub(e.and(e.lshr(places, 2 * index), 3), first_unit);
            e.or(word, e.select(e.icmp("ult", place, 32 / unit), e.shl(value, e.and(e.mul(place, unit), 31)), 0))
        })
    }
}
