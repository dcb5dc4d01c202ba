//! Sparse matrices.

use super::{Address, Store, Values, check_batch, common_functions};
use crate::check;
use crate::indices::Indices;
use crate::legacy::properties::Properties;
use crate::prelude::*;
use crate::view::View;

#[derive(Clone, Copy)]
pub struct Sparse {
    pub format: cusparseFormat_t,
    /// These three count blocks.
    rows: i64,
    columns: i64,
    pub count: i64,
    /// The rows and columns of a block. Only BSR has more than one.
    pub block: [i64; 2],
    pub block_order: cusparseOrder_t,
    /// The offsets, or COO's rows.
    pub outer: Indices,
    pub inner: Indices,
    values: Values,
    pub properties: Properties,
    pub batches: i32,
    /// In elements of the three arrays.
    strides: [i64; 3],
}

pub static SPARSE: Store<Sparse> = Store::new(Kind::SparseMatrix);

common_functions!(SPARSE);

pub fn require_single(batches: i32) -> Result {
    if batches == 1 { Ok(()) } else { Err(Error::unsupported("this function takes no batches")) }
}

impl Sparse {
    fn new<A: Address>(
        format: cusparseFormat_t,
        [rows, columns, count]: [i64; 3],
        [outer, inner, values]: [A; 3],
        [outer_kind, inner_kind, base, kind]: [u32; 4],
    ) -> Result<Self> {
        require(rows >= 0 && columns >= 0, "a size is negative")?;
        let has_room = (0..=rows.saturating_mul(columns)).contains(&count);
        require(has_room, "the number of values is negative, or more than the matrix has places for")?;
        Ok(Self {
            format,
            rows,
            columns,
            count,
            block: [1, 1],
            block_order: CUSPARSE_ORDER_ROW,
            outer: Indices::new(outer.number(), outer_kind)?,
            inner: Indices::new(inner.number(), inner_kind)?,
            values: Values::new(values, kind)?,
            properties: Properties { base: check::constant("cusparseIndexBase_t", base)?, ..Properties::default() },
            batches: 1,
            strides: [0; 3],
        })
    }

    /// For an operation that takes neither batches nor blocks.
    pub fn plain(handle: impl Opaque) -> Result<Self> {
        let matrix = SPARSE.get(handle)?;
        require_single(matrix.batches).and(matrix.require_no_blocks()).map(|()| matrix)
    }

    pub fn require_no_blocks(&self) -> Result {
        if self.format == CUSPARSE_FORMAT_BSR { Err(Error::unsupported("this function takes no BSR")) } else { Ok(()) }
    }

    fn require_format(&self, format: cusparseFormat_t) -> Result {
        require(self.format == format, "the matrix has another format")
    }

    /// In single values.
    pub fn shape(&self) -> [i64; 2] {
        [self.rows.saturating_mul(self.block[0]), self.columns.saturating_mul(self.block[1])]
    }

    pub fn shape_after(&self, operation: cusparseOperation_t) -> Result<[i64; 2]> {
        let ([rows, columns], operation) = (self.shape(), check::constant("cusparseOperation_t", operation)?);
        Ok(if operation == CUSPARSE_OPERATION_NON_TRANSPOSE { [rows, columns] } else { [columns, rows] })
    }

    /// In blocks, with the compressed side first.
    pub fn stored_shape(&self) -> [i64; 2] {
        if self.format == CUSPARSE_FORMAT_CSC { [self.columns, self.rows] } else { [self.rows, self.columns] }
    }

    fn single_count(&self) -> i64 {
        self.count.saturating_mul(self.block[0]).saturating_mul(self.block[1])
    }

    pub fn values(&self) -> Result<View> {
        self.values.view(self.single_count())
    }

