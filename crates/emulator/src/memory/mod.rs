//! Memory instructions. Each turns its lanes' addresses into checked host pointers, then moves data through them.

mod atomic;
mod bus;
mod flat;
mod lds;
mod scalar;
mod transfer;

pub use bus::Bus;
pub use flat::decode_vector_access;
pub use lds::decode_lds;
pub use scalar::decode_scalar_load;
