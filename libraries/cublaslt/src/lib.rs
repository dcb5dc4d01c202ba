//! A `libcublasLt`: descriptors of our own, over the product of matrices that our cuBLAS uses.

// Constants keep their C names, and functions their long lists of parameters.
#![allow(non_upper_case_globals, clippy::too_many_arguments)]

mod algorithm;
mod attributes;
#[path = "../../common/mod.rs"]
mod common;
mod descriptors;
#[rustfmt::skip]
mod generated;
mod handle;
mod matmul;
mod prelude;
mod transform;

use common::about;
