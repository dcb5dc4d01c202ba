//! A `libcusolver` over rocSOLVER.
//!
//! A row of `mapping/cusolver` leads to an entry of `typed` or `generic`, which runs one routine as a `job::Job`. The
//! same routine serves every type, both sizes of integer, and the function that asks for the workspace's size.
//!
//! hipSOLVER is not used: it allocates device memory during calls, and some of them share a workspace among streams.

// Constants keep their C names, and functions their long lists of parameters.
#![allow(non_upper_case_globals, clippy::too_many_arguments)]

#[macro_use]
mod entry;
#[macro_use]
mod job;

mod cholesky;
#[path = "../../common/combine.rs"]
#[allow(dead_code, reason = "cuBLAS uses the rest")]
mod combine;
mod dense;
mod eigen;
#[path = "../../common/element.rs"]
#[allow(dead_code, reason = "cuBLAS uses the rest")]
mod element;
mod general;
#[rustfmt::skip]
mod generated;
mod generic;
mod halving;
mod handle;
mod host;
mod integers;
#[path = "../../common/kernel.rs"]
mod kernel;
mod lu;
mod options;
mod prelude;
mod reflectors;
mod scale;
mod schur;
#[path = "../../common/session.rs"]
mod session;
mod singular;
mod symmetric;
mod systems;
mod typed;
