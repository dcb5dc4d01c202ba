//! Brings matrices to a size of about 1, exactly, and their values back from there.
//!
//! rocSOLVER's iterations have absolute thresholds. Without this, the eigenvalues of a `float` matrix whose elements
//! are near 1e-8 come out wrong, with a status of 0. Its reflectors square the elements, which may overflow.

use std::sync::LazyLock;

use crate::dense::Dense;
use crate::element::Element::F32;
use crate::integers::Integers;
use crate::job::Job;
use crate::prelude::*;

const THREADS: u32 = 64;
/// Each thread loops over what a larger grid would have done.
const MOST_BLOCKS: u64 = 1 << 14;

/// For `float` and for `double`.
static KERNELS: LazyLock<[String; 2]> = LazyLock::new(|| {
    let words = [
        ("REAL", ["f32", "f64"]),
        ("BYTES", ["4", "8"]),
        ("PLACE", ["23", "20"]),
        ("BIAS", ["127", "1023"]),
        ("WIDEN", ["cvt.f64.f32", "mov.f64"]),
        ("NARROW", ["cvt.rn.f32.f64", "mov.f64"]),
    ];
    [0, 1].map(|at| {
        words.iter().fold(include_str!("scale.ptx").into(), |text: String, (word, by)| text.replace(word, by[at]))
    })
});

/// The address of an exponent for each matrix of a batch.
#[derive(Clone, Copy)]
pub struct Scale(u64);

impl Scale {
    /// Scales the triangle `uplo` of each matrix, or the whole for `rocblas_fill_full`.
    pub fn apply(job: &Job, a: Dense, uplo: rocblas_fill) -> Result<Self> {
        let exponents = Integers::taken(job, a.count, false);
        let scale = Self(exponents.address);
        exponents.count_from(job, 0, 0)?;
        scale.launch(job, a, uplo, 0)?;
        scale.launch(job, a, uplo, -1).map(|()| scale)
    }

    /// For results that grow in step with the matrix.
    pub fn undo(self, job: &Job, values: Dense) -> Result {
        self.launch(job, values, rocblas_fill_full, 1)
    }

    /// The same for the upper triangle alone.
    pub fn undo_above(self, job: &Job, matrix: Dense) -> Result {
        self.launch(job, matrix, rocblas_fill_upper, 1)
    }

    /// For results that shrink as the matrix grows.
    pub fn undo_inversely(self, job: &Job, values: Dense) -> Result {
        self.launch(job, values, rocblas_fill_full, -1)
    }

    fn launch(self, job: &Job, matrix: Dense, uplo: rocblas_fill, direction: i64) -> Result {
        let (parts, [rows, columns, count]) = (1 + i64::from(matrix.element.is_complex()), matrix.sizes());
        let side = i64::from(uplo == rocblas_fill_lower) - i64::from(uplo == rocblas_fill_upper);
        let total = parts * rows * columns * count;
        let (leading, stride) = (parts * i64::from(matrix.leading), parts * matrix.stride);
        let parameters = [
            total,
            parts * rows,
            columns,
            parts,
            side,
            matrix.address as i64,
            leading,
            stride,
            self.0 as i64,
            direction,
        ];
        let (ptx, blocks) = (KERNELS[usize::from(job.real() != F32)].as_str(), (total as u64).div_ceil(THREADS.into()));
        job.launch_from(
            (ptx, "cuhip_scale"),
            blocks.min(MOST_BLOCKS) as u32,
            THREADS,
            &parameters.map(i64::cast_unsigned),
        )
    }
}
