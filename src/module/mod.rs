//! Modules, libraries, their functions and kernels, and the linker.
//!
//! An image becomes [`code::Code`] for one kind of GPU, which belongs to no context. A [`loaded::Module`] is that code in
//! one context, with its variables. A library makes one module in each context that uses it.

mod attributes;
mod builtin;
mod calls;
mod code;
pub mod function;
pub mod image;
pub mod kernel;
pub mod library;
pub mod link;
mod loaded;
pub mod occupancy;
pub mod options;
pub mod reference;
mod variables;
mod variants;

pub use builtin::builtin;
pub use calls::*;
pub use function::{Function, Launchable, context_of, resolve};
pub use loaded::release;
pub use variants::{Runnable, may_fault};
