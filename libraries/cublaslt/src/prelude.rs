//! The library's side of the C boundary.

pub use std::ffi::{c_char, c_void};

pub use crate::generated::backend::*;
pub use crate::generated::types::*;

cuhip_bridge::stateless_api!();
cuhip_boundary::kinds!(Handle = crate::common::CUBLAS_HANDLE_TAG as isize + 1);
