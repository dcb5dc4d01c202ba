//! Our cuFFT, over AMD's real rocFFT. Results are compared with the CPU's.
//!
//! Each new length, precision or layout is compiled for seconds, so the tests share a few.

#[macro_use]
mod support;

mod arguments;
mod example;
#[rustfmt::skip]
mod generated;
mod gpus;
mod process;
mod streams;
mod transforms;
