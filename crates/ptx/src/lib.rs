//! Compiles PTX text to LLVM IR text for AMD GPUs.
#![forbid(unsafe_code)]
#![allow(dead_code)]

mod diagnostic;
mod interface;

pub use diagnostic::{Diagnostic, Kind};
pub use interface::*;

/// A checked PTX module.
#[derive(Debug)]
pub struct Module {
    version: Version,
    sm: u32,
    kernels: Vec<Kernel>,
    variables: Vec<Variable>,
}

fn unfinished(file: &str) -> Diagnostic {
    diagnostic::Error::new(Kind::Unsupported, 0, "the PTX compiler is not written yet").render(file, "")
}

impl Module {
    /// Parses and checks `text`, which ends at its first NUL if it has one. `file` names it in diagnostics.
    pub fn load(file: &str, _text: impl Into<Vec<u8>>) -> Result<Self, Diagnostic> {
        Err(unfinished(file))
    }
    /// The `.version`.
    pub fn version(&self) -> Version {
        self.version
    }
    /// The number in `.target`, such as 86.
    pub fn sm(&self) -> u32 {
        self.sm
    }
    /// The kernels, in source order.
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }
    /// The index in [`Self::kernels`] of the kernel with this name.
    pub fn kernel_index(&self, name: &str) -> Option<usize> {
        self.kernels.iter().position(|kernel| &*kernel.name == name)
    }
    /// The variables that the driver must allocate.
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }
    /// The index in [`Self::variables`] of the variable with this name.
    pub fn variable_index(&self, name: &str) -> Option<usize> {
        self.variables.iter().position(|variable| &*variable.name == name)
    }
    /// A hash of the kernel and what it uses.
    pub fn key(&self, kernel: &Kernel) -> u128 {
        kernel.symbol.into()
    }
    /// Translates one kernel.
    pub fn lower(&self, kernel: &Kernel, _target: Target<'_>) -> Result<Lowered, Diagnostic> {
        Err(unfinished(&kernel.name))
    }
    /// Everything unsupported that the kernel reaches, and its lockstep hazards, in source order.
    pub fn findings(&self, kernel: &Kernel, _target: Target<'_>) -> Vec<Diagnostic> {
        vec![unfinished(&kernel.name)]
    }
}

/// A checked PTX module that may use symbols of other modules.
#[derive(Debug)]
pub struct LinkInput(Module);

impl LinkInput {
    /// Parses and checks `text` as [`Module::load`] does.
    pub fn load(file: &str, text: impl Into<Vec<u8>>) -> Result<Self, Diagnostic> {
        Module::load(file, text).map(Self)
    }
}

/// Joins modules into one PTX text.
pub fn link(_inputs: &[LinkInput]) -> Result<String, Diagnostic> {
    Err(unfinished("link"))
}
