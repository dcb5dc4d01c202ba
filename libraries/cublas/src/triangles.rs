//! Solving with a list of triangles. rocBLAS waits for the stream if they are large, so they are halved until they are not.

use crate::common::combine::{Epilogue, Factor, Matrices};
use crate::common::element::Element::{self, *};
use crate::common::element::Value;
use crate::common::product::Product;
use crate::common::session::Session;
use crate::gemm::Typed;
use crate::generated::{cublasDiagType_t_MAP, cublasFillMode_t_MAP, cublasOperation_t_MAP, cublasSideMode_t_MAP};
use crate::prelude::*;
use crate::{check, common, handle};

/// The largest order that rocBLAS solves in one kernel, whatever the other size.
const LARGEST_BLOCK: i64 = 32;

/// `op(A) × X = alpha × B`, or the same with `A` on the right. `X` replaces `B`.
#[derive(Clone, Copy)]
struct System {
    side: rocblas_side,
    fill: rocblas_fill,
    operation: rocblas_operation,
    diagonal: rocblas_diagonal,
    /// The rows and columns of `b`, and the number of matrices.
    sizes: [i64; 3],
    a: Matrices,
    b: Matrices,
}

/// The start and the end of some rows and columns of the triangle.
type Span = [i64; 2];

struct Halving<'a> {
    session: &'a Session<'a>,
    whole: System,
    /// Room for the addresses of a block of each of three operands.
    lists: u64,
}

impl System {
    fn is_left(&self) -> bool {
        self.side == rocblas_side_left
    }

    /// The sizes of the part of `b` that goes with a span.
    fn sizes_for(&self, [start, end]: Span) -> [i64; 3] {
        let [rows, columns, count] = self.sizes;
        if self.is_left() { [end - start, columns, count] } else { [rows, end - start, count] }
    }

    unsafe fn solve_whole(&self, session: &Session, alpha: *const c_void, is_on_device: bool) -> Result {
        let Self { side, fill, operation, diagonal, sizes: [m, n, count], a, b } = *self;
        macro_rules! trsm {
            ($function:ident, $handle:ident $(, $rest:expr)*) => {
                $function(
                    $handle, side, fill, operation, diagonal, m as _, n as _, alpha.cast(),
                    a.address as _, a.steps[1] as _, b.address as _, b.steps[1] as _, count as _ $(, $rest)*
                )
            };
        }
        // ROCm has the 64-bit forms only from 6.3.
        let is_wide = [m, n, count, a.steps[1], b.steps[1]].into_iter().any(|number| i32::try_from(number).is_err());
        // SAFETY: the caller's promise.
        session.call(is_on_device, &mut |raw| unsafe {
            match a.element {
                _ if !is_wide => trsm!(rocblas_trsm_batched_ex, raw, std::ptr::null(), 0, a.element.to_rocblas()),
                F32 => trsm!(rocblas_strsm_batched_64, raw),
                F64 => trsm!(rocblas_dtrsm_batched_64, raw),
                C32 => trsm!(rocblas_ctrsm_batched_64, raw),
                _ => trsm!(rocblas_ztrsm_batched_64, raw),
            }
        })
    }

    #[inline(never)]
    unsafe fn solve(&self, session: &Session, alpha: *const c_void) -> Result {
        let ([rows, columns, count], element) = (self.sizes, self.a.element);
        let (order, is_on_device) = (if self.is_left() { rows } else { columns }, session.choices.has_device_scalars);
        // SAFETY: the caller's promise, and the scratch memory has room for three lists.
        unsafe {
            // For a scalar on the device rocBLAS waits in any case, and with 0 it reads no triangle.
            if order > LARGEST_BLOCK && !self.sizes.contains(&0) && !is_on_device {
                let scalar = element.read(alpha)?;
                if !element.is_zero(scalar) {
                    require(self.a.address != 0 && self.b.address != 0, "a list of matrices is null")?;
                    let lists = session.queue.scratch((count as usize).saturating_mul(3 * size_of::<u64>()))?;
                    return Halving { session, whole: *self, lists }.solve([0, order], scalar);
                }
            }
            self.solve_whole(session, alpha, is_on_device)
        }
    }
}

