//! Eigenvalues of matrices that are not Hermitian. rocSOLVER has none, so they are found on the host.

use crate::dense::Dense;
use crate::element::Element::{self, *};
use crate::entry::Given;
use crate::generated::cusolverEigMode_t_MAP;
use crate::host::{self, Number};
use crate::job::Job;
use crate::prelude::*;
use crate::schur::{self, Matrix};

/// For a real matrix, the two columns of a pair hold the real and the imaginary parts of its first vector.
fn make_real(values: &[Number], vectors: &mut [Number]) {
    let order = values.len();
    for at in (0..vectors.len()).filter(|at| values[at / order].im > 0.0) {
        vectors[at + order] = vectors[at].im.into();
    }
}

/// Only right vectors are found, as in cuSOLVER. Real `values` have all the real parts, and then the imaginary ones.
pub fn eigen(
    job: &Job,
    [left, right]: [Given; 2],
    n: Given,
    a: [Given; 2],
    values: [Given; 2],
    v: [Given; 2],
) -> Result {
    let ([kind, values], complex) = (values, if job.real() == F32 { C32 } else { C64 });
    let element = Element::of(kind.value as cudaDataType).ok().filter(|it| [job.kind, complex].contains(it));
    job.demand(kind, element.is_some(), "the types do not go together")?;
    if job.constant(left, cusolverEigMode_t_MAP)? != rocblas_evect_none {
        return Err(Error::unsupported("left eigenvectors are not supported"));
    }
    let wants_vectors = job.constant(right, cusolverEigMode_t_MAP)? != rocblas_evect_none;
    let (a, element) = (Dense::square(job, a, n)?, element.unwrap_or(complex));
    let w = Dense::vector(job, element, values, a.rows << u8::from(!element.is_complex()))?;
    let v = if wants_vectors { Dense::square(job, v, n)? } else { Dense { columns: 0, ..a } };

    let (order, status) = (if job.is_running() { a.rows as usize } else { 0 }, job.statuses(1));
    let found = schur::eigen(Matrix { rows: order, values: host::download(job, a)? }, wants_vectors);
    status.count_from(job, if found.is_some() { 0 } else { n.value }, 0)?;
    let unknown = |count: usize| vec![Number::new(f64::NAN, f64::NAN); count];
    let [mut values, mut vectors] = found.unwrap_or_else(|| [unknown(order), unknown(order * v.columns as usize)]);
    if !job.kind.is_complex() {
        make_real(&values, &mut vectors);
    }
    if !element.is_complex() {
        values.extend(values.clone().iter().map(|value| Number::from(value.im)));
    }
    host::upload(job, w, &values)?;
    host::upload(job, v, &vectors)
}
