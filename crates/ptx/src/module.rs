//! A loaded module, and what can be asked of it.

use std::sync::OnceLock;

use serde::{Deserialize, Deserializer, Serialize};

use crate::diagnostic::{Diagnostic, Error};
use crate::family::call::is_drivers;
use crate::load::{self, Contents};
use crate::positions::Positions;
use crate::syntax::SymbolId;
use crate::{Kernel, Lowered, Target, Variable, Variant, Version, key, limits, lower};

/// A checked PTX module. It holds its text and a table of symbols; a kernel is parsed again when it is lowered.
#[derive(Debug)]
pub struct Module {
    file: Box<str>,
    pub(crate) text: String,
    pub(crate) contents: Contents,
    positions: Positions,
    may_fault: bool,
    has_lines: OnceLock<bool>,
}

impl Module {
    /// Parses and checks `text`, which ends at its first NUL if it has one. `file` names it in diagnostics.
    pub fn load(file: &str, text: impl Into<Vec<u8>>) -> Result<Self, Diagnostic> {
        let module = Self::load_unlinked(file, text.into())?;
        let Contents { symbols, undefined, .. } = &module.contents;
        match undefined.iter().find(|&&(id, _)| !is_drivers(&symbols[id].name)) {
            Some(&(id, at)) => {
                Err(module
                    .render(Error::invalid(at, format_args!("the function `{}` is not defined", symbols[id].name))))
            }
            None => Ok(module),
        }
    }

    pub(crate) fn load_unlinked(file: &str, mut text: Vec<u8>) -> Result<Self, Diagnostic> {
        text.truncate(memchr::memchr(0, &text).unwrap_or(text.len()));
        if text.len() > limits::TEXT_BYTES {
            let cause = format_args!("the text is larger than the limit of {} bytes", limits::TEXT_BYTES);
            return Err(Error::invalid(0, cause).render(file, ""));
        }
        let text = readable(text);
        match load::load(&text) {
            Ok(contents) => {
                let has = |word: &str| memchr::memmem::find(text.as_bytes(), word.as_bytes()).is_some();
                let may_fault = ["trap", "brkpt", "__assertfail", "alloca."].into_iter().any(has);
                Ok(Self::new(file, text, contents, may_fault))
            }
            Err(error) => Err(error.render(file, &text)),
        }
    }

    /// All that loading has learnt of the text. Only this build of the crate can read it.
    pub fn outline(&self) -> impl Serialize {
        (&self.contents, self.may_fault)
    }

    /// The module that gave `outline`, without parsing. `text` must be the very bytes that it was loaded from.
    pub fn restore<'de, D: Deserializer<'de>>(file: &str, text: &[u8], outline: D) -> Result<Self, D::Error> {
        let (contents, may_fault) = Deserialize::deserialize(outline)?;
        let text = readable(text[..memchr::memchr(0, text).unwrap_or(text.len())].to_vec());
        Ok(Self::new(file, text, contents, may_fault))
    }

    fn new(file: &str, text: String, contents: Contents, may_fault: bool) -> Self {
        Self {
            file: file.into(),
            text,
            contents,
            positions: Positions::default(),
            may_fault,
            has_lines: OnceLock::new(),
        }
    }

    pub(crate) fn render(&self, error: Error) -> Diagnostic {
        error.render_with(&self.file, &self.text, &self.positions)
    }

    /// The `.version`.
    pub fn version(&self) -> Version {
        self.contents.preamble.version
    }

    /// The number in `.target`, such as 86.
    pub fn sm(&self) -> u32 {
        self.contents.preamble.sm
    }

    /// Whether its text names something that ends a thread with a fault, such as `trap`.
    pub fn may_fault(&self) -> bool {
        self.may_fault
    }

    /// Whether it names source files, as with nvcc's `-lineinfo` or `-G`.
    pub fn has_lines(&self) -> bool {
        *self.has_lines.get_or_init(|| memchr::memmem::find(self.text.as_bytes(), b".file").is_some())
    }

    /// The kernels, in source order.
    pub fn kernels(&self) -> &[Kernel] {
        &self.contents.kernels
    }

    /// The index in [`Self::kernels`] of the kernel with this name.
    pub fn kernel_index(&self, name: &str) -> Option<usize> {
        let symbols = &self.contents.symbols;
        let at = symbols[symbols.find(name)?].at;
        self.kernels().binary_search_by_key(&at, |kernel| symbols[SymbolId(kernel.symbol)].at).ok()
    }

    /// The variables that the driver must allocate.
    pub fn variables(&self) -> &[Variable] {
        &self.contents.variables
    }

    /// The index in [`Self::variables`] of the variable with this name.
    pub fn variable_index(&self, name: &str) -> Option<usize> {
        self.contents.variable_indices.get(name).copied()
    }

    /// A hash of the kernel and what it uses. Kernels with equal keys lower to the same code for one target.
    pub fn key(&self, kernel: &Kernel) -> u128 {
        key::kernel_key(&self.text, &self.contents, SymbolId(kernel.symbol))
    }

    /// The length of a kernel's own text.
    pub fn text_bytes(&self, kernel: &Kernel) -> usize {
        self.contents.symbols[SymbolId(kernel.symbol)].span.len()
    }

    /// A hash of the whole text, for code that depends on its lines.
    pub fn text_key(&self) -> u128 {
        xxhash_rust::xxh3::xxh3_128(self.text.as_bytes())
    }

    /// Translates one of this module's kernels. The error is the first thing in it that is not supported.
    pub fn lower(&self, kernel: &Kernel, target: Target<'_>) -> Result<Lowered, Diagnostic> {
        self.lower_variant(kernel, target, Variant::default())
    }

    /// The same, for launches that need more.
    pub fn lower_variant(&self, kernel: &Kernel, target: Target<'_>, variant: Variant) -> Result<Lowered, Diagnostic> {
        let outcome = lower::lower(self, kernel, target, variant);
        match outcome.errors.into_iter().min_by_key(Error::at) {
            Some(error) => Err(self.render(error)),
            None => Ok(outcome.lowered),
        }
    }

    /// Everything unsupported that the kernel reaches, in source order.
    pub fn findings(&self, kernel: &Kernel, target: Target<'_>) -> Vec<Diagnostic> {
        self.findings_for_any(kernel, &[target])
    }

    /// The same for several targets. What they have in common is listed for each.
    pub fn findings_for_any(&self, kernel: &Kernel, targets: &[Target<'_>]) -> Vec<Diagnostic> {
        let mut errors = lower::check(self, kernel, targets);
        errors.sort_by_key(Error::at);
        errors.into_iter().map(|error| self.render(error)).collect()
    }
}

/// Comments and file names may be in any encoding.
fn readable(text: Vec<u8>) -> String {
    String::from_utf8(text).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}
