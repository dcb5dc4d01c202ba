//! The many forms of `gemm`, each of which is a `Product`.

use crate::common::combine::{Epilogue, Factor, Matrices};
use crate::common::element::Element;
use crate::common::product::{self, Product};
use crate::common::session::Session;
use crate::generated::cublasOperation_t_MAP;
use crate::prelude::*;
use crate::{check, handle};

/// A type that has functions named after it.
pub trait Typed: Copy {
    const KIND: cudaDataType;
    const COMPUTE: cublasComputeType_t;
}

macro_rules! typed {
    ($($ty:ty: $kind:ident, $compute:ident;)*) => {$(
        impl Typed for $ty {
            const KIND: cudaDataType = $kind;
            const COMPUTE: cublasComputeType_t = $compute;
        }
    )*};
}

typed! {
    __half: CUDA_R_16F, CUBLAS_COMPUTE_16F;
    f32: CUDA_R_32F, CUBLAS_COMPUTE_32F;
    f64: CUDA_R_64F, CUBLAS_COMPUTE_64F;
    cuComplex: CUDA_C_32F, CUBLAS_COMPUTE_32F;
    cuDoubleComplex: CUDA_C_64F, CUBLAS_COMPUTE_64F;
}

/// A call's arguments, unchecked. Each array of three is for A, B and C.
pub struct Gemm {
    pub operations: [cublasOperation_t; 2],
    /// `m`, `n` and `k`.
    pub sizes: [i64; 3],
    pub scalars: [*const c_void; 2],
    pub addresses: [u64; 3],
    pub kinds: [cudaDataType; 3],
    pub leading: [i64; 3],
    /// With none, the addresses are those of lists.
    pub strides: Option<[i64; 3]>,
    pub count: i64,
    pub compute: cublasComputeType_t,
}

impl Gemm {
    /// # Safety
    /// The pointers must be what cuBLAS documents.
    pub unsafe fn checked(&self, session: &Session) -> Result<Product> {
        let Self { operations: [first, second], sizes: [m, n, k], leading, count, .. } = *self;
        let operations = [cublasOperation_t_MAP.to_backend(first)?, cublasOperation_t_MAP.to_backend(second)?];
        check::operand(&Call, first, m, k, leading[0])?;
        check::operand(&Call, second, k, n, leading[1])?;
        check::matrix(&Call, m, n, leading[2]).and(check::size(&Call, count))?;
        let elements = [Element::of(self.kinds[0])?, Element::of(self.kinds[1])?, Element::of(self.kinds[2])?];
        let scale = product::scale_type(compute_type(self.compute), elements)?;
        let [a, b, c] = std::array::from_fn(|index| {
            let stride = self.strides.map_or(0, |strides| strides[index]);
            let matrices = Matrices::strided(elements[index], self.addresses[index], leading[index], stride);
            Matrices { is_listed: self.strides.is_none(), ..matrices }
        });
        // SAFETY: the caller's promise.
        let factor = |pointer| unsafe { Factor::new(scale, pointer, session.choices.has_device_scalars) };
        let (alpha, beta, epilogue) = (factor(self.scalars[0])?, factor(self.scalars[1])?, Epilogue::default());
        Ok(Product { operations, sizes: [m, n, count], inner: k, scale, alpha, beta, a, b, c, d: c, epilogue })
    }

    #[inline(never)]
    unsafe fn run(&self, handle: cublasHandle_t, algorithm: cublasGemmAlgo_t) -> Result {
        handle::enter(handle, &mut |session| {
            let is_known = cublasGemmAlgo_t_NAMES.iter().any(|&(_, known)| known == i64::from(algorithm));
            require(is_known, "there is no such algorithm")?;
            // SAFETY: the caller's promise.
            unsafe { self.checked(session)?.run(session) }
        })
    }
}

/// Programs written for CUDA 10 give a data type.
fn compute_type(given: u32) -> cublasComputeType_t {
    match given {
        CUDA_R_16F => CUBLAS_COMPUTE_16F,
        CUDA_R_32F | CUDA_C_32F => CUBLAS_COMPUTE_32F,
        CUDA_R_64F | CUDA_C_64F => CUBLAS_COMPUTE_64F,
        CUDA_R_32I => CUBLAS_COMPUTE_32I,
        _ => given,
    }
}

/// Declares a function with the parameters that every form starts with, and then its own. It is unsafe as `checked` is.
macro_rules! forms {
    ($(
        fn $name:ident $(<$typed:ident>)? ($alpha:ident: $scalar:ty, $($parameter:ident: $ty:ty),*)
        { $scalars:expr, $addresses:expr, $kinds:expr, $leading:expr, $strides:expr, $count:expr, $compute:expr, $algorithm:expr }
    )*) => {$(
        #[rustfmt::skip]
        pub unsafe fn $name<S: Size $(, $typed: Typed)?>(
            _: &Call, handle: cublasHandle_t, first: cublasOperation_t, second: cublasOperation_t, m: S, n: S, k: S,
            $alpha: $scalar, $($parameter: $ty),*
        ) -> Result {
            let gemm = Gemm {
                operations: [first, second],
                sizes: [m, n, k].map(Into::into),
                scalars: $scalars.map(|scalar| scalar.cast()),
                addresses: $addresses,
                kinds: $kinds,
                leading: $leading.map(Into::into),
                strides: $strides,
                count: $count.into(),
                compute: $compute,
            };
            // SAFETY: the caller's promise.
            unsafe { gemm.run(handle, $algorithm) }
        }
    )*};
}

type Input = *const c_void;
type Target = *mut c_void;
const SINGLE: Option<[i64; 3]> = Some([0; 3]);

