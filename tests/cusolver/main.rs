//! Our cuSOLVER, over AMD's real rocSOLVER. Results are multiplied out on the CPU.

#[macro_use]
mod support;

mod arguments;
mod cholesky;
mod eigen;
mod general;
#[rustfmt::skip]
mod generated;
mod handle;
mod large;
mod lu;
mod reflectors;
mod singular;
mod streams;
