//! The library's side of the C boundary.

use cuhip_bridge::Failure;

pub use crate::generated::backend::*;
pub use crate::generated::types::*;

cuhip_bridge::stateless_api!();
cuhip_boundary::kinds!(Generator = 0x7c);

impl cuhip_boundary::Converts<Failure> for Api {
    fn convert(failure: Failure) -> Error {
        failure.to_error(CURAND_STATUS_INITIALIZATION_FAILED, CURAND_STATUS_LAUNCH_FAILURE)
    }
}

/// Fails unless the generator is of a type that can do what is asked.
pub fn require_type(condition: bool, otherwise: &'static str) -> Result {
    require(condition, otherwise).map_err(|error| error.with_code(CURAND_STATUS_TYPE_ERROR))
}
