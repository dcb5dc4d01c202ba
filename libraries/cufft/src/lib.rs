//! A `libcufft` over rocFFT.
//!
//! Each way to describe a transform (`forms`) comes down to a `Shape`. A `Plan` holds a `Transform` of that shape for
//! each of its GPUs.

// Constants keep their C names, and functions their long lists of parameters.
#![allow(non_upper_case_globals, clippy::too_many_arguments)]

mod about;
mod descriptor;
mod execute;
mod forms;
#[rustfmt::skip]
mod generated;
mod gpus;
mod kernels;
mod plan;
mod prelude;
mod settings;
mod shape;
mod transform;
