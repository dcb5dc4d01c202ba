//! Matrices in device memory.

use crate::combine::{Combination, Matrices};
use crate::element::Element;
use crate::entry::Given;
use crate::job::Job;
use crate::prelude::*;

/// A batch of them, column by column. Most have one.
#[derive(Clone, Copy)]
pub struct Dense {
    pub element: Element,
    pub address: u64,
    pub rows: i32,
    pub columns: i32,
    pub leading: i32,
    pub stride: i64,
    pub count: i32,
}

impl Dense {
    /// A checked argument, which may be too large for rocSOLVER's functions with 32-bit sizes.
    pub fn of_any_size(job: &Job, [address, leading]: [Given; 2], rows: i32, columns: i32) -> Result<Self> {
        let address = job.array(address, rows.min(columns))?;
        let (leading, element) = (job.leading(leading, rows)?, job.kind);
        Ok(Self { element, address, rows, columns, leading, stride: i64::from(leading) * i64::from(columns), count: 1 })
    }

    /// A checked argument.
    pub fn of(job: &Job, given: [Given; 2], rows: i32, columns: i32) -> Result<Self> {
        Self::of_any_size(job, given, rows, columns)?.narrow()
    }

    /// The same for a square one.
    pub fn square(job: &Job, given: [Given; 2], order: Given) -> Result<Self> {
        let order = job.count(order)?;
        Self::of(job, given, order, order)
    }

    /// A checked vector, as one column.
    pub fn vector(job: &Job, element: Element, address: Given, length: i32) -> Result<Self> {
        Ok(Self::packed(element, job.array(address, length)?, length.max(0), 1))
    }

    /// In the job's own memory.
    pub fn taken(job: &Job, element: Element, [rows, columns, count]: [i32; 3]) -> Result<Self> {
        let shape = Self::packed(element, 0, rows, columns).narrow()?;
        Ok(Self { address: job.take(element, shape.stride * i64::from(count)), count, ..shape })
    }

    fn packed(element: Element, address: u64, rows: i32, columns: i32) -> Self {
        let leading = rows.max(1);
        Self { element, address, rows, columns, leading, stride: i64::from(leading) * i64::from(columns), count: 1 }
    }

    /// Whether an element's position needs more than an `int`.
    pub fn is_wide(self) -> bool {
        i64::from(self.leading) * i64::from(self.columns) > i32::MAX.into()
    }

    fn narrow(self) -> Result<Self> {
        match self.is_wide() {
            true => Err(Error::unsupported("rocSOLVER cannot do this for a matrix that spans 2^31 elements or more")),
            false => Ok(self),
        }
    }

    /// The first of `count`.
    pub fn repeated(self, count: i32) -> Self {
        Self { count, ..self }
    }

    pub fn matrices(self) -> Matrices {
        Matrices::strided(self.element, self.address, self.leading.into(), self.stride)
    }

    pub fn sizes(self) -> [i64; 3] {
        [self.rows, self.columns, self.count].map(Into::into)
    }

    /// Fills it from the top left of `source`.
    pub fn fill_from(self, job: &Job, source: Self) -> Result {
        job.combine(Combination::copy(source.matrices(), self.matrices(), self.sizes()))
    }

    /// The same from the adjoint of `source`.
    pub fn fill_from_adjoint(self, job: &Job, source: Self) -> Result {
        let mut transposed = source.matrices();
        transposed.steps.swap(0, 1);
        let copy = Combination::copy(transposed, self.matrices(), self.sizes());
        job.combine(copy.conjugated_if(self.element.is_complex()))
    }

    /// For an input that rocSOLVER would write to, if only for a while.
    pub fn copied(self, job: &Job) -> Result<Self> {
        let copy = Self::taken(job, self.element, [self.rows, self.columns, self.count])?;
        copy.fill_from(job, self).map(|()| copy)
    }
}
