//! Pivots, statuses and addresses in device memory.

use crate::element::Element::I32;
use crate::job::Job;
use crate::prelude::*;

#[derive(Clone, Copy)]
pub struct Integers {
    pub address: u64,
    pub count: i32,
    /// Whether each has 64 bits, not 32.
    pub is_wide: bool,
}

impl Integers {
    pub fn narrow(address: u64, count: i32) -> Self {
        Self { address, count, is_wide: false }
    }

    /// In the job's own memory.
    pub fn taken(job: &Job, count: i32, is_wide: bool) -> Self {
        Self { address: job.take(I32, i64::from(count) << u8::from(is_wide)), count, is_wide }
    }

    fn bytes(self) -> u64 {
        if self.is_wide { 8 } else { 4 }
    }

    /// Writes `first`, `first + step` and so on.
    pub fn count_from(self, job: &Job, first: i64, step: u64) -> Result {
        job.launch("cuhip_integers", self.count, &[self.address, self.bytes(), 0, 0, first as u64, step])
    }

    /// Each gets `added` more than that of `source`.
    pub fn fill_from(self, job: &Job, source: Self, added: i64) -> Result {
        let parameters = [self.address, self.bytes(), source.address, source.bytes(), added as u64, 0];
        job.launch("cuhip_integers", self.count, &parameters)
    }

    /// Where a status is 0 and the `later` one is not, it becomes that plus `added`.
    pub fn keep_first_failure(self, job: &Job, later: Self, added: i32) -> Result {
        job.launch("cuhip_first_failure", self.count, &[self.address, later.address, added as u64])
    }

    /// The address of the same numbers in this width.
    pub fn read_as(self, job: &Job, is_wide: bool) -> Result<u64> {
        if self.is_wide == is_wide {
            return Ok(self.address);
        }
        let copy = Self::taken(job, self.count, is_wide);
        copy.fill_from(job, self, 0).map(|()| copy.address)
    }

    /// Has `write` fill them, through an address of numbers in this width.
    pub fn write_as(self, job: &Job, is_wide: bool, write: &dyn Fn(u64) -> Result) -> Result {
        if self.is_wide == is_wide {
            return write(self.address);
        }
        let written = Self::taken(job, self.count, is_wide);
        write(written.address).and_then(|()| self.fill_from(job, written, 0))
    }

    /// Turns rocSOLVER's statuses for a problem of this order into those of cuSOLVER's Jacobi methods.
    pub fn restate_for_jacobi(self, job: &Job, order: i32) -> Result {
        job.launch("cuhip_jacobi_status", self.count, &[self.address, order as u64])
    }
}
