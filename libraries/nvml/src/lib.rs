//! A `libnvidia-ml` that describes the cuhip driver's GPUs without starting it.
//!
//! What never changes about a GPU comes from a child process, in `session`. Readings come from the files of Linux's
//! amdgpu driver, in `card`. Nothing here takes a lock, so a program may fork at any time.

mod card;
mod device;
mod gauges;
#[rustfmt::skip]
mod generated;
mod memory;
mod pci;
mod prelude;
mod processes;
mod session;
mod system;
mod topology;
