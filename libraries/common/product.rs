//! `D = alpha × op(A) × op(B) + beta × C`, for a batch and for every mixture of types.
//!
//! rocBLAS does it alone where it can. Otherwise it leaves the unrounded products in scratch memory for our own kernel.
//! That also serves scalars on the device, which rocBLAS would fetch by waiting for the stream.

use super::combine::{Activation, Combination, Epilogue, Factor, Matrices, Term};
use super::element::Element::{self, *};
use super::element::Value;
use super::session::Session;
use super::staged;
use crate::prelude::*;

/// A sum of more products of 8-bit integers may not fit 32 bits.
const LONGEST_INTEGER_SUM: i64 = (1 << 17) - 1;

/// `a`, `b` and `d` lie column by column. They are all listed, or none is.
#[derive(Clone, Copy)]
pub struct Product {
    pub operations: [rocblas_operation; 2],
    /// The rows and columns of `d`, and the number of matrices.
    pub sizes: [i64; 3],
    pub inner: i64,
    /// The type of `alpha` and `beta`, as the program has them.
    pub scale: Element,
    pub alpha: Factor,
    pub beta: Factor,
    pub a: Matrices,
    pub b: Matrices,
    pub c: Matrices,
    pub d: Matrices,
    pub epilogue: Epilogue,
}

/// The type of the scalars that goes with these types, if NVIDIA's library takes them. Its quicker and less exact ways
/// to compute make no difference here.
pub fn scale_type(compute: cublasComputeType_t, [a, b, c]: [Element; 3]) -> Result<Element> {
    let is_fast_float = matches!(
        compute,
        CUBLAS_COMPUTE_32F_FAST_16F
            | CUBLAS_COMPUTE_32F_FAST_16BF
            | CUBLAS_COMPUTE_32F_FAST_TF32
            | CUBLAS_COMPUTE_32F_EMULATED_16BFX9
    );
    let scale = match (if is_fast_float { CUBLAS_COMPUTE_32F } else { compute }, a, c) {
        _ if a != b => None,
        (CUBLAS_COMPUTE_16F | CUBLAS_COMPUTE_16F_PEDANTIC, F16, F16) => Some(F16),
        (CUBLAS_COMPUTE_32I | CUBLAS_COMPUTE_32I_PEDANTIC, I8, I32) => Some(I32),
        (CUBLAS_COMPUTE_32F | CUBLAS_COMPUTE_32F_PEDANTIC, ..) => match (a, c) {
            (F16, F16) | (BF16, BF16) | (F16 | BF16 | F32 | I8, F32) => Some(F32),
            (C32, C32) => Some(C32),
            _ => None,
        },
        (CUBLAS_COMPUTE_64F | CUBLAS_COMPUTE_64F_PEDANTIC | CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT, F64 | C64, _) => {
            (a == c).then_some(c)
        }
        _ => None,
    };
    scale.ok_or_else(|| mismatch(format!("{a:?} times {b:?} cannot give {c:?} with the compute type {compute}")))
}

/// Quiet, since NVIDIA's library refuses the same.
pub fn mismatch(reason: String) -> Error {
    Error::new(CUBLAS_STATUS_NOT_SUPPORTED, reason)
}

impl Product {
    /// # Safety
    /// Every operand must have the sizes that are given.
    pub unsafe fn run(&self, session: &Session) -> Result {
        if self.sizes.contains(&0) {
            return Ok(());
        }
        let has_products = self.inner != 0 && !self.alpha.is_zero(self.scale);
        let needed =
            [(self.a, has_products), (self.b, has_products), (self.c, !self.beta.is_zero(self.scale)), (self.d, true)];
        require(needed.iter().all(|(matrices, is_needed)| matrices.address != 0 || !is_needed), "a matrix is null")?;
        let (sum, Epilogue { bias, auxiliary, activation }) = (self.a.element.widened(), self.epilogue);
        let (Factor::Known(alpha), Factor::Known(beta)) = (self.alpha, self.beta) else {
            // SAFETY: the caller's promise.
            return unsafe { self.in_two_steps(session) };
        };
        let has_c = !self.beta.is_zero(self.scale);
        // The result is rounded once either way, since ReLU can follow the rounding.
        let is_direct = sum == self.scale.widened()
            && self.d.element != I8
            && (auxiliary.is_none() && activation != Activation::Gelu)
            && bias.is_none_or(|bias| !has_c && bias.element == self.d.element)
            && (!has_c || self.c.element == self.d.element && self.c.steps[0] == 1 && self.c.steps[1] >= self.sizes[0]);
        // SAFETY: the caller's promise.
        unsafe {
            if !is_direct {
                return self.in_two_steps(session);
            }
            bias.map_or(Ok(()), |bias| Combination::copy(bias, self.d, self.sizes).run(session.queue))?;
            let (beta, c) = (bias.map_or(beta, |_| sum.one()), if has_c { self.c } else { self.d });
            self.multiply(session, alpha, beta, c, self.d)?;
            if activation == Activation::None {
                return Ok(());
            }
            let epilogue = Epilogue { activation, ..Epilogue::default() };
            Combination { epilogue, ..Combination::copy(self.d, self.d, self.sizes) }.run(session.queue)
        }
    }

