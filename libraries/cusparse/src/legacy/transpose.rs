//! From CSR to CSC, for any type of value.

use super::arguments::buffer_size;
use crate::check;
use crate::element::Element;
use crate::generated::{cusparseAction_t_MAP, cusparseIndexBase_t_MAP};
use crate::prelude::*;
use crate::view::{View, working};

/// hipSPARSE's action and base.
fn checked(call: &Call, [rows, columns, count]: [i32; 3], action: u32, base: u32, algorithm: u32) -> Result<[u32; 2]> {
    check::sparse(call, rows, columns, count)?;
    // Older headers have a second algorithm.
    require(algorithm <= CUSPARSE_CSR2CSC_ALG1 + 1, "there is no such algorithm")?;
    Ok([cusparseAction_t_MAP.to_backend(action)?, cusparseIndexBase_t_MAP.to_backend(base)?])
}

pub fn size(
    call: &Call,
    session: &Session,
    rows: i32,
    columns: i32,
    count: i32,
    kind: cudaDataType,
    action: cusparseAction_t,
    base: cusparseIndexBase_t,
    algorithm: cusparseCsr2CscAlg_t,
    out: Out<usize>,
) -> Result {
    let ([action, base], _) = (checked(call, [rows, columns, count], action, base, algorithm)?, Element::of(kind)?);
    let (mut bytes, unread) = (buffer_size(call, out)?, std::ptr::dangling_mut::<i32>());
    // SAFETY: it reads no array, and the output is valid to write. The size is the same for each type.
    unsafe {
        hipsparseCsr2cscEx2_bufferSize(
            session.raw(),
            rows,
            columns,
            count,
            unread.cast(),
            unread,
            unread,
            unread.cast(),
            unread,
            unread,
            HIP_R_32F,
            action,
            base,
            HIPSPARSE_CSR2CSC_ALG1,
            bytes.pass(),
        )
    }?;
    bytes.finish(call)
}

pub fn run(
    call: &Call,
    session: &Session,
    rows: i32,
    columns: i32,
    count: i32,
    values: *const c_void,
    offsets: In<i32>,
    indices: In<i32>,
    out_values: *mut c_void,
    out_offsets: Out<i32>,
    out_indices: Out<i32>,
    kind: cudaDataType,
    action: cusparseAction_t,
    base: cusparseIndexBase_t,
    algorithm: cusparseCsr2CscAlg_t,
    buffer: *mut c_void,
) -> Result {
    let moved = if action == CUSPARSE_ACTION_NUMERIC { count.into() } else { 0 };
    let ([action, base], element) =
        (checked(call, [rows, columns, count], action, base, algorithm)?, Element::of(kind)?);
    let [source, target] = [values as u64, out_values as u64].map(|address| View::vector(element, address, moved));
    let (source, stand_in) = (source.as_type(session, working(element))?, target.stand_in(session, working(element))?);
    let kind = match working(element) {
        Element::F32 => HIP_R_32F,
        Element::F64 => HIP_R_64F,
        Element::C32 => HIP_C_32F,
        _ => HIP_C_64F,
    };
    // SAFETY: the program vouches for its arrays.
    unsafe {
        hipsparseCsr2cscEx2(
            session.raw(),
            rows,
            columns,
            count,
            source.address as _,
            offsets.as_ptr(),
            indices.as_ptr(),
            stand_in.address as _,
            out_offsets.as_ptr(),
            out_indices.as_ptr(),
            kind,
            action,
            base,
            HIPSPARSE_CSR2CSC_ALG1,
            buffer,
        )
    }?;
    target.deliver(session, stand_in)
}
