//! A `libcusparse` over hipSPARSE.
//!
//! Most of the legacy API is rows of `mapping/cusparse`, which run inside `handle::around`. The generic API has
//! descriptors of our own, since hipSPARSE's keep the state of one operation and wait for the GPU when they are
//! destroyed. Each operation brings its operands into the one form that `csr` describes, for hipSPARSE's typed
//! functions.

// Constants keep their C names, and functions their long lists of parameters.
#![allow(non_upper_case_globals, clippy::too_many_arguments)]

mod about;
mod check;
#[allow(dead_code, reason = "cuBLAS uses all of it")]
#[path = "../../common/combine.rs"]
mod combine;
mod csr;
mod descriptor;
#[path = "../../common/element.rs"]
mod element;
#[rustfmt::skip]
mod generated;
mod generic;
mod handle;
mod indices;
#[path = "../../common/kernel.rs"]
mod kernel;
mod legacy;
mod prelude;
mod session;
mod view;
