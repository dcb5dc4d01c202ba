//! The memory that exists: what the program may name, and what the driver keeps for itself.

mod grants;
pub mod range;
mod scratch;
pub mod table;

pub use grants::Grants;
pub use range::{Access, check_device_range};
pub use scratch::{HostMemory, ManagedMemory, Scratch, StreamMemory};
pub use table::{Allocation, Origin, Registration, register};
