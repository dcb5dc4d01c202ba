//! Our cuRAND. Its own generators are compared with what NVIDIA's gave, and rocRAND's with the CPU.

mod arguments;
#[rustfmt::skip]
mod generated;
mod laws;
mod process;
mod sequences;
mod streams;
mod support;
mod tables;
