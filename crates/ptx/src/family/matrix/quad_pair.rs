//! `mma.m8n8k4` on halves. A warp makes four products, each in lanes `4 * q` to `4 * q + 3` and the four 16 above them.

use super::product::{Product, accumulator_registers, compactly, pack, unpack};
use crate::decode::{Decoder, Done};
use crate::diagnostic::Result;
use crate::ir::{Ty, Value, Values};
use crate::lower::Emitter;
use crate::syntax::Type::{self, F16, F16x2, F32};

pub fn mma(
    d: &mut Decoder<'_>,
    product: Product,
    layouts: [bool; 2],
    [result_type, sum_type]: [Type; 2],
) -> Result<Done> {
    d.ensure((result_type, sum_type) != (F16, F32), "the result cannot be narrower than the sum")?;
    let (register, count) = accumulator_registers(result_type, 8);
    let results = d.destination_vector(register, count)?;
    let (a, b) = (d.source_vector(F16x2, 2)?, d.source_vector(F16x2, 2)?);
    let (register, count) = accumulator_registers(sum_type, 8);
    let sums = d.source_vector(register, count)?;
    d.emit(|e| {
        let [a, b] = [a, b].map(|registers| {
            e.bits(e.vector(&e.get_all(&registers).iter().map(|&pair| e.bits(pair)).collect::<Values>()))
        });
        let sums = unpack(e, &e.get_all(&sums));
        let total = |e: &Emitter<'_>, [a, b, sums]: [&[Value]; 3], index: u32| {
            let (row, column) = place(e, result_type, index);
            let sum = if sum_type == result_type {
                sums[index as usize]
            } else {
                e.extract(e.shuffle(e.vector(sums), holder(e, row)), column)
            };
            let (row, column) = (line(e, a[0], row, layouts[0]), line(e, b[0], column, !layouts[1]));
            row.into_iter().zip(column).fold(sum, |sum, (a, b)| product.dot(e, a, b, sum))
        };
        let name = format!("mma.quad{result_type}{sum_type}.{}.{}", layouts[0], layouts[1]);
        let totals =
            compactly(e, false, &name, [&[a], &[b], &sums], |e, all| (0..8).map(|it| total(e, all, it)).collect());
        e.set_all(&results, &pack(e, totals, result_type));
    })
}

/// The row and the column of a lane's element of C or D.
fn place(e: &Emitter<'_>, ty: Type, index: u32) -> (Value, Value) {
    let (lane, upper) = (e.lane(), e.and(e.lshr(e.lane(), 2), 4));
    match ty {
        F16 => (e.or(e.and(lane, 3), upper), Value::i32(index)),
        _ => (e.or(e.or(e.and(lane, 1), index & 2), upper), e.or(e.and(lane, 2), index & 5)),
    }
}

/// The lane that is number `index` of the eight in this product.
fn holder(e: &Emitter<'_>, index: Value) -> Value {
    e.or(e.and(e.lane(), 12), e.or(e.and(index, 3), e.shl(e.and(index, 4), 2)))
}

/// The two words of a row of A or a column of B. A lane holds either a whole line, or one element of four lines.
fn line(e: &Emitter<'_>, fragment: Value, index: Value, is_whole: bool) -> Values {
    let element = |k: u32| {
        let four = e.shuffle(fragment, holder(e, e.or(e.and(index, 4), k)));
        e.extract(e.bitcast(four, Ty::I16.vector(4)), e.and(index, 3))
    };
    let line = if is_whole { e.shuffle(fragment, holder(e, index)) } else { e.vector(&[0, 1, 2, 3].map(element)) };
    e.elements(e.bitcast(line, Ty::I32.vector(2)))
}
