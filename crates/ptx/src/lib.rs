//! Compiles PTX text to LLVM IR text for AMD GPUs.
//!
//! [`Module::load`] reads the whole text once. `parse` builds each function's tree (`syntax`), `decode` checks its
//! instructions against their descriptions in `family`, and `load` keeps only the symbols.
//!
//! [`Module::lower`] parses one kernel and its callees again. The passes in `analysis` decide how its threads must be
//! run, and `lower` walks the statements while the same descriptions in `family` write the IR, through `ir`.
#![forbid(unsafe_code)]

mod analysis;
mod decode;
mod diagnostic;
mod family;
mod interface;
mod ir;
mod key;
pub mod layouts;
pub mod limits;
mod link;
mod load;
mod lower;
mod module;
mod parse;
mod positions;
mod public_names;
mod symbols;
mod syntax;

pub use diagnostic::{Diagnostic, Kind};
pub use interface::*;
pub use link::{LinkInput, link};
pub use module::Module;
pub use public_names::PublicNames;
