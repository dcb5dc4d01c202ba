//! Our cuBLAS, over AMD's real rocBLAS. Results are compared with the CPU's.

#[macro_use]
mod support;

mod arguments;
mod edges;
mod gemm;
#[rustfmt::skip]
mod generated;
mod handle;
mod lapack;
mod level1;
mod level2;
mod level3;
mod process;
mod shapes;
mod streams;
