//! The runtime API. Kernels are PTX, which is registered as nvcc's start-up code does it.

mod arrays;
mod copies;
mod device;
mod errors;
mod exports;
#[rustfmt::skip]
mod generated;
mod graph_nodes;
mod graphs;
mod in_12;
mod kernels;
mod life;
mod memory;
mod registration;
mod sharing;
mod streams;
mod support;
mod textures;
