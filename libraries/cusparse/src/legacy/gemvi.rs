//! The product of a dense matrix and a sparse vector.

use super::arguments::Scalar;
use super::properties::Properties;
use crate::check;
use crate::indices::Indices;
use crate::prelude::*;

/// hipSPARSE's function takes no transpose. For that, `x` is a sparse matrix of one row, which stands before `a`.
///
/// # Safety
/// The arrays and scalars must be as cuSPARSE requires.
pub unsafe fn multiply<T: Scalar>(
    call: &Call,
    session: &Session,
    operation: cusparseOperation_t,
    m: i32,
    n: i32,
    alpha: In<T>,
    a: In<T>,
    leading: i32,
    count: i32,
    x: In<T>,
    indices: In<i32>,
    beta: In<T>,
    y: Out<T>,
    base: cusparseIndexBase_t,
    buffer: *mut c_void,
) -> Result {
    check::size(call, count).and(check::dense(call, m, n, leading))?;
    let properties = Properties { base: check::constant("cusparseIndexBase_t", base)?, ..Properties::default() };
    let [alpha, a, x, beta] = [alpha, a, x, beta].map(|it| it.as_ptr());
    let (raw, indices, y, plain) = (session.raw(), indices.as_ptr(), y.as_ptr(), HIPSPARSE_OPERATION_NON_TRANSPOSE);
    if check::constant("cusparseOperation_t", operation)? == CUSPARSE_OPERATION_NON_TRANSPOSE {
        // SAFETY: the caller's promise.
        return unsafe {
            by_type!(
                T::ELEMENT,
                [hipsparseSgemvi, hipsparseDgemvi, hipsparseCgemvi, hipsparseZgemvi](
                    raw,
                    plain,
                    m,
                    n,
                    alpha.cast(),
                    a.cast(),
                    leading,
                    count,
                    x.cast(),
                    indices,
                    beta.cast(),
                    y.cast(),
                    properties.hip_base()?,
                    buffer
                )
            )
        };
    }
    if operation == CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE && T::ELEMENT.is_complex() {
        return Err(Error::unsupported("this takes no conjugate transpose"));
    }
    let (offsets, described) = (Indices::scratch(session, 2)?, properties.described()?);
    offsets.fill(session, 1, base).and(offsets.after(1).fill(session, 1, base + count.cast_unsigned()))?;
    // SAFETY: the caller's promise.
    unsafe {
        by_type!(
            T::ELEMENT,
            [hipsparseScsrmm2, hipsparseDcsrmm2, hipsparseCcsrmm2, hipsparseZcsrmm2](
                raw,
                plain,
                plain,
                1,
                n,
                m,
                count,
                alpha.cast(),
                described.0,
                x.cast(),
                offsets.address as _,
                indices,
                a.cast(),
                leading,
                beta.cast(),
                y.cast(),
                1
            )
        )
    }
}
