//! The library's side of the C boundary.

pub use std::ffi::{CString, c_char, c_void};

pub use crate::generated::types::*;

cuhip_bridge::stateless_api!(#[inside(cuhip_host::guest::with_room)]);
cuhip_boundary::kinds!(Link = 0x62);
