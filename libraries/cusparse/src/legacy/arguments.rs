//! Single arguments that hipSPARSE reads otherwise than cuSPARSE.

use crate::element::Element;
use crate::generated::cusparseOperation_t_MAP;
use crate::prelude::*;
use crate::session::ALIGNMENT;

/// A type of number, and hipSPARSE's name for it.
pub trait Scalar: Copy {
    type Hip;
    const ELEMENT: Element;
}

impl Scalar for f32 {
    type Hip = f32;
    const ELEMENT: Element = Element::F32;
}

impl Scalar for f64 {
    type Hip = f64;
    const ELEMENT: Element = Element::F64;
}

impl Scalar for cuComplex {
    type Hip = hipComplex;
    const ELEMENT: Element = Element::C32;
}

impl Scalar for cuDoubleComplex {
    type Hip = hipDoubleComplex;
    const ELEMENT: Element = Element::C64;
}

/// It is never 0, since that allocates null, which some of hipSPARSE's functions refuse.
pub fn buffer_size<T: Copy + TryFrom<usize>>(
    _: &Call,
    out: Out<T>,
) -> Result<impl Argument<Backend = *mut usize> + use<T>> {
    let too_large = |_| Error::new(CUSPARSE_STATUS_INSUFFICIENT_RESOURCES, "the buffer's size does not fit an int");
    let deliver = move |_: &Call, bytes: usize| out.write(bytes.max(ALIGNMENT).try_into().map_err(too_large)?);
    out.check().map(|()| Output::new(0, deliver))
}

/// An array that a query of a size does not read. Programs pass null, which hipSPARSE refuses.
pub fn unread<T: Scalar>(_: &Call, array: In<T>) -> Result<*const T::Hip> {
    Ok(if array.is_null() { std::ptr::dangling() } else { array.as_ptr().cast() })
}

/// For the solves with blocks, where hipSPARSE refuses to conjugate or leaves it out.
pub fn real_operation(_: &Call, operation: cusparseOperation_t) -> Result<hipsparseOperation_t> {
    Ok(cusparseOperation_t_MAP.to_backend(operation)?.min(HIPSPARSE_OPERATION_TRANSPOSE))
}

pub fn complex_operation(call: &Call, operation: cusparseOperation_t) -> Result<hipsparseOperation_t> {
    if operation == CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE {
        return Err(Error::unsupported("hipSPARSE does not solve with the conjugate transpose of blocks"));
    }
    real_operation(call, operation)
}

/// hipSPARSE hands the number to rocSPARSE, where 1 is Thomas's algorithm and 2 is LU with pivoting. Read as cuSPARSE
/// numbers them, these would be at least as stable as what was asked for, too.
pub fn tridiagonal(_: &Call, algorithm: i32) -> Result<i32> {
    require((0..=2).contains(&algorithm), "there is no such algorithm").map(|()| algorithm.min(1) + 1)
}

pub fn pentadiagonal(_: &Call, algorithm: i32) -> Result<i32> {
    if algorithm == 0 { Ok(0) } else { Err(Error::unsupported("the only algorithm is 0, which is QR")) }
}
