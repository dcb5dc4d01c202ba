//! Dense vectors.

use super::{Address, Store, Values, common_functions};
use crate::check;
use crate::prelude::*;
use crate::view::View;

#[derive(Clone, Copy)]
struct DenseVector {
    length: i64,
    values: Values,
}

static VECTORS: Store<DenseVector> = Store::new(Kind::DenseVector);

common_functions!(VECTORS);

pub fn create(call: &Call, out: Out<impl Opaque>, length: i64, values: impl Address, kind: cudaDataType) -> Result {
    check::size(call, length)?;
    VECTORS.create(out, DenseVector { length, values: Values::new(values, kind)? })
}

pub fn get(
    _: &Call,
    handle: impl Opaque,
    length: Out<i64>,
    values: Out<impl Address>,
    kind: Out<cudaDataType>,
) -> Result {
    let vector = VECTORS.get(handle)?;
    length.write(vector.length).and(vector.values.write(values, kind))
}

pub fn view(handle: impl Opaque) -> Result<View> {
    VECTORS.get(handle).and_then(|vector| vector.values.view(vector.length))
}
