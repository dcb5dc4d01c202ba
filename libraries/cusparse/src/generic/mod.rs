//! The operations of the generic API.

pub mod convert;
pub mod gemm;
pub mod multiply;
mod pivots;
pub mod sample;
pub mod solve;
pub mod vector;

use crate::check;
use crate::element::Element::{self, *};
use crate::prelude::*;
use crate::session::ALIGNMENT;
use crate::view::real;

/// For an operation that borrows what it needs from the driver. A size of 0 could not be allocated everywhere.
fn ask_for_no_buffer(out: Out<usize>) -> Result {
    out.write(ALIGNMENT)
}

/// The type of a product's scalars, if cuSPARSE multiplies these two types into the third with it.
fn product_type([first, second, out]: [Element; 3], compute: cudaDataType) -> Result<Element> {
    let compute = Element::of(compute)?;
    check::types(match (second, out, compute) {
        (I8, I32, I32) | (I8 | F16 | BF16, F32, F32) => first == second,
        (F16 | BF16, ..) => first == second && out == second && [F32, second].contains(&compute),
        (I8 | I32, ..) => false,
        _ => {
            [out, compute] == [second; 2] && ([second, real(second)].contains(&first) || [first, second] == [F32, F64])
        }
    })?;
    Ok(compute)
}

/// Each operand is either one matrix, or has one for each of the result's.
fn check_batches(operands: [i32; 2], out: i32) -> Result {
    require(operands.iter().all(|&count| count == 1 || count == out), "the operands' batches do not fit each other")
}

/// The size of a buffer for arrays of these sizes, wherever it starts.
fn room_for(parts: &[usize]) -> usize {
    parts.iter().fold(0, |sum, &bytes| sum.saturating_add(bytes).saturating_add(ALIGNMENT))
}

/// The addresses of those arrays.
fn lay_out<const N: usize>(buffer: *mut c_void, parts: [usize; N]) -> [u64; N] {
    let mut end = buffer.addr();
    parts.map(|bytes| {
        end = end.next_multiple_of(ALIGNMENT) + bytes;
        (end - bytes) as u64
    })
}
