//! Our cuDNN, over AMD's real MIOpen and rocBLAS. Results are compared with the CPU's.
//!
//! MIOpen compiles for each new shape, so the tests share a few.

#[macro_use]
mod support;

mod arguments;
mod batch_norm;
mod convolution;
mod ctc;
#[rustfmt::skip]
mod generated;
mod graph;
mod process;
mod recurrent;
mod sampler;
