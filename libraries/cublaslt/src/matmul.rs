//! `cublasLtMatmul`: turns descriptors into a `Product`.

use crate::attributes::read;
use crate::common::combine::{Activation, Epilogue, Factor, Matrices};
use crate::common::element::Element::{self, *};
use crate::common::product::{self, Product};
use crate::common::session::Choices;
use crate::descriptors::{Layout, Matmul, NO_TYPE, transposed};
use crate::handle;
use crate::prelude::*;

const WORKSPACE_ALIGNMENT: usize = 256;
pub const EPILOGUES: u32 = CUBLASLT_EPILOGUE_DEFAULT | CUBLASLT_EPILOGUE_RELU_BIAS | CUBLASLT_EPILOGUE_GELU_AUX;

/// Descriptors that fit together.
pub struct Problem {
    description: Matmul,
    /// With no addresses and no scalars yet, and perhaps transposed as a whole.
    product: Product,
    /// Whether the result lies row by row, so that its transpose is computed from B and A.
    is_transposed: bool,
}

/// Checks the types of A, B, C and D, and gives that of the scalars.
pub fn check_types(compute: u32, scale: u32, [a, b, c, d]: [Element; 4]) -> Result<Element> {
    let scale = Element::of(scale)?;
    let is_integer = matches!(compute, CUBLAS_COMPUTE_32I | CUBLAS_COMPUTE_32I_PEDANTIC);
    let is_requantised = is_integer && [a, b, c] == [I8; 3] && matches!(scale, I32 | F32);
    if c == d && (is_requantised || product::scale_type(compute, [a, b, c])? == scale) {
        return Ok(scale);
    }
    Err(product::mismatch(format!("scalars of {scale:?} and a C of {c:?} cannot give {d:?}")))
}

fn epilogue(description: &Matmul, scale: Element, result: Element, rows: i64) -> Result<Epilogue> {
    let which = description.epilogue;
    require(cublasLtEpilogue_t_NAMES.iter().any(|&(_, known)| known == which.into()), "there is no such epilogue")?;
    let activation = match which & !CUBLASLT_EPILOGUE_BIAS {
        0 | CUBLASLT_EPILOGUE_DEFAULT => Activation::None,
        CUBLASLT_EPILOGUE_RELU if !scale.is_complex() => Activation::Relu,
        CUBLASLT_EPILOGUE_GELU | CUBLASLT_EPILOGUE_GELU_AUX if scale.widened() == F32 => Activation::Gelu,
        _ => {
            let name = cuhip_boundary::trace::constant_name::<Api>("cublasLtEpilogue_t", which.into());
            return Err(Error::unsupported(format!("{name} is not supported with scalars of {scale:?}")));
        }
    };
    let operand = |address, kind, leading, stride| {
        let usual = if result == I8 { scale } else { result };
        let element = if kind == NO_TYPE { usual } else { Element::of(kind)? };
        let fits = element == usual || element.widened() == scale.widened();
        let misfit = || product::mismatch(format!("an epilogue's {element:?} does not go with scalars of {scale:?}"));
        fits.then(|| Matrices::strided(element, address, leading, stride)).ok_or_else(misfit)
    };
    let Matmul { bias, bias_kind, bias_stride, auxiliary, auxiliary_kind, auxiliary_leading, auxiliary_stride, .. } =
        *description;
    let has_auxiliary = which & CUBLASLT_EPILOGUE_GELU_AUX == CUBLASLT_EPILOGUE_GELU_AUX;
    require(!has_auxiliary || auxiliary_leading >= rows, "the auxiliary matrix's leading dimension is too small")?;
    Ok(Epilogue {
        bias: (which & CUBLASLT_EPILOGUE_BIAS != 0).then(|| operand(bias, bias_kind, 0, bias_stride)).transpose()?,
        auxiliary: has_auxiliary
            .then(|| operand(auxiliary, auxiliary_kind, auxiliary_leading, auxiliary_stride))
            .transpose()?,
        activation,
    })
}

/// An operand as rocBLAS takes it: column by column, with an operation.
fn in_columns(matrices: Matrices, is_in_rows: bool, given: cublasOperation_t) -> Result<(rocblas_operation, Matrices)> {
    let (operation, mut stored) = match (is_in_rows, given == CUBLAS_OP_C && matrices.element.is_complex()) {
        (false, false) => (rocblas_operation_none, matrices),
        (true, false) => (rocblas_operation_transpose, transposed(matrices)),
        (true, true) => (rocblas_operation_conjugate_transpose, transposed(matrices)),
        (false, true) => return Err(Error::unsupported("an adjoint operand must have the same order as the result")),
    };
    stored.steps[1] = stored.steps[1].max(1);
    Ok((operation, stored))
}