    /// One matrix of a batch. A single matrix stands for each.
    pub fn at(&self, index: i64) -> Result<Self> {
        let [outer, inner, values] = self.strides.map(|stride| stride.wrapping_mul(index % i64::from(self.batches)));
        let (outer, inner, values) = (self.outer.after(outer), self.inner.after(inner), self.values.after(values)?);
        Ok(Self { outer, inner, values, ..*self })
    }
}

pub fn create<A: Address>(
    _: &Call,
    out: Out<impl Opaque>,
    rows: i64,
    columns: i64,
    count: i64,
    offsets: A,
    indices: A,
    values: A,
    offset_kind: cusparseIndexType_t,
    index_kind: cusparseIndexType_t,
    base: cusparseIndexBase_t,
    kind: cudaDataType,
    format: cusparseFormat_t,
) -> Result {
    let kinds = [offset_kind, index_kind, base, kind];
    SPARSE.create(out, Sparse::new(format, [rows, columns, count], [offsets, indices, values], kinds)?)
}

pub fn create_coo<A: Address>(
    _: &Call,
    out: Out<impl Opaque>,
    rows: i64,
    columns: i64,
    count: i64,
    row_indices: A,
    column_indices: A,
    values: A,
    index_kind: cusparseIndexType_t,
    base: cusparseIndexBase_t,
    kind: cudaDataType,
) -> Result {
    let (arrays, kinds) = ([row_indices, column_indices, values], [index_kind, index_kind, base, kind]);
    SPARSE.create(out, Sparse::new(CUSPARSE_FORMAT_COO, [rows, columns, count], arrays, kinds)?)
}

pub fn create_bsr<A: Address>(
    call: &Call,
    out: Out<impl Opaque>,
    rows: i64,
    columns: i64,
    count: i64,
    height: i64,
    width: i64,
    offsets: A,
    indices: A,
    values: A,
    offset_kind: cusparseIndexType_t,
    index_kind: cusparseIndexType_t,
    base: cusparseIndexBase_t,
    kind: cudaDataType,
    order: cusparseOrder_t,
) -> Result {
    check::block(call, height.min(width))?;
    let (block_order, kinds) = (check::constant("cusparseOrder_t", order)?, [offset_kind, index_kind, base, kind]);
    let matrix = Sparse::new(CUSPARSE_FORMAT_BSR, [rows, columns, count], [offsets, indices, values], kinds)?;
    SPARSE.create(out, Sparse { block: [height, width], block_order, ..matrix })
}

pub fn get<A: Address>(
    call: &Call,
    handle: impl Opaque,
    rows: Out<i64>,
    columns: Out<i64>,
    count: Out<i64>,
    outer: Out<A>,
    inner: Out<A>,
    values: Out<A>,
    outer_kind: Out<cusparseIndexType_t>,
    inner_kind: Out<cusparseIndexType_t>,
    base: Out<cusparseIndexBase_t>,
    kind: Out<cudaDataType>,
    format: cusparseFormat_t,
) -> Result {
    let matrix = SPARSE.get(handle)?;
    matrix.require_format(format)?;
    size(call, handle, rows, columns, count)?;
    outer.write(A::to(matrix.outer.address)).and(outer_kind.write(matrix.outer.kind))?;
    inner.write(A::to(matrix.inner.address)).and(inner_kind.write(matrix.inner.kind))?;
    base.write(matrix.properties.base).and(matrix.values.write(values, kind))
}

pub fn get_coo<A: Address>(
    call: &Call,
    handle: impl Opaque,
    rows: Out<i64>,
    columns: Out<i64>,
    count: Out<i64>,
    outer: Out<A>,
    inner: Out<A>,
    values: Out<A>,
    index: Out<cusparseIndexType_t>,
    base: Out<cusparseIndexBase_t>,
    kind: Out<cudaDataType>,
) -> Result {
    get(call, handle, rows, columns, count, outer, inner, values, index, index, base, kind, CUSPARSE_FORMAT_COO)
}

