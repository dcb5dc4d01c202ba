//! The library's side of the C boundary. RCCL's names are NCCL's, so they stay in `backend`.

pub use std::ffi::{c_char, c_void};

pub use cuhip_abi::*;
use cuhip_bridge::Failure;

pub use crate::generated::backend;
pub use crate::generated::types::*;

cuhip_bridge::stateless_api!(
    #[inside(crate::about::noting_failure)]
    Device
);
cuhip_boundary::kinds!(Communicator = 0x6e);
cuhip_boundary::passed_as_it_is!(backend::ncclComm_t, backend::ncclWindow_t);

impl cuhip_boundary::Converts<Failure> for Api {
    fn convert(failure: Failure) -> Error {
        failure.to_error(ncclUnhandledCudaError, ncclUnhandledCudaError)
    }
}
