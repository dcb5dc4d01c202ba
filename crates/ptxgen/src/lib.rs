//! Writes PTX from the optimised LLVM IR text that clang makes of CUDA C.
//!
//! comgr's clang knows the `nvptx64` target, but LLVM's back end for it is not there to be used. This crate stands in for
//! it. It allocates no registers and improves nothing, since the PTX goes through LLVM again.
//!
//! `read` indexes a module, and parses a function's body when it is reached. `write` splits each value into scalars,
//! finds the state space of each pointer, and prints the instructions. It reads the IR of LLVM 17 and later.
#![forbid(unsafe_code)]

mod read;
mod syntax;
mod types;
mod write;

use std::fmt;

use syntax::{Linkage, Symbol};

/// How `f32` division is done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Division {
    /// As IEEE 754 says.
    #[default]
    Exact,
    /// Within two units in the last place.
    FullRange,
    /// The same, but only for divisors below 2^126.
    Approximate,
}

/// What NVRTC's options leave to the back end.
#[derive(Clone, Debug, Default, Hash)]
pub struct Options {
    /// The `.target`, such as `sm_86`.
    pub target: String,
    /// Whether `f32` arithmetic flushes subnormals.
    pub flushes: bool,
    /// For the program's own divisions. The library keeps exact ones.
    pub division: Division,
    /// The same for square roots.
    pub approximates_roots: bool,
}

/// Files whose names start with this are the compiler's own. A place in one stands for the place that it was called from.
pub const OWN_FILES: &str = "cuhip/";
/// The start of the names of the library's functions. `llvm.a.b` is `__cuhip_a_b` there, unless PTX has it.
pub const LIBRARY_PREFIX: &str = "__cuhip_";
/// A variable whose name starts with this is not written. [`Ptx::named`] has the symbol that it points at.
pub const NAME_PREFIX: &str = "__cuhip_name_";

/// A translated module.
#[derive(Debug)]
pub struct Ptx {
    /// The text, with `.loc` lines.
    pub text: String,
    /// The symbols, by what follows [`NAME_PREFIX`] in the name of the variable that points at them.
    pub named: Vec<(String, String)>,
    /// A message for each function or variable that is used, and must come from another module.
    pub undefined: Vec<Error>,
}

/// Something that cannot be translated.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// The file and line of the source, if the IR records them.
    pub place: Option<(String, u32)>,
    /// What is wrong.
    pub cause: String,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((file, line)) = &self.place {
            write!(f, "{file}:{line}: ")?;
        }
        write!(f, "error: {}", self.cause)
    }
}

impl std::error::Error for Error {}

impl From<String> for Error {
    fn from(cause: String) -> Self {
        Self { place: None, cause }
    }
}

/// Inside the crate an error is its cause, until the instruction that met it adds the place.
type Result<T, E = String> = std::result::Result<T, E>;

/// Translates the kernels, variables and public functions of `program`, with all that they reach.
///
/// `library` gives the IR that defines the functions named with [`LIBRARY_PREFIX`]. It is asked only if one is used.
pub fn translate<'a>(program: &'a str, library: &dyn Fn() -> Result<&'a str>, options: &Options) -> Result<Ptx, Error> {
    write::module(program, library, options)
}

/// The same IR, in which no other module can call a device function. An optimiser then drops those that are not used.
pub fn with_private_functions(ir: &str) -> Result<String, Error> {
    let (module, mut text) = (read::Module::read(ir)?, String::with_capacity(ir.len()));
    for line in ir.split_inclusive('\n') {
        let is_public = |head: &&str| {
            let name = head.split_once('@').and_then(|(_, rest)| rest.split_once('('));
            let symbol = name.and_then(|(name, _)| module.symbol(name.trim_matches('"')));
            matches!(symbol, Some(Symbol::Function(function)) if function.linkage == Linkage::Public && !function.is_kernel)
        };
        match line.strip_prefix("define ").filter(is_public) {
            Some(head) => {
                let head = ["dso_local ", "hidden ", "protected "]
                    .iter()
                    .fold(head, |head, word| head.trim_start_matches(word));
                text.extend(["define internal ", head]);
            }
            None => text += line,
        }
    }
    Ok(text)
}

/// The place in the source that a line of [`Ptx::text`] came from. Lines count from 1.
pub fn origin(text: &str, line: u32) -> Option<(String, u32)> {
    let location = text.lines().take(line as usize).filter_map(|line| line.strip_prefix(write::LOCATION)).last()?;
    let mut numbers = location.split(' ');
    let (file, line) = (format!(".file {} \"", numbers.next()?), numbers.next()?.parse().ok()?);
    let name = text.lines().find_map(|line| line.strip_prefix(&file)?.strip_suffix('"'))?;
    Some((name.replace("\\\"", "\"").replace("\\\\", "\\"), line))
}

/// [`Ptx::text`] without its places, so that an edit of one kernel leaves the text of the others as it was.
pub fn without_places(text: &str) -> String {
    let is_place = |line: &&str| line.starts_with(write::LOCATION) || line.starts_with(".file ");
    text.split_inclusive('\n').filter(|line| !is_place(line)).collect()
}
