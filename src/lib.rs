//! `libcuda.so.1`: the CUDA driver API on top of HIP.
//!
//! Every exported function is in `generated`, which comes from the table in `mapping/`. Each one goes through
//! `call::enter`, and then either calls HIP or one of the hand-written functions in the modules named after the
//! API's areas. Contexts and handles are ours; HIP only ever sees values that were checked here.

// Constants keep their C names, also in patterns.
#![allow(non_upper_case_globals)]

mod activity;
mod array;
mod call;
mod context;
mod convert;
mod device;
mod device_runtime;
mod driver;
mod error;
mod error_text;
mod event;
mod export_table;
#[rustfmt::skip]
mod generated;
mod graph;
mod handle;
mod hip;
mod launch;
mod logs;
mod lookup;
mod memop;
mod memory;
mod module;
mod pointer;
mod prelude;
mod stream;
mod thread;
mod trace;
