//! The product of two sparse matrices: `c = alpha × a × b + beta × c`.
//!
//! Of cuSPARSE's steps, one counts the result's values and leaves its offsets in the program's buffer. The last does
//! the product. cuSPARSE has read the factors by then, so the count also leaves copies of them, except for "reuse".
//! A step whose buffer is null only asks for that buffer's size.

use std::ptr::null;

use super::{ask_for_no_buffer, lay_out, room_for};
use crate::check;
use crate::csr::{Csr, small};
use crate::descriptor::Store;
use crate::descriptor::sparse::{SPARSE, Sparse};
use crate::element::Element;
use crate::indices::Indices;
use crate::prelude::*;
use crate::view::{View, working};

#[derive(Clone, Copy)]
struct Counted {
    offsets: Indices,
    count: i64,
    /// What the count depends on, as far as the host can tell.
    key: [i64; 7],
    copies: Option<[Csr; 2]>,
}

static PRODUCTS: Store<Option<Counted>> = Store::new(Kind::Product);

struct Product {
    a: Sparse,
    b: Sparse,
    c: Sparse,
    element: Element,
    /// The handles of `c` and of the product.
    handles: [u64; 2],
    is_reused: bool,
}

impl Product {
    fn new(
        operations: [u32; 2],
        matrices: [u64; 3],
        compute: Option<cudaDataType>,
        algorithm: u32,
        own: u64,
    ) -> Result<Self> {
        let [a, b, c] = matrices.map(Sparse::plain);
        let (a, b, c) = (a?, b?, c?);
        let ([rows, depth], [inner, columns]) = (a.shape_after(operations[0])?, b.shape_after(operations[1])?);
        check::constant("cusparseSpGEMMAlg_t", algorithm).and(PRODUCTS.get(own))?;
        if operations != [CUSPARSE_OPERATION_NON_TRANSPOSE; 2]
            || [a.format, b.format, c.format] != [CUSPARSE_FORMAT_CSR; 3]
        {
            return Err(Error::unsupported("this takes only CSR matrices that are not transposed"));
        }
        check::shapes(depth == inner && c.shape() == [rows, columns])?;
        let element = c.values()?.element;
        let others = [a.values()?.element, b.values()?.element, compute.map_or(Ok(element), Element::of)?];
        check::types(others == [element; 3] && element.widened() != Element::I32)?;
        small(rows).map(|_| Self { a, b, c, element, handles: [matrices[2], own], is_reused: compute.is_none() })
    }

    fn key(&self) -> [i64; 7] {
        let ([rows, depth], [_, columns]) = (self.a.shape(), self.b.shape());
        [rows, depth, columns, self.a.count, self.b.count, self.c.properties.base.into(), self.element as i64]
    }

    fn starts(&self) -> i64 {
        self.c.shape()[0] + 1
    }

    /// Of the result's offsets, and then of the offsets, indices and values of each factor's copy.
    fn part_bytes(&self) -> [usize; 7] {
        let of = |factor: &Sparse| {
            let sizes = [
                (factor.shape()[0].saturating_add(1), 4),
                (factor.count, 4),
                (factor.count, working(self.element).bytes()),
            ];
            sizes.map(|(count, bytes)| if self.is_reused { 0 } else { (count as usize).saturating_mul(bytes) })
        };
        let (a, b) = (of(&self.a), of(&self.b));
        [4 * self.starts() as usize, a[0], a[1], a[2], b[0], b[1], b[2]]
    }

    fn buffer_bytes(&self) -> usize {
        room_for(&self.part_bytes())
    }

    fn factor(&self, session: &Session, matrix: &Sparse) -> Result<Csr> {
        Csr::new(session, matrix, CUSPARSE_OPERATION_NON_TRANSPOSE, working(self.element))
    }

    /// The address of hipSPARSE's own buffer.
    fn prepare(&self, session: &Session, a: &Csr, b: &Csr) -> Result<*mut c_void> {
        let (element, of_a, of_b, mut bytes) = (working(self.element), a.described()?, b.described()?, 0);
        let (raw, one) = (session.with_scalars(false)?, element.one());
        // SAFETY: the arrays have these sizes, the scalar is on the host, and the output is valid to write.
        unsafe {
            by_type!(
                element,
                [
                    hipsparseScsrgemm2_bufferSizeExt,
                    hipsparseDcsrgemm2_bufferSizeExt,
                    hipsparseCcsrgemm2_bufferSizeExt,
                    hipsparseZcsrgemm2_bufferSizeExt
                ](
                    raw,
                    a.rows,
                    b.columns,
                    a.columns,
                    one.as_ptr().cast(),
                    of_a.0,
                    a.count,
                    a.offsets.address as _,
                    a.indices.address as _,
                    of_b.0,
                    b.count,
                    b.offsets.address as _,
                    b.indices.address as _,
                    null(),
                    of_a.0,
                    0,
                    null(),
                    null(),
                    session.product_info(),
                    &mut bytes
                )
            )
        }?;
        Ok(session.scratch(bytes)? as _)
    }

