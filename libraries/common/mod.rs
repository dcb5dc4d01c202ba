//! What the maths libraries share. Each compiles the files that it needs against its own prelude, which has its status
//! type and its functions of rocBLAS. cuBLAS and cuBLASLt take all.

pub mod about;
pub mod combine;
pub mod element;
mod kernel;
pub mod product;
pub mod session;
mod staged;

use cuhip_boundary::Converts;
use cuhip_bridge::{Failure, Queue};

use crate::prelude::*;
use combine::Matrices;

/// The top byte of a cuBLAS handle, by which cuBLASLt knows one.
pub const CUBLAS_HANDLE_TAG: u8 = 0x70;

impl Converts<Failure> for Api {
    fn convert(failure: Failure) -> Error {
        failure.to_error(CUBLAS_STATUS_NOT_INITIALIZED, CUBLAS_STATUS_EXECUTION_FAILED)
    }
}

/// Kernels that only move or count.
const HELPERS: &str = include_str!("helpers.ptx");

/// Launches one of `HELPERS`, with a thread for each of `count` things or else a loop.
///
/// # Safety
/// The parameters must be what that kernel needs.
pub unsafe fn help(queue: &Queue, name: &str, count: [u64; 2], parameters: &[u64]) -> Result {
    const THREADS: u32 = 64;
    let grid = [count[0].div_ceil(THREADS.into()).min(1 << 16) as u32, count[1].min(1 << 15) as u32, 1];
    // SAFETY: the caller's promise.
    Ok(unsafe { queue.launch((HELPERS, name), grid, [THREADS, 1, 1], parameters) }?)
}

/// The same matrices, through a list that it writes at `address`.
///
/// # Safety
/// There must be room for `count` addresses.
unsafe fn list_of(queue: &Queue, matrices: Matrices, count: i64, address: u64) -> Result<Matrices> {
    let (count, step) = (count as u64, matrices.steps[2] as u64 * matrices.element.bytes() as u64);
    // SAFETY: the caller's promise.
    unsafe { help(queue, "cuhip_list", [count, 1], &[address, count, matrices.address, step]) }?;
    Ok(Matrices { address, is_listed: true, ..matrices })
}
