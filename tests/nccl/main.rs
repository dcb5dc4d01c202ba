//! Our NCCL, over AMD's real RCCL on two GPUs. Results are compared with the CPU's.
//!
//! RCCL takes many seconds to unpack its kernels, so the tests share one process, and most of them two communicators.

mod arguments;
mod collectives;
mod communicators;
#[rustfmt::skip]
mod generated;
mod streams;
mod support;