    fn count(&self, session: &Session, size: Out<usize>, buffer: *mut c_void) -> Result {
        if buffer.is_null() {
            return size.write(self.buffer_bytes());
        }
        if size.read()? < self.buffer_bytes() {
            return Err(Error::new(CUSPARSE_STATUS_INSUFFICIENT_RESOURCES, "the buffer is smaller than was asked for"));
        }
        let parts = lay_out(buffer, self.part_bytes());
        let (offsets, mut count, mut copies) = (Indices::narrow(parts[0]), 0, None);
        if self.a.count == 0 || self.b.count == 0 {
            offsets.fill(session, self.starts(), self.c.properties.base)?;
        } else {
            let factor = |matrix: &Sparse, first: usize| match self.is_reused {
                true => Csr::pattern(session, matrix),
                false => self.factor(session, matrix)?.copied_to(session, [0, 1, 2].map(|part| parts[first + part])),
            };
            let (a, b) = (factor(&self.a, 1)?, factor(&self.b, 4)?);
            copies = (!self.is_reused).then_some([a, b]);
            let (work, of_a, of_b) = (self.prepare(session, &a, &b)?, a.described()?, b.described()?);
            let of_c = self.c.properties.described()?;
            // SAFETY: the arrays have these sizes, and the count is valid to write.
            unsafe {
                hipsparseXcsrgemm2Nnz(
                    session.raw(),
                    a.rows,
                    b.columns,
                    a.columns,
                    of_a.0,
                    a.count,
                    a.offsets.address as _,
                    a.indices.address as _,
                    of_b.0,
                    b.count,
                    b.offsets.address as _,
                    b.indices.address as _,
                    of_a.0,
                    0,
                    null(),
                    null(),
                    of_c.0,
                    offsets.address as _,
                    &mut count,
                    session.product_info(),
                    work,
                )
            }?;
        }
        if count < 0 {
            return Err(Error::new(CUSPARSE_STATUS_INSUFFICIENT_RESOURCES, "the result has too many values"));
        }
        SPARSE.set(self.handles[0], |c| c.count = count.into())?;
        PRODUCTS.set(self.handles[1], |slot| {
            *slot = Some(Counted { offsets, count: count.into(), key: self.key(), copies })
        })
    }

    /// Writes the result's offsets and indices, and gives `a × b`. Without `with_values`, that is meaningless.
    fn multiply(&self, session: &Session, with_values: bool) -> Result<View> {
        let counted = PRODUCTS.get(self.handles[1])?.filter(|it| it.key == self.key() && it.count == self.c.count);
        let Counted { offsets, count, copies, .. } =
            counted.ok_or(Error::invalid_value("this product has not been counted"))?;
        let element = working(self.element);
        let (indices, values) = (self.c.inner.stand_in(session, count)?, View::scratch(session, element, count, 1)?);
        self.c.outer.copy_from(session, self.starts(), offsets)?;
        if count == 0 {
            return Ok(values);
        }
        let factor = |matrix: &Sparse| match with_values {
            true => self.factor(session, matrix),
            false => {
                Ok(Csr { values: View::scratch(session, element, matrix.count, 1)?, ..Csr::pattern(session, matrix)? })
            }
        };
        let ([a, b], one) =
            (copies.map_or_else(|| Ok([factor(&self.a)?, factor(&self.b)?]), Ok::<_, Error>)?, element.one());
        let (work, of_a, of_b) = (self.prepare(session, &a, &b)?, a.described()?, b.described()?);
        let of_c = self.c.properties.described()?;
        // SAFETY: the arrays have these sizes, and the scalar is on the host.
        unsafe {
            by_type!(
                element,
                [hipsparseScsrgemm2, hipsparseDcsrgemm2, hipsparseCcsrgemm2, hipsparseZcsrgemm2](
                    session.raw(),
                    a.rows,
                    b.columns,
                    a.columns,
                    one.as_ptr().cast(),
                    of_a.0,
                    a.count,
                    a.values.address as _,
                    a.offsets.address as _,
                    a.indices.address as _,
                    of_b.0,
                    b.count,
                    b.values.address as _,
                    b.offsets.address as _,
                    b.indices.address as _,
                    null(),
                    of_a.0,
                    0,
                    null(),
                    null(),
                    null(),
                    of_c.0,
                    values.address as _,
                    offsets.address as _,
                    indices.address as _,
                    session.product_info(),
                    work
                )
            )
        }?;
        self.c.inner.deliver(session, count, indices).map(|()| values)
    }
}

