//! Copies single matrices to the host and back. Each copy waits for the stream.

use crate::dense::Dense;
use crate::element::Element::*;
use crate::job::Job;
use crate::prelude::*;

pub type Number = num_complex::Complex<f64>;

fn transfer(job: &Job, matrix: Dense, bytes: &mut [u8], is_upload: bool) -> Result {
    let Dense { rows, columns, leading, .. } = matrix;
    let (each, device, host) =
        (matrix.element.bytes() as i32, matrix.address as *mut c_void, bytes.as_mut_ptr().cast());
    if let (Some(queue), false) = (job.queue(), bytes.is_empty()) {
        let stream = hipStream_t(queue.hip_stream());
        // SAFETY: both sides have that size, and the copy is waited for.
        unsafe {
            match is_upload {
                true => rocblas_set_matrix_async(rows, columns, each, host, rows, device, leading, stream),
                false => rocblas_get_matrix_async(rows, columns, each, device, leading, host, rows, stream),
            }
        }?;
    }
    job.wait()
}

/// Column by column. In the first pass there is nothing.
pub fn download(job: &Job, matrix: Dense) -> Result<Vec<Number>> {
    let count = if job.is_running() { matrix.rows as usize * matrix.columns as usize } else { 0 };
    let mut bytes = vec![0; count * matrix.element.bytes()];
    transfer(job, matrix, &mut bytes, false)?;
    let parts: Vec<f64> = match matrix.element {
        I32 => bytes.as_chunks().0.iter().map(|&part| i32::from_ne_bytes(part).into()).collect(),
        F32 | C32 => bytes.as_chunks().0.iter().map(|&part| f32::from_ne_bytes(part).into()).collect(),
        _ => bytes.as_chunks().0.iter().map(|&part| f64::from_ne_bytes(part)).collect(),
    };
    let each = 1 + usize::from(matrix.element.is_complex());
    Ok(parts.chunks(each).map(|parts| Number::new(parts[0], parts.get(1).copied().unwrap_or(0.0))).collect())
}

/// The Euclidean norm of a few real numbers.
pub fn norm(job: &Job, numbers: Dense) -> Result<f64> {
    Ok(download(job, numbers)?.iter().fold(0.0, |norm, value| value.re.hypot(norm)))
}

/// A real matrix gets the real parts.
pub fn upload(job: &Job, matrix: Dense, values: &[Number]) -> Result {
    assert!(!job.is_running() || values.len() == matrix.rows as usize * matrix.columns as usize);
    let parts =
        values.iter().flat_map(|it| [it.re, it.im].into_iter().take(1 + usize::from(matrix.element.is_complex())));
    let mut bytes: Vec<_> = match matrix.element {
        F32 | C32 => parts.flat_map(|part| (part as f32).to_ne_bytes()).collect(),
        _ => parts.flat_map(f64::to_ne_bytes).collect(),
    };
    transfer(job, matrix, &mut bytes, true)
}
