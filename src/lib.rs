//! `libcuda.so.1`: the CUDA driver API on top of HIP.
//!
//! Every exported function is in `generated`, which comes from the table in `mapping/`. Each one goes through
//! `call`, and then either calls HIP or one of the hand-written functions in the modules named after the
//! API's areas. Contexts and handles are ours; HIP only ever sees values that were checked here.
//!
//! The modules stand in floors, and each uses only those below it. From the bottom:
//!
//! 1. `base`, with `call`, `handle`, `prelude` and `trace`
//! 2. `array`, `kernel_services`
//! 3. `memory`
//! 4. `device_attributes`
//! 5. `module`
//! 6. `launch`
//! 7. `memop`
//! 8. `graph`
//! 9. `process`
//! 10. `bridge`
//! 11. `generated`, `lookup`
//!
//! Where a floor needs something from above, it has a `Hook`, which `process` fills in. The tables in `generated` whose
//! names end in `_MAP` are plain data, for any floor. `tests/robust/floors.rs` holds the code to this list.
//!
//! A file may use `unsafe` only if it opts in at its top, and fewer than a quarter do. The others have the safe types
//! of `hip::safe`, `live`, `allocation`, `program`, `unions` and `system`. Those guard the host's memory: what a GPU
//! does at a device address is checked against the table of allocations, and not by types.

#![deny(unsafe_code)]
// Constants keep their C names, also in patterns.
#![allow(non_upper_case_globals)]

mod array;
mod base;
mod bridge;
mod call;
mod device_attributes;
#[rustfmt::skip]
mod generated;
mod graph;
mod handle;
mod kernel_services;
mod launch;
mod lookup;
mod memop;
mod memory;
mod module;
mod prelude;
mod process;
mod trace;

// Rows and areas name the base's modules without it, as in `stream::resolve`.
use base::*;
