//! Device variables, which a program names by the addresses of their host shadows.

use crate::copy;
use crate::generated::major;
use crate::prelude::*;
use crate::rectangle::{self, Rectangle};
use crate::registry::{self, Kind};

/// Its address and size in the current context.
fn find(symbol: *const c_void) -> Result<(CUdeviceptr, usize)> {
    let entry = registry::find(symbol, Kind::Variable);
    let entry = entry.ok_or_else(|| Error::new(cudaErrorInvalidSymbol, format!("{symbol:p} is no device variable")))?;
    let (mut address, mut size) = (0, 0);
    // SAFETY: both outputs are valid to write, and the program registered this name.
    match unsafe { cuLibraryGetGlobal(&mut address, &mut size, entry.module.library()?, entry.name()) } {
        Err(error) if error.code == cudaErrorSymbolNotFound && major() == 12 => {
            Err(error.with_code(cudaErrorInvalidSymbol))
        }
        found => found.map(|()| (address, size)),
    }
}

pub fn address(_: &Call, out: Out<*mut c_void>, symbol: *const c_void) -> Result {
    out.write(find(symbol)?.0 as _)
}

pub fn size(_: &Call, out: Out<usize>, symbol: *const c_void) -> Result {
    out.write(find(symbol)?.1)
}

/// The variable's end of a copy. `with_host` is the kind that has the host at the other end.
fn part(symbol: *const c_void, count: usize, offset: usize, kind: u32, with_host: u32) -> Result<*mut c_void> {
    if count == 0 {
        return Ok(null_mut());
    }
    let (address, size) = find(symbol)?;
    require(offset.saturating_add(count) <= size, "the copy does not lie within the variable")?;
    let is_possible = [with_host, cudaMemcpyDeviceToDevice, cudaMemcpyDefault].contains(&kind);
    is_possible.then_some((address + offset as u64) as _).ok_or_else(copy::bad_direction)
}

fn target(symbol: *const c_void, count: usize, offset: usize, kind: u32) -> Result<*mut c_void> {
    part(symbol, count, offset, kind, cudaMemcpyHostToDevice)
}

fn source(symbol: *const c_void, count: usize, offset: usize, kind: u32) -> Result<*mut c_void> {
    part(symbol, count, offset, kind, cudaMemcpyDeviceToHost)
}

/// # Safety
/// As for `copy::now`.
pub unsafe fn copy_to(
    call: &Call,
    symbol: *const c_void,
    from: *const c_void,
    count: usize,
    offset: usize,
    kind: u32,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe { copy::now(call, target(symbol, count, offset, kind)?, from, count, kind) }
}

/// # Safety
/// As for `copy::now`.
pub unsafe fn copy_from(
    call: &Call,
    to: *mut c_void,
    symbol: *const c_void,
    count: usize,
    offset: usize,
    kind: u32,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe { copy::now(call, to, source(symbol, count, offset, kind)?, count, kind) }
}

/// # Safety
/// As for `copy::queued`.
pub unsafe fn queue_copy_to(
    call: &Call,
    symbol: *const c_void,
    from: *const c_void,
    count: usize,
    offset: usize,
    kind: u32,
    stream: CUstream,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe { copy::queued(call, target(symbol, count, offset, kind)?, from, count, kind, stream) }
}

/// # Safety
/// As for `copy::queued`.
pub unsafe fn queue_copy_from(
    call: &Call,
    to: *mut c_void,
    symbol: *const c_void,
    count: usize,
    offset: usize,
    kind: u32,
    stream: CUstream,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe { copy::queued(call, to, source(symbol, count, offset, kind)?, count, kind, stream) }
}

pub fn row_to(
    call: &Call,
    symbol: *const c_void,
    from: *const c_void,
    count: usize,
    offset: usize,
    kind: u32,
) -> Result<Rectangle> {
    rectangle::row(call, target(symbol, count, offset, kind)?, from, count, kind)
}

pub fn row_from(
    call: &Call,
    to: *mut c_void,
    symbol: *const c_void,
    count: usize,
    offset: usize,
    kind: u32,
) -> Result<Rectangle> {
    rectangle::row(call, to, source(symbol, count, offset, kind)?, count, kind)
}
