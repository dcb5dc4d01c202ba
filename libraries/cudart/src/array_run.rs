//! The old copies that treat an array as one run of bytes, which goes on from the end of a row to the next.

use crate::array;
use crate::prelude::*;
use crate::rectangle::{self, Side};

/// One end of a run.
#[derive(Clone, Copy)]
enum Run {
    Linear(*const c_void),
    Array { array: cudaArray_t, row_bytes: usize, start: usize },
}

impl Run {
    fn in_array(array: cudaArray_t, x: usize, y: usize, count: usize) -> Result<Self> {
        if count == 0 {
            return Ok(Self::Linear(null()));
        }
        let shape = array::descriptor(array)?;
        let row_bytes = shape.Width * array::element_bytes(array)?;
        let start = y.saturating_mul(row_bytes).saturating_add(x);
        let fits = x < row_bytes && start.saturating_add(count) <= row_bytes * shape.Height.max(1);
        require(fits, "the copy does not lie within the array").map(|()| Self::Array { array, row_bytes, start })
    }

    /// How many bytes follow `done` in its row, and how many a row has.
    fn room(self, done: usize) -> Option<(usize, usize)> {
        let Self::Array { row_bytes, start, .. } = self else { return None };
        Some((row_bytes - (start + done) % row_bytes, row_bytes))
    }

    fn side(self, done: usize, pitch: usize) -> Side {
        match self {
            Self::Linear(start) => Side::linear(start.wrapping_byte_add(done), pitch),
            Self::Array { array, row_bytes, start } => {
                Side::array(array, (start + done) % row_bytes, (start + done) / row_bytes)
            }
        }
    }
}

/// # Safety
/// An end that is host memory must have `count` bytes until the copy is done.
unsafe fn copy(call: &Call, [target, source]: [Run; 2], count: usize, kind: u32, stream: Option<CUstream>) -> Result {
    let mut done = 0;
    while done < count {
        let rooms = || [target, source].into_iter().filter_map(|run| run.room(done));
        let width = rooms().map(|(room, _)| room).fold(count - done, usize::min);
        let height = if rooms().all(|(_, row_bytes)| row_bytes == width) { (count - done) / width } else { 1 };
        let ByPointer(piece) =
            rectangle::between(target.side(done, width), source.side(done, width), [width, height, 1], kind)?;
        // SAFETY: the caller's promise.
        unsafe {
            match stream {
                Some(stream) => cuMemcpy3DAsync_v2(&piece, call.stream(stream))?,
                None if call.per_thread => cuMemcpy3D_v2_ptds(&piece)?,
                None => cuMemcpy3D_v2(&piece)?,
            }
        }
        done += width * height;
    }
    Ok(())
}

/// # Safety
/// As for `copy`.
pub unsafe fn copy_to(
    call: &Call,
    to: cudaArray_t,
    x: usize,
    y: usize,
    from: *const c_void,
    count: usize,
    kind: u32,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe { copy(call, [Run::in_array(to, x, y, count)?, Run::Linear(from)], count, kind, None) }
}

/// # Safety
/// As for `copy`.
pub unsafe fn copy_from(
    call: &Call,
    to: *mut c_void,
    from: cudaArray_t,
    x: usize,
    y: usize,
    count: usize,
    kind: u32,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe { copy(call, [Run::Linear(to), Run::in_array(from, x, y, count)?], count, kind, None) }
}

/// # Safety
/// As for `copy`.
#[expect(clippy::too_many_arguments, reason = "they are CUDA's")]
pub unsafe fn queue_copy_to(
    call: &Call,
    to: cudaArray_t,
    x: usize,
    y: usize,
    from: *const c_void,
    count: usize,
    kind: u32,
    stream: CUstream,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe { copy(call, [Run::in_array(to, x, y, count)?, Run::Linear(from)], count, kind, Some(stream)) }
}

/// # Safety
/// As for `copy`.
#[expect(clippy::too_many_arguments, reason = "they are CUDA's")]
pub unsafe fn queue_copy_from(
    call: &Call,
    to: *mut c_void,
    from: cudaArray_t,
    x: usize,
    y: usize,
    count: usize,
    kind: u32,
    stream: CUstream,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe { copy(call, [Run::Linear(to), Run::in_array(from, x, y, count)?], count, kind, Some(stream)) }
}

#[expect(clippy::too_many_arguments, reason = "they are CUDA's")]
pub fn copy_between(
    call: &Call,
    to: cudaArray_t,
    to_x: usize,
    to_y: usize,
    from: cudaArray_t,
    from_x: usize,
    from_y: usize,
    count: usize,
    kind: u32,
) -> Result {
    let runs = [Run::in_array(to, to_x, to_y, count)?, Run::in_array(from, from_x, from_y, count)?];
    // SAFETY: neither end is host memory.
    unsafe { copy(call, runs, count, kind, None) }
}
