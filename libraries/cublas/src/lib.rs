//! A `libcublas` over rocBLAS.
//!
//! Most functions are rows of `mapping/cublas`, which run inside `handle::around`.

// Constants keep their C names, and functions their long lists of parameters.
#![allow(non_upper_case_globals, clippy::too_many_arguments)]

mod check;
#[path = "../../common/mod.rs"]
mod common;
mod gemm;
#[rustfmt::skip]
mod generated;
mod grouped;
mod handle;
mod lapack;
mod packed;
mod prelude;
mod settings;
mod transfer;
mod triangles;

use common::about;
