//! Our cuBLASLt, over AMD's real rocBLAS. Results are compared with the CPU's.

mod descriptors;
#[rustfmt::skip]
mod generated;
mod matmul;
mod support;
mod transform;
