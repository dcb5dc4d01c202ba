//! The library's side of the C boundary.

pub use std::ffi::c_void;

use cuhip_boundary::Converts;
use cuhip_bridge::Failure;

pub use crate::generated::backend::*;
pub use crate::generated::types::*;

cuhip_bridge::stateless_api!();
cuhip_boundary::kinds!(Handle = 0x5a, Params, EigenOptions, SingularOptions);

impl Converts<Failure> for Api {
    fn convert(failure: Failure) -> Error {
        failure.to_error(CUSOLVER_STATUS_NOT_INITIALIZED, CUSOLVER_STATUS_EXECUTION_FAILED)
    }
}