impl Problem {
    /// # Safety
    /// Each descriptor must be null or valid.
    pub unsafe fn new(description: cublasLtMatmulDesc_t, [a, b, c, d]: [cublasLtMatrixLayout_t; 4]) -> Result<Self> {
        // SAFETY: the caller's promise.
        let (description, layouts) = unsafe { (read(description)?, [read(a)?, read(b)?, read(c)?, read(d)?]) };
        let Matmul { operation_a, operation_b, operation_c, a_scale, b_scale, c_scale, d_scale, out_scale, .. } =
            description;
        let (operations, count) = ([operation_a, operation_b, operation_c, CUBLAS_OP_N], layouts[3].count);
        let view = |index: usize| layouts[index].view(0, operations[index], count, index == 2);
        let [(a, [m, k]), (b, [inner, n]), (c, c_sizes), (d, sizes)] = [view(0)?, view(1)?, view(2)?, view(3)?];
        require(k == inner && sizes == [m, n] && c_sizes == sizes, "the matrices' sizes do not fit together")?;
        require([a, b, c].iter().all(|it| it.is_listed == d.is_listed), "the batch modes differ")?;
        require(
            description.pointer_mode <= CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST,
            "there is no such pointer mode",
        )?;
        let scale = check_types(description.compute, description.scale, [a, b, c, d].map(|it| it.element))?;
        let others = [description.auxiliary_scale, description.maximum, description.auxiliary_maximum];
        if [a_scale, b_scale, c_scale, d_scale, out_scale] != [0; 5] || others != [0; 3] {
            return Err(Error::unsupported("the scales and maxima of narrow floats are not supported"));
        }
        if description.fill != CUBLAS_FILL_MODE_FULL || operation_c != CUBLAS_OP_N {
            return Err(Error::unsupported("C must be full and not transposed"));
        }

        let is_in_rows = |layout: &Layout| layout.order == CUBLASLT_ORDER_ROW;
        let (is_transposed, epilogue) = (is_in_rows(&layouts[3]), epilogue(&description, scale, d.element, m)?);
        let turned = |matrices| if is_transposed { transposed(matrices) } else { matrices };
        let operand = |index: usize, matrices| {
            let flips = is_in_rows(&layouts[index]) ^ (operations[index] != CUBLAS_OP_N) ^ is_transposed;
            in_columns(turned(matrices), flips, operations[index])
        };
        let (a, b) = (operand(0, a)?, operand(1, b)?);
        let ([(first, a), (second, b)], [m, n]) = if is_transposed { ([b, a], [n, m]) } else { ([a, b], [m, n]) };
        let product = Product {
            operations: [first, second],
            sizes: [m, n, count.into()],
            inner,
            scale,
            alpha: Factor::Known([0; 2]),
            beta: Factor::Known([0; 2]),
            a,
            b,
            c: turned(c),
            d: turned(d),
            epilogue: Epilogue {
                bias: epilogue.bias.map(turned),
                auxiliary: epilogue.auxiliary.map(turned),
                ..epilogue
            },
        };
        Ok(Self { description, product, is_transposed })
    }

    /// # Safety
    /// The scalars must be what the pointer mode says.
    unsafe fn factors(&self, alpha: *const c_void, beta: *const c_void) -> Result<[Factor; 2]> {
        let scale = self.product.scale;
        // SAFETY: the caller's promise.
        let scalar = |pointer, is_on_device| unsafe { Factor::new(scale, pointer, is_on_device) };
        let vector = |pointer: *const c_void, stride| {
            let values = Matrices::strided(scale, pointer as u64, 0, stride);
            let values = if self.is_transposed { transposed(values) } else { values };
            require(!pointer.is_null(), "a vector of scalars is null").map(|()| Factor::OnDevice(values))
        };
        Ok(match self.description.pointer_mode {
            CUBLASLT_POINTER_MODE_HOST => [scalar(alpha, false)?, scalar(beta, false)?],
            CUBLASLT_POINTER_MODE_DEVICE => [scalar(alpha, true)?, scalar(beta, true)?],
            CUBLASLT_POINTER_MODE_DEVICE_VECTOR => [vector(alpha, 0)?, vector(beta, 0)?],
            CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO => [vector(alpha, 0)?, Factor::Known([0; 2])],
            _ => [vector(alpha, self.description.alpha_stride)?, scalar(beta, false)?],
        })
    }
}

/// # Safety
/// The pointers must be what cuBLASLt documents.
#[rustfmt::skip]
pub unsafe fn run(
    _: &Call, handle: cublasLtHandle_t, description: cublasLtMatmulDesc_t,
    alpha: *const c_void, a: *const c_void, a_layout: cublasLtMatrixLayout_t, b: *const c_void, b_layout: cublasLtMatrixLayout_t,
    beta: *const c_void, c: *const c_void, c_layout: cublasLtMatrixLayout_t, d: *mut c_void, d_layout: cublasLtMatrixLayout_t,
    algorithm: In<cublasLtMatmulAlgo_t>, workspace: *mut c_void, bytes: usize, stream: cudaStream_t,
) -> Result {
    handle::check(handle)?;
    let c_layout = if c_layout.is_null() && c.is_null() { d_layout } else { c_layout };
    // SAFETY: the caller's promise.
    let (problem, [alpha, beta]) = unsafe {
        (!algorithm.is_null()).then(|| read(algorithm.as_ptr())).transpose()?;
        let problem = Problem::new(description, [a_layout, b_layout, c_layout, d_layout])?;
        let factors = problem.factors(alpha, beta)?;
        (problem, factors)
    };
    let mut product = Product { alpha, beta, ..problem.product };
    let (a, b) = if problem.is_transposed { (b, a) } else { (a, b) };
    [product.a.address, product.b.address, product.c.address, product.d.address] = [a as u64, b as u64, c as u64, d as u64];
    let Epilogue { bias, auxiliary, .. } = product.epilogue;
    require(bias.into_iter().chain(auxiliary).all(|it| it.address != 0), "a pointer that the epilogue needs is null")?;
    let is_usable = !workspace.is_null() && bytes != 0 && workspace.addr().is_multiple_of(WORKSPACE_ALIGNMENT);
    let choices = Choices { workspace: is_usable.then_some((workspace as u64, bytes)), ..Choices::default() };
    // SAFETY: the caller's promise.
    handle::enter(stream, choices, &mut |session| unsafe { product.run(session) })
}