impl Halving<'_> {
    /// The matrices that start at this row and column, through one of the lists.
    unsafe fn block(&self, list: u64, matrices: Matrices, [row, column]: [i64; 2]) -> Result<Matrices> {
        let count = self.whole.sizes[2] as u64;
        let offset = (row + column * matrices.steps[1]) as u64 * matrices.element.bytes() as u64;
        let address = self.lists + list * count * size_of::<u64>() as u64;
        // SAFETY: both lists have that many addresses.
        unsafe {
            common::help(
                self.session.queue,
                "cuhip_moved_list",
                [count, 1],
                &[address, count, matrices.address, offset],
            )
        }?;
        Ok(Matrices { address, ..matrices })
    }

    unsafe fn solve(&self, span @ [start, end]: Span, alpha: Value) -> Result {
        let Self { session, whole, .. } = *self;
        let System { fill, operation, a, b, .. } = whole;
        let corner = |[start, _]: Span| if whole.is_left() { [start, 0] } else { [0, start] };
        if end - start <= LARGEST_BLOCK {
            // SAFETY: the caller's promise, and the blocks lie within the matrices.
            return unsafe {
                let (a, b) = (self.block(0, a, [start; 2])?, self.block(1, b, corner(span))?);
                System { sizes: whole.sizes_for(span), a, b, ..whole }.solve_whole(
                    session,
                    alpha.as_ptr().cast(),
                    false,
                )
            };
        }
        let (is_lower, none, scale) = (fill == rocblas_fill_lower, rocblas_operation_none, a.element);
        let goes_forward = (is_lower == (operation == none)) == whole.is_left();
        // Whole blocks come first, so that at most one is ragged.
        let inner = ((end - start) / LARGEST_BLOCK / 2).max(1) * LARGEST_BLOCK;
        let middle = if goes_forward { start + inner } else { end - inner };
        let [known, rest] =
            if goes_forward { [[start, middle], [middle, end]] } else { [[middle, end], [start, middle]] };
        // SAFETY: as above.
        unsafe {
            self.solve(known, alpha)?;
            let beside = self.block(0, a, if is_lower { [middle, start] } else { [start, middle] })?;
            let (solved, c) = (self.block(1, b, corner(known))?, self.block(2, b, corner(rest))?);
            let (operations, a, b) =
                if whole.is_left() { ([operation, none], beside, solved) } else { ([none, operation], solved, beside) };
            let (sizes, epilogue) = (whole.sizes_for(rest), Epilogue::default());
            let (alpha, beta) = (Factor::Known(minus_one(scale)), Factor::Known(alpha));
            Product { operations, sizes, inner, scale, alpha, beta, a, b, c, d: c, epilogue }.run(session)?;
            self.solve(rest, scale.one())
        }
    }
}

fn minus_one(element: Element) -> Value {
    if matches!(element, F64 | C64) { [(-1_f64).to_bits(), 0] } else { [(-1_f32).to_bits().into(), 0] }
}

/// # Safety
/// The pointers must be what cuBLAS documents.
#[rustfmt::skip]
pub unsafe fn solve<S: Size, T: Typed>(
    _: &Call, handle: cublasHandle_t, side: cublasSideMode_t, fill: cublasFillMode_t, operation: cublasOperation_t,
    diagonal: cublasDiagType_t, m: S, n: S, alpha: In<T>, a: Out<*const T>, lda: S, b: Out<*mut T>, ldb: S, count: S,
) -> Result {
    let (sizes, lists) = ([m, n, count].map(Into::into), [(a.as_ptr() as u64, lda.into()), (b.as_ptr() as u64, ldb.into())]);
    // SAFETY: the caller's promise.
    unsafe { check_and_solve(handle, [side, fill, operation, diagonal], sizes, T::KIND, alpha.as_ptr().cast(), lists) }
}

/// Each list comes with its leading dimension.
#[inline(never)]
unsafe fn check_and_solve(
    handle: cublasHandle_t,
    [side, fill, operation, diagonal]: [u32; 4],
    sizes @ [m, n, count]: [i64; 3],
    kind: cudaDataType,
    alpha: *const c_void,
    lists: [(u64, i64); 2],
) -> Result {
    handle::enter(handle, &mut |session| {
        let element = Element::of(kind)?;
        let [a, b] =
            lists.map(|(list, leading)| Matrices { is_listed: true, ..Matrices::strided(element, list, leading, 0) });
        let system = System {
            side: cublasSideMode_t_MAP.to_backend(side)?,
            fill: cublasFillMode_t_MAP.to_backend(fill)?,
            operation: cublasOperation_t_MAP.to_backend(operation)?,
            diagonal: cublasDiagType_t_MAP.to_backend(diagonal)?,
            sizes,
            a,
            b,
        };
        require(fill != CUBLAS_FILL_MODE_FULL, "a triangle is upper or lower")?;
        check::beside(&Call, side, m, n, a.steps[1])?;
        check::matrix(&Call, m, n, b.steps[1]).and(check::size(&Call, count))?;
        // SAFETY: the caller's promise.
        unsafe { system.solve(session, alpha) }
    })
}
