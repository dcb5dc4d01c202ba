//! A `libcurand`.
//!
//! Most generators are our `own`, so that a seed gives NVIDIA's numbers. MRG32k3a and Sobol's tables are rocRAND's.

// Constants keep their C names.
#![allow(non_upper_case_globals)]

mod about;
mod discrete;
#[rustfmt::skip]
mod generated;
mod directions;
mod generator;
mod gpu;
mod mrg32k3a;
mod own;
mod poisson;
mod prelude;
mod request;
mod settings;
