//! comgr's enumerations. Version 3 dropped some actions and a language, and renumbered the rest.

use std::ffi::c_int;

use serde::{Deserialize, Serialize};

/// What a piece of data is. Both versions use these numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kind {
    /// Source text, preprocessed text or assembly.
    Source = 1,
    /// A header that sources can include by its name.
    Include = 2,
    /// The compiler's messages.
    Log = 5,
    /// LLVM bitcode. comgr takes LLVM IR text in its place.
    Bitcode = 6,
    /// An ELF object that needs linking.
    Relocatable = 7,
    /// A code object that HIP can load.
    Executable = 8,
    /// A SPIR-V module. Version 2 refuses it.
    Spirv = 21,
}

/// The language of a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Language {
    /// HIP C++, device side only.
    Hip,
    /// LLVM IR, as text or bitcode.
    LlvmIr,
}

impl Language {
    pub(super) fn number(self, major: usize) -> c_int {
        let (old, new) = match self {
            Self::Hip => (4, 3),
            Self::LlvmIr => (5, 4),
        };
        if major < 3 { old } else { new }
    }
}

/// One step of a compilation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Action {
    /// Source to bitcode.
    SourceToBitcode,
    /// Source to bitcode, with what it needs of the device libraries.
    SourceWithLibrariesToBitcode,
    /// Source to a code object, with the device libraries.
    SourceToExecutable,
    /// Bitcode to the same, with the device libraries beside it. Version 3 lacks it.
    AddLibraries,
    /// Several bitcode modules to one.
    LinkBitcode,
    /// Bitcode to a relocatable object.
    BitcodeToRelocatable,
    /// Bitcode to assembly text.
    BitcodeToAssembly,
    /// Assembly text to a relocatable object.
    Assemble,
    /// Relocatable objects to a code object.
    LinkExecutable,
    /// SPIR-V to bitcode.
    TranslateSpirv,
}

impl Action {
    /// The action's number, if this version has it.
    pub(super) fn number(self, major: usize) -> Option<c_int> {
        let (old, new) = match self {
            Self::SourceToBitcode => (2, 2),
            Self::LinkBitcode => (4, 3),
            Self::BitcodeToRelocatable => (6, 4),
            Self::BitcodeToAssembly => (7, 5),
            Self::LinkExecutable => (9, 7),
            Self::Assemble => (10, 8),
            Self::SourceWithLibrariesToBitcode => (15, 12),
            Self::SourceToExecutable => (17, 14),
            Self::AddLibraries => return (major < 3).then_some(3),
            Self::TranslateSpirv => return (major >= 3).then_some(19),
        };
        Some(if major < 3 { old } else { new })
    }

    /// Options that keep LLVM away from code that it is known to get wrong.
    pub(super) fn safeguards(self) -> &'static [&'static str] {
        match self {
            // After this pass, a 64-bit multiply-add of factors masked to 24 bits loses the masks.
            Self::SourceToExecutable | Self::BitcodeToRelocatable | Self::BitcodeToAssembly => {
                &["-mllvm", "-amdgpu-codegenprepare-mul24=0"]
            }
            _ => &[],
        }
    }

    /// What the action produces.
    pub fn output(self) -> Kind {
        match self {
            Self::BitcodeToAssembly => Kind::Source,
            Self::SourceToBitcode
            | Self::SourceWithLibrariesToBitcode
            | Self::AddLibraries
            | Self::LinkBitcode
            | Self::TranslateSpirv => Kind::Bitcode,
            Self::BitcodeToRelocatable | Self::Assemble => Kind::Relocatable,
            Self::SourceToExecutable | Self::LinkExecutable => Kind::Executable,
        }
    }
}