forms! {
    fn typed<T>(alpha: In<T>, a: In<T>, lda: S, b: In<T>, ldb: S, beta: In<T>, c: Out<T>, ldc: S) {
        [alpha.as_ptr(), beta.as_ptr()], [a.as_ptr() as u64, b.as_ptr() as u64, c.as_ptr() as u64],
        [T::KIND; 3], [lda, ldb, ldc], SINGLE, 1, T::COMPUTE, CUBLAS_GEMM_DEFAULT
    }

    fn typed_listed<T>(
        alpha: In<T>, a: Out<*const T>, lda: S, b: Out<*const T>, ldb: S, beta: In<T>, c: Out<*mut T>, ldc: S, count: S
    ) {
        [alpha.as_ptr(), beta.as_ptr()], [a.as_ptr() as u64, b.as_ptr() as u64, c.as_ptr() as u64],
        [T::KIND; 3], [lda, ldb, ldc], None, count, T::COMPUTE, CUBLAS_GEMM_DEFAULT
    }

    fn typed_strided<T>(
        alpha: In<T>, a: In<T>, lda: S, stride_a: i64, b: In<T>, ldb: S, stride_b: i64,
        beta: In<T>, c: Out<T>, ldc: S, stride_c: i64, count: S
    ) {
        [alpha.as_ptr(), beta.as_ptr()], [a.as_ptr() as u64, b.as_ptr() as u64, c.as_ptr() as u64],
        [T::KIND; 3], [lda, ldb, ldc], Some([stride_a, stride_b, stride_c]), count, T::COMPUTE, CUBLAS_GEMM_DEFAULT
    }

    fn scaled_as<T>(
        alpha: In<T>, a: Input, a_kind: u32, lda: S, b: Input, b_kind: u32, ldb: S,
        beta: In<T>, c: Target, c_kind: u32, ldc: S
    ) {
        [alpha.as_ptr(), beta.as_ptr()], [a as u64, b as u64, c as u64],
        [a_kind, b_kind, c_kind], [lda, ldb, ldc], SINGLE, 1, scaling::<T>(c_kind)?, CUBLAS_GEMM_DEFAULT
    }

    fn single(
        alpha: Input, a: Input, a_kind: u32, lda: S, b: Input, b_kind: u32, ldb: S,
        beta: Input, c: Target, c_kind: u32, ldc: S, compute: u32, algorithm: i32
    ) {
        [alpha, beta], [a as u64, b as u64, c as u64], [a_kind, b_kind, c_kind], [lda, ldb, ldc], SINGLE, 1, compute, algorithm
    }

    fn listed(
        alpha: Input, a: Out<Input>, a_kind: u32, lda: S, b: Out<Input>, b_kind: u32, ldb: S,
        beta: Input, c: Out<Target>, c_kind: u32, ldc: S, count: S, compute: u32, algorithm: i32
    ) {
        [alpha, beta], [a.as_ptr() as u64, b.as_ptr() as u64, c.as_ptr() as u64],
        [a_kind, b_kind, c_kind], [lda, ldb, ldc], None, count, compute, algorithm
    }

    fn strided(
        alpha: Input, a: Input, a_kind: u32, lda: S, stride_a: i64, b: Input, b_kind: u32, ldb: S, stride_b: i64,
        beta: Input, c: Target, c_kind: u32, ldc: S, stride_c: i64, count: S, compute: u32, algorithm: i32
    ) {
        [alpha, beta], [a as u64, b as u64, c as u64],
        [a_kind, b_kind, c_kind], [lda, ldb, ldc], Some([stride_a, stride_b, stride_c]), count, compute, algorithm
    }
}

/// The commonest call goes straight to rocBLAS's function of its name, unless its scalars are on the device.
#[rustfmt::skip]
#[expect(clippy::type_complexity, reason = "it is rocBLAS's")]
pub unsafe fn direct<S: Size, T: Typed, R>(
    call: &Call, handle: cublasHandle_t, first: cublasOperation_t, second: cublasOperation_t, m: S, n: S, k: S,
    alpha: In<T>, a: In<T>, lda: S, b: In<T>, ldb: S, beta: In<T>, c: Out<T>, ldc: S,
    gemm: unsafe fn(rocblas_handle, u32, u32, S, S, S, *const R, *const R, S, *const R, S, *const R, *mut R, S) -> Result,
) -> Result {
    let mut has_device_scalars = false;
    handle::enter(handle, &mut |session| {
        has_device_scalars = session.choices.has_device_scalars;
        if has_device_scalars {
            return Ok(());
        }
        let operations = [cublasOperation_t_MAP.to_backend(first)?, cublasOperation_t_MAP.to_backend(second)?];
        check::operand(call, first, m, k, lda)?;
        check::operand(call, second, k, n, ldb)?;
        check::matrix(call, m, n, ldc)?;
        let (alpha, a, b, beta) = (alpha.as_ptr().cast(), a.as_ptr().cast(), b.as_ptr().cast(), beta.as_ptr().cast());
        // SAFETY: the caller's promise.
        session.call(false, &mut |raw| unsafe {
            gemm(raw, operations[0], operations[1], m, n, k, alpha, a, lda, b, ldb, beta, c.as_ptr().cast(), ldc)
        })
    })?;
    // SAFETY: the caller's promise.
    if has_device_scalars { unsafe { typed(call, handle, first, second, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc) } } else { Ok(()) }
}

/// The compute type for scalars of `T`, which must be complex if the result is, and only then.
fn scaling<T: Typed>(result: cudaDataType) -> Result<cublasComputeType_t> {
    let fits = (T::KIND == CUDA_C_32F) == (result == CUDA_C_32F);
    if fits {
        Ok(T::COMPUTE)
    } else {
        Err(product::mismatch("the scalars and the result differ in being complex".into()))
    }
}
