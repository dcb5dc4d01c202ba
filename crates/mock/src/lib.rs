//! An HSA runtime whose GPUs are emulated: `libhsa-runtime64.so.1`, for AMD's real HIP to run on.
//!
//! It answers what HIP 6.1 to 7.x asks and refuses the rest. Loading it does nothing until `hsa_init`. No global state
//! is ever dropped, because HIP calls in from its exit handlers. `docs/mock-device.md` is the user's side.

mod abi;
mod agent;
mod coherence;
mod config;
mod copy;
mod fault;
mod findings;
mod loader;
mod memory;
mod pool;
mod queue;
mod signal;
mod system;
mod trivial;
mod wakeup;
mod watcher;
