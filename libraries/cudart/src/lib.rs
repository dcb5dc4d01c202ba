//! A `libcudart` on the public driver API.
//!
//! The runtime adds three things to the driver: a context that it makes by itself (`context`), kernels and variables
//! that are known by host addresses (`registry`), and each thread's last error (`error`). The rest converts arguments.

// CUDA's constants and members appear in patterns.
#![allow(non_upper_case_globals, non_snake_case)]

mod alike;
mod array;
mod array_run;
mod call;
mod channel;
mod context;
mod copy;
mod device;
mod entry_point;
mod error;
mod fill;
mod function;
#[rustfmt::skip]
mod generated;
mod kernel_cache;
mod launch;
mod memory;
mod module;
mod node;
mod prelude;
mod properties;
mod rectangle;
mod registry;
mod symbol;
mod texture;
