//! What the conformance tests share. They call the built `libcuda.so.1` as any program does.
//!
//! ```no_run
//! use cuhip_testkit::*;
//!
//! let gpu = gpu();
//! let data = get!(cuMemAlloc_v2(_, 8));
//! ok!(cuMemsetD32_v2(data, 7, 2));
//! assert_eq!(gpu.read::<u32>(data, 2), [7, 7]);
//! fails!(cuMemFree_v2(data + 4), CUDA_ERROR_INVALID_VALUE);
//! ```
//!
//! Beneath the driver is the recording HIP, and beneath that AMD's. What HIP receives from a forwarding row is
//! compared with `expected`, and each symbol that succeeds is noted for `cargo xtask test`, which holds the coverage page to it.

// A test vouches for the arguments of the call that it writes.
#![allow(clippy::macro_metavars_in_unsafe)]

extern crate self as cuhip_testkit;

mod expected;
mod fixture;
#[rustfmt::skip]
mod generated;
mod library;
mod macros;
pub mod maths;
mod process;
mod recording;
#[path = "../../recording-hip/src/wire.rs"]
mod wire;
mod wiring;

pub use std::ffi::{CStr, CString, c_char, c_void};
pub use std::ptr::{null, null_mut};

pub use cuhip_abi::*;
pub use cuhip_rocm::hip;

pub use fixture::{Dimensions, Gate, Gpu, eventually, gpu};
pub use generated::*;
pub use library::{dist, is_cuhip, is_full, is_mock, library_symbol, symbol};
pub use macros::result_name;
pub use process::{Finished, cuhip, isolated, program};
pub use recording::{HipCall, failing_hip, record_hip};
#[doc(hidden)]
pub use {
    wire::Word,
    wiring::{checked, note},
};
