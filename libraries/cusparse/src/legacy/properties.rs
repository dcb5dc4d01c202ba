//! What a `cusparseMatDescr_t` says about a matrix. hipSPARSE gets a descriptor of its own for each call.

use crate::check;
use crate::descriptor::Store;
use crate::generated::{cusparseDiagType_t_MAP, cusparseFillMode_t_MAP, cusparseIndexBase_t_MAP};
use crate::prelude::*;

static DESCRIPTORS: Store<Properties> = Store::new(Kind::Properties);

/// Each property gets a module with `set` and `get`.
macro_rules! properties {
    ($($name:ident: $ty:ident),*) => {
        /// By default a matrix is general, its lower half counts, its diagonal is stored, and indices start at 0.
        #[derive(Clone, Copy, Default)]
        pub struct Properties {
            $(pub $name: $ty,)*
        }

        $(pub mod $name {
            use super::*;

            pub fn set(_: &Call, handle: cusparseMatDescr_t, value: $ty) -> Result {
                check::constant(stringify!($ty), value)?;
                DESCRIPTORS.set(handle, |properties| properties.$name = value)
            }

            pub fn get(_: &Call, handle: cusparseMatDescr_t) -> Result<$ty> {
                Ok(DESCRIPTORS.get(handle)?.$name)
            }
        })*
    };
}

properties! {
    kind: cusparseMatrixType_t,
    fill: cusparseFillMode_t,
    diagonal: cusparseDiagType_t,
    base: cusparseIndexBase_t
}

pub fn create(_: &Call, out: Out<cusparseMatDescr_t>) -> Result {
    DESCRIPTORS.create(out, Properties::default())
}

pub fn destroy(_: &Call, handle: cusparseMatDescr_t) -> Result {
    DESCRIPTORS.discard(handle, |_| Ok(()))
}

/// For a function that takes only general matrices, as all but the sorts do.
#[inline(never)]
pub fn general(_: &Call, handle: cusparseMatDescr_t) -> Result<Described> {
    match DESCRIPTORS.get(handle)? {
        properties if properties.kind == CUSPARSE_MATRIX_TYPE_GENERAL => properties.described(),
        _ => Err(Error::new(CUSPARSE_STATUS_MATRIX_TYPE_NOT_SUPPORTED, "the matrix's type must be general")),
    }
}

pub fn any(_: &Call, handle: cusparseMatDescr_t) -> Result<Described> {
    DESCRIPTORS.get(handle)?.described()
}

impl Properties {
    pub fn hip_base(self) -> Result<hipsparseIndexBase_t> {
        cusparseIndexBase_t_MAP.to_backend(self.base)
    }

    pub fn described(self) -> Result<Described> {
        let mut raw = std::ptr::null_mut();
        // SAFETY: the output is valid to write, and then holds a descriptor.
        unsafe {
            let described = hipsparseCreateMatDescr(&mut raw).map(|()| Described(raw))?;
            hipsparseSetMatIndexBase(raw, self.hip_base()?)?;
            hipsparseSetMatFillMode(raw, cusparseFillMode_t_MAP.to_backend(self.fill)?)?;
            hipsparseSetMatDiagType(raw, cusparseDiagType_t_MAP.to_backend(self.diagonal)?).map(|()| described)
        }
    }
}

/// A descriptor of hipSPARSE's, which lies in host memory alone.
pub struct Described(pub hipsparseMatDescr_t);

impl Argument for Described {
    type Backend = hipsparseMatDescr_t;

    fn pass(&mut self) -> hipsparseMatDescr_t {
        self.0
    }
}

impl Drop for Described {
    fn drop(&mut self) {
        // SAFETY: it is live, and this was its owner. Only null makes that fail.
        let _ = unsafe { hipsparseDestroyMatDescr(self.0) };
    }
}
