//! Sparse vectors.

use super::{Address, Store, Values, common_functions};
use crate::check;
use crate::indices::{Indices, Positions};
use crate::prelude::*;

#[derive(Clone, Copy)]
pub struct SparseVector {
    pub length: i64,
    pub count: i64,
    pub positions: Positions,
    pub values: Values,
}

pub static SPARSE_VECTORS: Store<SparseVector> = Store::new(Kind::SparseVector);

common_functions!(SPARSE_VECTORS);

pub fn create<A: Address>(
    _: &Call,
    out: Out<impl Opaque>,
    length: i64,
    count: i64,
    indices: A,
    values: A,
    index_kind: cusparseIndexType_t,
    base: cusparseIndexBase_t,
    kind: cudaDataType,
) -> Result {
    require((0..=length).contains(&count), "the number of values is negative, or more than the vector's size")?;
    let (indices, base) = (Indices::new(indices.number(), index_kind)?, check::constant("cusparseIndexBase_t", base)?);
    let (positions, values) = (Positions::in_vector(indices, base), Values::new(values, kind)?);
    SPARSE_VECTORS.create(out, SparseVector { length, count, positions, values })
}

pub fn get<A: Address>(
    _: &Call,
    handle: impl Opaque,
    length: Out<i64>,
    count: Out<i64>,
    indices: Out<A>,
    values: Out<A>,
    index_kind: Out<cusparseIndexType_t>,
    base: Out<cusparseIndexBase_t>,
    kind: Out<cudaDataType>,
) -> Result {
    let vector = SPARSE_VECTORS.get(handle)?;
    length.write(vector.length).and(count.write(vector.count))?;
    indices.write(A::to(vector.positions.rows.address)).and(index_kind.write(vector.positions.rows.kind))?;
    base.write(vector.positions.base).and(vector.values.write(values, kind))
}

pub fn base(_: &Call, handle: impl Opaque, out: Out<cusparseIndexBase_t>) -> Result {
    out.write(SPARSE_VECTORS.get(handle)?.positions.base)
}
