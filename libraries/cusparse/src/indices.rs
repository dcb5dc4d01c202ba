//! Arrays of indices in device memory, and moving values by them.

use crate::check;
use crate::prelude::*;
use crate::view::View;

const PTX: &str = include_str!("indices.ptx");

/// Launches a kernel with a thread for each of `count` things, which is its first parameter.
///
/// # Safety
/// The other parameters must be what that kernel needs.
pub unsafe fn launch(session: &Session, kernel: (&'static str, &str), count: i64, others: &[u64]) -> Result {
    const THREADS: u32 = 256;
    let count = narrowed::<i32>(count)?.cast_unsigned();
    if count == 0 {
        return Ok(());
    }
    let parameters = [&[count.into()], others].concat();
    // SAFETY: the caller's promise.
    Ok(unsafe { session.queue.launch(kernel, [count.div_ceil(THREADS), 1, 1], [THREADS, 1, 1], &parameters) }?)
}

/// Its memory is scratch, or what the program has described.
#[derive(Clone, Copy)]
pub struct Indices {
    pub address: u64,
    pub kind: cusparseIndexType_t,
}

impl Indices {
    pub fn new(address: u64, kind: cusparseIndexType_t) -> Result<Self> {
        match check::constant("cusparseIndexType_t", kind)? {
            CUSPARSE_INDEX_16U => Err(Error::unsupported("indices have 32 or 64 bits")),
            _ => Ok(Self { address, kind }),
        }
    }

    /// Of 32 bits, as hipSPARSE takes them.
    pub fn narrow(address: u64) -> Self {
        Self { address, kind: CUSPARSE_INDEX_32I }
    }

    pub fn scratch(session: &Session, count: i64) -> Result<Self> {
        session.scratch((count as usize).saturating_mul(size_of::<i32>())).map(Self::narrow)
    }

    pub fn bytes(self) -> u64 {
        if self.kind == CUSPARSE_INDEX_32I { 4 } else { 8 }
    }

    pub fn after(self, count: i64) -> Self {
        Self { address: self.address.wrapping_add((count as u64).wrapping_mul(self.bytes())), ..self }
    }

    /// Fails if it has entries and no address.
    pub fn given(self, count: i64) -> Result<Self> {
        require(self.address != 0 || count == 0, check::NULL_ARRAY).map(|()| self)
    }

    fn set(self, session: &Session, count: i64, source: Self, otherwise: u32) -> Result {
        let parameters = [self.given(count)?.address, self.bytes(), source.address, source.bytes(), otherwise.into()];
        // SAFETY: both arrays have that many.
        unsafe { launch(session, (PTX, "cuhip_set_indices"), count, &parameters) }
    }

    pub fn fill(self, session: &Session, count: i64, value: u32) -> Result {
        self.set(session, count, Self::narrow(0), value)
    }

    pub fn copy_from(self, session: &Session, count: i64, source: Self) -> Result {
        self.set(session, count, source.given(count)?, 0)
    }

    /// Sets `count` + 1 of them to `base` plus the sum of the `lengths` before each, which have 32 bits.
    pub fn accumulate(self, session: &Session, count: i64, lengths: Self, base: u32) -> Result {
        let mut sums = [Self::scratch(session, count + 1)?, Self::scratch(session, count + 1)?];
        sums[0].fill(session, 1, base)?;
        sums[0].after(1).copy_from(session, count, lengths)?;
        // Each pass makes the sums 16 times as long.
        for step in std::iter::successors(Some(1), |step| Some(step * 16)).take_while(|&step| step <= count) {
            let parameters = [sums[1].address, sums[0].address, step as u64];
            // SAFETY: both arrays have that many.
            unsafe { launch(session, (PTX, "cuhip_add_earlier"), count + 1, &parameters) }?;
            sums.swap(0, 1);
        }
        self.copy_from(session, count + 1, sums[0])
    }

    /// The same with 32 bits, in scratch memory if need be. The matrix's sizes must fit them.
    pub fn narrowed(self, session: &Session, count: i64) -> Result<Self> {
        let copy = self.stand_in(session, count)?;
        copy.deliver(session, count, self).map(|()| copy)
    }

    /// Itself if it has 32 bits, or else scratch memory from which `deliver` will fill it.
    pub fn stand_in(self, session: &Session, count: i64) -> Result<Self> {
        if self.given(count)?.kind == CUSPARSE_INDEX_32I { Ok(self) } else { Self::scratch(session, count) }
    }

    pub fn deliver(self, session: &Session, count: i64, stand_in: Self) -> Result {
        if stand_in.address == self.address { Ok(()) } else { self.copy_from(session, count, stand_in) }
    }
}

/// Where each of a list of values lies in a dense matrix or vector.
#[derive(Clone, Copy)]
pub struct Positions {
    pub rows: Indices,
    pub columns: Indices,
    pub base: cusparseIndexBase_t,
}

/// The numbers are those of the kernel.
#[derive(Clone, Copy)]
pub enum Move {
    Scatter = 0,
    Gather = 1,
    /// Only the values whose row and column are the same.
    GatherDiagonal = 2,
}

impl Positions {
    pub fn in_vector(indices: Indices, base: cusparseIndexBase_t) -> Self {
        Self { rows: indices, columns: indices, base }
    }

    /// The parameters by which a kernel finds them.
    pub fn parameters(self, count: i64) -> Result<[u64; 5]> {
        let (rows, columns) = (self.rows.given(count)?, self.columns.given(count)?);
        Ok([rows.address, rows.bytes(), columns.address, columns.bytes(), self.base.into()])
    }

    /// Copies between the list and the dense values, which have the same type.
    pub fn transfer(self, session: &Session, direction: Move, list: View, dense: View) -> Result {
        let (list, dense) = (list.given()?, dense.given()?);
        let steps = [dense.steps[0] as u64, if dense.columns == 1 { 0 } else { dense.steps[1] as u64 }];
        let values = [list.address, dense.address, steps[0], steps[1], list.element.bytes() as u64, direction as u64];
        // SAFETY: the program vouches that its indices lie inside the dense values.
        unsafe {
            launch(session, (PTX, "cuhip_move"), list.rows, &[&self.parameters(list.rows)?[..], &values].concat())
        }
    }
}

/// A module with one more kernel, which can call `item` and `index`.
pub fn module_with(kernel: &str) -> String {
    format!("{}{kernel}", PTX.split_once("// Kernels.").map_or(PTX, |(functions, _)| functions))
}
