//! Memory instructions. Each forms its lanes' addresses, and hands them to [`transfer`], which checks them and moves the
//! data.

mod atomic;
mod buffer;
mod bus;
mod cache;
mod flat;
mod format;
mod lds;
mod scalar;
mod transfer;

pub use buffer::{SCRATCH_BUFFER, decode_buffer_access};
pub use bus::Bus;
pub use cache::{ScalarCache, VectorCache, decode_cache_control};
pub use flat::decode_vector_access;
pub use format::Format;
pub use lds::decode_lds;
pub use scalar::decode_scalar_load;
pub use transfer::{Action, Batch};