pub fn set_pointers<A: Address>(
    _: &Call,
    handle: impl Opaque,
    outer: A,
    inner: A,
    values: A,
    format: cusparseFormat_t,
) -> Result {
    SPARSE.with(handle, |matrix| {
        matrix.require_format(format)?;
        [matrix.outer.address, matrix.inner.address, matrix.values.address] = [outer, inner, values].map(A::number);
        Ok(())
    })
}

fn set_batch(handle: impl Opaque, formats: &[cusparseFormat_t], batches: i32, strides: [i64; 3]) -> Result {
    check_batch(batches, &strides)?;
    SPARSE.with(handle, |matrix| {
        require(formats.contains(&matrix.format), "the matrix has another format")?;
        *matrix = Sparse { batches, strides, ..*matrix };
        Ok(())
    })
}

pub fn set_csr_batch(_: &Call, handle: impl Opaque, batches: i32, offsets: i64, others: i64) -> Result {
    set_batch(handle, &[CUSPARSE_FORMAT_CSR, CUSPARSE_FORMAT_CSC], batches, [offsets, others, others])
}

pub fn set_coo_batch(_: &Call, handle: impl Opaque, batches: i32, stride: i64) -> Result {
    set_batch(handle, &[CUSPARSE_FORMAT_COO], batches, [stride; 3])
}

pub fn set_bsr_batch(_: &Call, handle: impl Opaque, batches: i32, offsets: i64, indices: i64, values: i64) -> Result {
    set_batch(handle, &[CUSPARSE_FORMAT_BSR], batches, [offsets, indices, values])
}

pub fn batches(_: &Call, handle: impl Opaque, out: Out<i32>) -> Result {
    out.write(SPARSE.get(handle)?.batches)
}

pub fn format(_: &Call, handle: impl Opaque, out: Out<cusparseFormat_t>) -> Result {
    out.write(SPARSE.get(handle)?.format)
}

pub fn base(_: &Call, handle: impl Opaque, out: Out<cusparseIndexBase_t>) -> Result {
    out.write(SPARSE.get(handle)?.properties.base)
}

/// In single values, also for BSR.
pub fn size(_: &Call, handle: impl Opaque, rows: Out<i64>, columns: Out<i64>, count: Out<i64>) -> Result {
    let matrix = SPARSE.get(handle)?;
    let [height, width] = matrix.shape();
    rows.write(height).and(columns.write(width)).and(count.write(matrix.single_count()))
}

/// Gives `work` an attribute's field, and the name of its enum.
fn with_attribute(
    handle: impl Opaque,
    which: u32,
    bytes: usize,
    work: impl FnOnce(&mut u32, &str) -> Result,
) -> Result {
    require(bytes == size_of::<u32>(), "the attribute has another size")?;
    SPARSE.with(handle, |matrix| match check::constant("cusparseSpMatAttribute_t", which)? {
        CUSPARSE_SPMAT_FILL_MODE => work(&mut matrix.properties.fill, "cusparseFillMode_t"),
        _ => work(&mut matrix.properties.diagonal, "cusparseDiagType_t"),
    })
}

/// # Safety
/// `data` must be null or have room for `bytes`.
pub unsafe fn attribute(_: &Call, handle: impl Opaque, which: u32, data: *mut c_void, bytes: usize) -> Result {
    // SAFETY: the caller's promise, and the size is that of the field.
    with_attribute(handle, which, bytes, |field, _| unsafe { Out::new(data.cast()) }.write(*field))
}

/// # Safety
/// `data` must be null or lead to `bytes`.
pub unsafe fn set_attribute(_: &Call, handle: impl Opaque, which: u32, data: *mut c_void, bytes: usize) -> Result {
    with_attribute(handle, which, bytes, |field, enumeration| {
        // SAFETY: the caller's promise, and the size is that of the field.
        check::constant(enumeration, unsafe { In::new(data.cast()) }.read()?).map(|value| *field = value)
    })
}
