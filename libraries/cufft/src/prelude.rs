//! The library's side of the C boundary.

pub use std::ffi::c_void;

use cuhip_bridge::Failure;

pub use crate::generated::backend::*;
pub use crate::generated::types::*;

cuhip_bridge::stateless_api!();

impl cuhip_boundary::Converts<Failure> for Api {
    fn convert(failure: Failure) -> Error {
        failure.to_error(CUFFT_SETUP_FAILED, CUFFT_EXEC_FAILED)
    }
}
