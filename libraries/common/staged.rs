//! Products of listed complex matrices, from copies of the factors.
//!
//! rocBLAS's kernels for these on CDNA3 load whole tiles along the inner size. They do not use what lies past a matrix,
//! but they fault if it is not mapped. The copies have room behind them.

use cuhip_bridge::Queue;

use super::combine::{Combination, Matrices};
use super::element::Element::{C32, C64};
use super::product::Product;
use super::session::Session;
use crate::prelude::*;

/// The inner size of every tile in ROCm 7 divides this.
const DEEPEST_TILE: usize = 256;
const ADDRESS_BYTES: usize = size_of::<u64>();

pub fn is_needed(product: &Product) -> bool {
    product.a.is_listed && matches!(product.a.element, C32 | C64) && product.inner % DEEPEST_TILE as i64 != 0
}

/// Gives `multiply` as much of the batch at a time as one loan holds, since a list may name one large matrix many times.
///
/// # Safety
/// Every operand must have the sizes that are given, of which none is 0.
pub unsafe fn in_parts(whole: &Product, session: &Session, multiply: &dyn Fn(&Product) -> Result) -> Result {
    let Product { operations: [first, second], sizes: [rows, columns, total], inner, .. } = *whole;
    let element = whole.a.element;
    let [a_bytes, b_bytes] =
        [rows, columns].map(|size| size.saturating_mul(inner).saturating_mul(element.bytes() as _));
    let each = (a_bytes.saturating_add(b_bytes) as usize) + 2 * ADDRESS_BYTES;
    let room_behind = DEEPEST_TILE * element.bytes();
    let most = ((Queue::LOAN_BYTES - room_behind) / each).clamp(1, total as usize);
    let a_list = session.stage(most * each + room_behind)?;
    let b_list = a_list + (most * ADDRESS_BYTES) as u64;
    let a_copies = b_list + (most * ADDRESS_BYTES) as u64;
    let b_copies = a_copies + most as u64 * a_bytes as u64;

    for start in (0..total).step_by(most) {
        let count = (total - start).min(most as i64);
        let part = |list: Matrices| Matrices { address: list.address + start as u64 * ADDRESS_BYTES as u64, ..list };
        // In a copy the inner size runs down each column, so that a tile ends only a few elements past it.
        let copy = |from: Matrices, runs_down: bool, operation, outer: i64, copies: u64, list: u64| {
            let steps = if runs_down { [1, from.steps[1], 0] } else { [from.steps[1], 1, 0] };
            let to = Matrices::strided(element, copies, inner, inner * outer);
            let copy = Combination::copy(Matrices { steps, ..part(from) }, to, [inner, outer, count])
                .conjugated_if(operation == rocblas_operation_conjugate_transpose);
            // SAFETY: the caller's promise, and the stage has room for these copies and their list.
            unsafe { copy.run(session.queue).and_then(|()| super::list_of(session.queue, to, count, list)) }
        };
        multiply(&Product {
            operations: [rocblas_operation_transpose, rocblas_operation_none],
            sizes: [rows, columns, count],
            a: copy(whole.a, first != rocblas_operation_none, first, rows, a_copies, a_list)?,
            b: copy(whole.b, second == rocblas_operation_none, second, columns, b_copies, b_list)?,
            c: part(whole.c),
            d: part(whole.d),
            ..*whole
        })?;
    }
    Ok(())
}