pub fn create(_: &Call, out: Out<cusparseSpGEMMDescr_t>) -> Result {
    PRODUCTS.create(out, None)
}

pub fn destroy(_: &Call, descriptor: cusparseSpGEMMDescr_t) -> Result {
    PRODUCTS.discard(descriptor, |_| Ok(()))
}

fn unused_buffer(size: Out<usize>, buffer: *mut c_void) -> Result {
    if buffer.is_null() { ask_for_no_buffer(size) } else { size.check() }
}

/// Steps whose first parameters name the product. Those of cuSPARSE's "reuse" have no type to compute in.
macro_rules! steps {
    ($(
        fn $name:ident[$($compute:ident)?]($session:pat, $product:pat, $($parameter:ident: $ty:ty),*) $body:block
    )*) => {$(
        pub fn $name(
            _: &Call, $session: &Session, on_a: cusparseOperation_t, on_b: cusparseOperation_t, a: impl Opaque,
            b: impl Opaque, c: impl Opaque, $($compute: cudaDataType,)? algorithm: cusparseSpGEMMAlg_t,
            descriptor: cusparseSpGEMMDescr_t, $($parameter: $ty),*
        ) -> Result {
            let compute = None$(.or(Some($compute)))?;
            let matrices = [a.bits(), b.bits(), c.bits()];
            let $product = Product::new([on_a, on_b], matrices, compute, algorithm, descriptor.0)?;
            $body
        }
    )*};
}

steps! {
    fn estimate[compute](_, _, size: Out<usize>, buffer: *mut c_void) {
        unused_buffer(size, buffer)
    }

    fn estimate_memory[compute](_, product, fraction: f32, size: Out<usize>, buffer: *mut c_void, next: Out<usize>) {
        require((0.0..=1.0).contains(&fraction), "the fraction is not between 0 and 1")?;
        next.write_if_given(product.buffer_bytes());
        unused_buffer(size, buffer)
    }

    fn count[compute](session, product, size: Out<usize>, buffer: *mut c_void) {
        product.count(session, size, buffer)
    }

    fn reuse_estimate[](_, _, size: Out<usize>, buffer: *mut c_void) {
        unused_buffer(size, buffer)
    }

    fn reuse_count[](
        session, product, size2: Out<usize>, buffer2: *mut c_void, size3: Out<usize>, buffer3: *mut c_void,
        kept_size: Out<usize>, kept: *mut c_void
    ) {
        unused_buffer(size2, buffer2).and(unused_buffer(size3, buffer3))?;
        product.count(session, kept_size, kept)
    }

    fn reuse_pattern[](session, product, size: Out<usize>, buffer: *mut c_void) {
        unused_buffer(size, buffer)?;
        if buffer.is_null() { Ok(()) } else { product.multiply(session, false).map(drop) }
    }
}

/// # Safety
/// The scalars must be as cuSPARSE requires.
pub unsafe fn finish(
    _: &Call,
    session: &Session,
    on_a: cusparseOperation_t,
    on_b: cusparseOperation_t,
    alpha: *const c_void,
    a: impl Opaque,
    b: impl Opaque,
    beta: *const c_void,
    c: impl Opaque,
    compute: cudaDataType,
    algorithm: cusparseSpGEMMAlg_t,
    descriptor: cusparseSpGEMMDescr_t,
) -> Result {
    let product = Product::new([on_a, on_b], [a.bits(), b.bits(), c.bits()], Some(compute), algorithm, descriptor.0)?;
    let (element, values) = (product.element, product.c.values()?.given()?);
    // SAFETY: the caller's promise.
    let (alpha, beta) = unsafe { (session.scalar(element, alpha)?, session.scalar(element, beta)?) };
    values.assign(session, element, &[(alpha, product.multiply(session, true)?), (beta, values)])
}
