//! Runs AMD GPU machine code on the CPU.
//!
//! Describe a loaded ELF with [`CodeObject::new`], implement [`Device`] to say where device addresses live, and call
//! [`CodeObject::run`] for each dispatch packet. `docs/emulator.md` has the design and its limits.

mod arch;
mod bits;
mod check;
mod code;
mod code_object;
mod counts;
mod device;
mod fault;
mod group;
mod instruction;
mod launch;
mod lines;
mod memory;
mod mode;
mod names;
mod relation;
mod residency;
mod scalar;
mod scheduler;
mod simd;
mod syntax;
mod value;
mod vector;
mod waits;
mod wave;

pub use arch::Arch;
pub use code_object::{CodeObject, LoadError};
pub use counts::{Class, Counts};
pub use device::{Device, Dispatch, Object, PRIVATE_APERTURE, Reach, Region, SHARED_APERTURE, Settings, TIMESTAMP_HZ};
pub use fault::{Access, Fault, FaultKind, OtherThread, Space};
