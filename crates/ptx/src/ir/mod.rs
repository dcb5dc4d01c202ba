//! Writes LLVM IR as text. It knows nothing of PTX.
//!
//! The text must suit LLVM 17 to 21, so it uses opaque pointers, declares every intrinsic, and has no constant
//! expression but `bitcast`. Every method takes `&self`, so that calls nest: `b.add(b.mul(x, y), 1)`.

mod builder;
mod control;
mod lines;
mod module;
mod operations;
mod value;

pub use builder::{Block, Builder, Variable};
pub use lines::Role;
pub use module::Module;
pub use value::{AddressSpace, IntoValue, Ty, Value, Values, comma_separated};
