//! The libraries that cuhip provides, and what each exports. The list comes from `mapping/`.

#![no_std]

#[rustfmt::skip]
mod generated;
mod symbols;

pub use generated::LIBRARIES;
pub use symbols::{Majors, Symbol, Symbols};

/// One of NVIDIA's libraries, as cuhip provides it.
#[derive(Debug)]
pub struct Library {
    /// Its folder in `mapping/`.
    pub name: &'static str,
    /// As it is called in a sentence.
    pub title: &'static str,
    /// The Cargo package that builds it.
    pub package: &'static str,
    /// The file that Cargo makes: the library itself, or an archive that is linked once for each major.
    pub artifact: &'static str,
    /// Where it lies in the installed tree.
    pub folder: &'static str,
    /// Newest first.
    pub majors: &'static [Major],
    /// AMD's libraries that it loads when it needs them.
    pub backends: &'static [Backend],
    /// What it exports.
    pub symbols: Symbols,
}

/// The library's file for one major version of CUDA.
#[derive(Debug)]
pub struct Major {
    /// CUDA's number, which need not be the soname's.
    pub number: u32,
    /// Also the name of the file.
    pub soname: &'static str,
    /// Whether each symbol has the soname as its version.
    pub is_versioned: bool,
}

/// One of AMD's libraries.
#[derive(Debug)]
pub struct Backend {
    /// In each ROCm that we support, newest first.
    pub sonames: &'static [&'static str],
    /// What to install: Debian's package for ROCm 7, then AMD's.
    pub packages: &'static [&'static str],
}

/// The library with this folder in `mapping/`.
pub fn named(name: &str) -> Option<&'static Library> {
    LIBRARIES.iter().copied().find(|library| library.name == name)
}

impl Library {
    /// The name of its files up to `.so`.
    pub fn stem(&self) -> &'static str {
        self.majors[0].soname.split('.').next().unwrap_or_default()
    }

    /// The function of this name, in any major.
    pub fn symbol(&self, name: &str) -> Option<Symbol> {
        self.symbols.find(name)
    }
}
