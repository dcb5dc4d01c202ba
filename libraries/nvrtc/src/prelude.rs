//! The library's side of the C boundary.

pub use std::ffi::{CString, c_char, c_void};

pub use crate::generated::types::*;

cuhip_bridge::stateless_api!();
cuhip_boundary::kinds!(Program = 0x61);
