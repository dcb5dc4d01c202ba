//! The types and constants of the CUDA driver API.

#[rustfmt::skip]
mod generated;

pub use cuhip_boundary::Handle;
pub use generated::*;
