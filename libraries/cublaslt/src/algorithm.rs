//! The one algorithm, which leaves the choice of a kernel to rocBLAS and needs no workspace.
//!
//! The unsafe functions need pointers that are what cuBLASLt documents.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::attributes::{self, hand_out, read};
use crate::common::element::Element;
use crate::descriptors::Algorithm;
use crate::handle;
use crate::matmul::{self, Problem};
use crate::prelude::*;

type Layout = cublasLtMatrixLayout_t;
type Found = cublasLtMatmulHeuristicResult_t;

const ID: i32 = 0;
static CACHE_CAPACITY: AtomicUsize = AtomicUsize::new(8192);

fn algorithm() -> Result<cublasLtMatmulAlgo_t> {
    let mut algorithm = cublasLtMatmulAlgo_t::default();
    // SAFETY: the pointer comes from a value of that size.
    unsafe { attributes::write(&raw mut algorithm, size_of_val(&algorithm), Algorithm::default()) }.map(|()| algorithm)
}

#[rustfmt::skip]
pub unsafe fn choose(
    _: &Call, handle: cublasLtHandle_t, description: cublasLtMatmulDesc_t, a: Layout, b: Layout, c: Layout, d: Layout,
    preference: cublasLtMatmulPreference_t, wanted: i32, out: Out<Found>, count: Out<i32>,
) -> Result {
    handle::check(handle)?;
    count.write(0).and(require(wanted > 0, "no algorithm is asked for"))?;
    let found = Found { algo: algorithm()?, wavesCount: 1.0, ..Found::default() };
    let absent = Found { state: CUBLAS_STATUS_NOT_INITIALIZED, ..Found::default() };
    // SAFETY: the caller's promise.
    unsafe {
        read(preference).and(Problem::new(description, [a, b, c, d]))?;
        out.write_all((0..wanted).map(|index| if index == 0 { found } else { absent })).and(count.write(1))
    }
}

#[rustfmt::skip]
pub unsafe fn check(
    _: &Call, handle: cublasLtHandle_t, description: cublasLtMatmulDesc_t, a: Layout, b: Layout, c: Layout, d: Layout,
    algorithm: In<cublasLtMatmulAlgo_t>, out: Out<Found>,
) -> Result {
    handle::check(handle)?;
    // SAFETY: the caller's promise.
    unsafe { read(algorithm.as_ptr()).and(Problem::new(description, [a, b, c, d])) }?;
    out.write(Found { algo: out.read()?.algo, wavesCount: 1.0, ..Found::default() })
}

fn check_types(handle: cublasLtHandle_t, compute: u32, scale: u32, [a, b, c, d]: [u32; 4]) -> Result {
    handle::check(handle)?;
    matmul::check_types(compute, scale, [Element::of(a)?, Element::of(b)?, Element::of(c)?, Element::of(d)?]).map(drop)
}

#[rustfmt::skip]
pub fn list(
    _: &Call, handle: cublasLtHandle_t, compute: u32, scale: u32, a: u32, b: u32, c: u32, d: u32,
    wanted: i32, out: Out<i32>, count: Out<i32>,
) -> Result {
    require(wanted > 0, "no algorithm is asked for")?;
    match check_types(handle, compute, scale, [a, b, c, d]) {
        Err(error) if error.code == CUBLAS_STATUS_NOT_SUPPORTED => count.write(0),
        checked => checked.and_then(|()| out.write(ID)).and_then(|()| count.write(1)),
    }
}

#[rustfmt::skip]
pub fn init(
    _: &Call, handle: cublasLtHandle_t, compute: u32, scale: u32, a: u32, b: u32, c: u32, d: u32,
    id: i32, out: Out<cublasLtMatmulAlgo_t>,
) -> Result {
    check_types(handle, compute, scale, [a, b, c, d])?;
    if id == ID { out.write(algorithm()?) } else { Err(Error::unsupported("the only algorithm has the number 0")) }
}

pub unsafe fn set(
    call: &Call,
    algorithm: Out<cublasLtMatmulAlgo_t>,
    which: u32,
    buffer: *const c_void,
    bytes: usize,
) -> Result {
    require(which != CUBLASLT_ALGO_CONFIG_ID, "an algorithm's number cannot be set")?;
    // SAFETY: the caller's promise.
    unsafe { attributes::set(call, algorithm.as_ptr(), which, buffer, bytes) }
}

pub unsafe fn get(
    call: &Call,
    algorithm: In<cublasLtMatmulAlgo_t>,
    which: u32,
    buffer: *mut c_void,
    bytes: usize,
    written: Out<usize>,
) -> Result {
    // SAFETY: the caller's promise. The algorithm is only read.
    unsafe { attributes::get(call, algorithm.as_ptr().cast_mut(), which, buffer, bytes, written) }
}

pub unsafe fn capability(
    _: &Call,
    algorithm: In<cublasLtMatmulAlgo_t>,
    which: u32,
    buffer: *mut c_void,
    bytes: usize,
    written: Out<usize>,
) -> Result {
    let words: &[u32] = match which {
        CUBLASLT_ALGO_CAP_TILE_IDS | CUBLASLT_ALGO_CAP_STAGES_IDS => &[],
        CUBLASLT_ALGO_CAP_NUMERICAL_IMPL_FLAGS => &[0; 2],
        CUBLASLT_ALGO_CAP_POINTER_MODE_MASK => &[2 * CUBLASLT_POINTER_MODE_MASK_ALPHA_DEVICE_VECTOR_BETA_HOST - 1],
        CUBLASLT_ALGO_CAP_EPILOGUE_MASK => &[matmul::EPILOGUES],
        CUBLASLT_ALGO_CAP_STRIDED_BATCH_SUPPORT
        | CUBLASLT_ALGO_CAP_POINTER_ARRAY_BATCH_SUPPORT
        | CUBLASLT_ALGO_CAP_OUT_OF_PLACE_RESULT_SUPPORT
        | CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_A_BYTES..=CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_D_BYTES => &[1],
        _ if cublasLtMatmulAlgoCapAttributes_t_NAMES.iter().any(|&(_, known)| known == which.into()) => &[0],
        _ => return Err(Error::invalid_value("there is no such capability")),
    };
    // SAFETY: the caller's promise.
    unsafe { read(algorithm.as_ptr()).and_then(|_| hand_out(bytemuck::cast_slice(words), buffer, bytes, written)) }
}

pub fn cache_capacity(_: &Call, out: Out<usize>) -> Result {
    out.write(CACHE_CAPACITY.load(Relaxed))
}

pub fn set_cache_capacity(_: &Call, capacity: usize) -> Result {
    CACHE_CAPACITY.store(capacity, Relaxed);
    Ok(())
}
