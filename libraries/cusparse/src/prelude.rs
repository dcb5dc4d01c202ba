//! The library's side of the C boundary.

pub use std::ffi::{c_char, c_void};

pub use cuhip_boundary::Handle as Opaque;
use cuhip_boundary::{Converts, Library, Symbol};
use cuhip_bridge::Failure;

pub use crate::generated::backend::*;
pub use crate::generated::types::*;
// hipSPARSE has types of the same names.
pub use crate::generated::types::{
    bsric02Info_t, bsrilu02Info_t, bsrsm2Info_t, bsrsv2Info_t, csric02Info_t, csrilu02Info_t, csru2csrInfo_t,
    pruneInfo_t,
};
pub use crate::session::Session;

cuhip_boundary::api!(Call);
cuhip_boundary::kinds!(
    Handle = 0x50,
    DenseVector,
    SparseVector,
    DenseMatrix,
    SparseMatrix,
    Solve,
    Product,
    Properties,
    Info
);

/// One call in progress.
pub struct Call(pub Needs);

/// What a row demands. With any but the first, it runs inside `handle::around`.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Needs {
    #[default]
    Nothing,
    Gpu,
    /// Its kernels use the device memory that hipSPARSE's handle owns.
    HandleMemory,
}

impl Library for Api {
    type Call<'a> = Call;
    type Needs = Needs;

    fn run(symbol: Symbol<Needs>, body: impl FnOnce(&Call) -> Result) -> Result {
        body(&Call(symbol.needs))
    }

    cuhip_bridge::report_to_driver!();
}

impl Converts<Failure> for Api {
    fn convert(failure: Failure) -> Error {
        failure.to_error(CUSPARSE_STATUS_NOT_INITIALIZED, CUSPARSE_STATUS_EXECUTION_FAILED)
    }
}

/// Calls the one of four functions that takes this type of element.
macro_rules! by_type {
    ($element:expr, [$single:ident, $double:ident, $complex:ident, $double_complex:ident] $arguments:tt) => {
        match $element {
            $crate::element::Element::F32 => $single $arguments,
            $crate::element::Element::F64 => $double $arguments,
            $crate::element::Element::C32 => $complex $arguments,
            $crate::element::Element::C64 => $double_complex $arguments,
            _ => Err(Error::unsupported("this takes only real and complex numbers of 32 and 64 bits")),
        }
    };
}

pub(crate) use by_type;