    unsafe fn in_two_steps(&self, session: &Session) -> Result {
        let (sum, [rows, columns, count]) = (self.a.element.widened(), self.sizes);
        if sum == I32 && self.scale != I32 && self.inner > LONGEST_INTEGER_SUM {
            return Err(Error::unsupported("a sum of so many 8-bit products may overflow rocBLAS's 32-bit integers"));
        }
        let bytes = self.sizes.iter().try_fold(sum.bytes(), |bytes, &size| bytes.checked_mul(size as usize));
        let bytes = bytes.ok_or(Error::new(CUBLAS_STATUS_ALLOC_FAILED, "the result is larger than any memory"))?;
        let products = Matrices::strided(sum, session.queue.scratch(bytes)?, rows, rows * columns);
        let terms = [Some(Term::new(self.alpha, products)), Some(Term::new(self.beta, self.c))];
        let (arithmetic, epilogue, sizes) = (self.scale.widened(), self.epilogue, self.sizes);
        // SAFETY: the caller's promise, and the scratch memory has these sizes.
        unsafe {
            let target = match self.a.is_listed {
                true => {
                    let list = session.queue.scratch(count as usize * size_of::<u64>())?;
                    super::list_of(session.queue, products, count, list)?
                }
                false => products,
            };
            let factor = if self.alpha.is_zero(self.scale) { [0; 2] } else { sum.one() };
            self.multiply(session, factor, [0; 2], target, target)?;
            Combination { arithmetic, terms, epilogue, out: self.d, sizes }.run(session.queue)
        }
    }

    unsafe fn multiply(&self, session: &Session, alpha: Value, beta: Value, c: Matrices, d: Matrices) -> Result {
        let product = Self { c, d, ..*self };
        // SAFETY: the caller's promise, which holds for each part.
        unsafe {
            if staged::is_needed(self) && !self.a.element.is_zero(alpha) {
                return staged::in_parts(&product, session, &|part| part.call_rocblas(session, alpha, beta));
            }
            product.call_rocblas(session, alpha, beta)
        }
    }

    unsafe fn call_rocblas(&self, session: &Session, alpha: Value, beta: Value) -> Result {
        let Self { operations: [first, second], sizes: [m, n, count], inner: k, a, b, c, d, .. } = *self;
        let (alpha, beta, sum) = (alpha.as_ptr().cast(), beta.as_ptr().cast(), a.element.widened().to_rocblas());
        macro_rules! gemm {
            ($function:ident, $handle:ident $(, $stride:literal)?) => {
                $function(
                    $handle, first, second, m as _, n as _, k as _, alpha,
                    a.address as _, a.element.to_rocblas(), a.steps[1] as _, $(a.steps[$stride],)?
                    b.address as _, b.element.to_rocblas(), b.steps[1] as _, $(b.steps[$stride],)?
                    beta,
                    c.address as _, c.element.to_rocblas(), c.steps[1] as _, $(c.steps[$stride],)?
                    d.address as _, d.element.to_rocblas(), d.steps[1] as _, $(d.steps[$stride],)?
                    count as _, sum, rocblas_gemm_algo_standard, 0, 0,
                )
            };
        }
        // ROCm has the 64-bit forms only from 6.3.
        let numbers = [m, n, k, count, a.steps[1], b.steps[1], c.steps[1], d.steps[1]];
        let is_wide = numbers.into_iter().any(|number| i32::try_from(number).is_err());
        // SAFETY: the caller's promise, and the scalars are of the type of the sums.
        session.call(false, &mut |handle| unsafe {
            match (a.is_listed, is_wide) {
                (false, false) => gemm!(rocblas_gemm_strided_batched_ex, handle, 2),
                (false, true) => gemm!(rocblas_gemm_strided_batched_ex_64, handle, 2),
                (true, false) => gemm!(rocblas_gemm_batched_ex, handle),
                (true, true) => gemm!(rocblas_gemm_batched_ex_64, handle),
            }
        })
    }
}
