//! Joins modules into one PTX text.

use crate::{Diagnostic, Module};

/// A checked PTX module that may use symbols of other modules.
#[derive(Debug)]
pub struct LinkInput(Module);

impl LinkInput {
    /// Parses and checks `text` as [`Module::load`] does.
    pub fn load(file: &str, text: impl Into<Vec<u8>>) -> Result<Self, Diagnostic> {
        Module::load_unlinked(file, text.into()).map(Self)
    }
}

/// Joins modules into one PTX text.
pub fn link(_inputs: &[LinkInput]) -> Result<String, Diagnostic> {
    Err(crate::diagnostic::Error::invalid(0, "linking is not written yet").render("link", ""))
}
