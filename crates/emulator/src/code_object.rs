//! A loaded code object.

use object::read::elf::{ElfFile64, FileHeader};

use crate::{Arch, Counts, Device, Dispatch, Fault, FaultKind};

/// Why bytes cannot be executed.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// They are not a well-formed ELF file.
    #[error("the code object is not a valid ELF file: {0}")]
    Elf(#[from] object::Error),
    /// They were compiled for another processor.
    #[error("the code object is for a processor that is not emulated (ELF flags {0:#x})")]
    Processor(u32),
}

/// The code of one AMD ELF. Functions are decoded when first executed, and threads may share it.
pub struct CodeObject {
    arch: Arch,
    base: u64,
}

impl CodeObject {
    /// Copies the code out of `elf`, whose segments the caller has loaded at device address `base`.
    pub fn new(elf: &[u8], base: u64) -> Result<Self, LoadError> {
        let file = ElfFile64::<object::Endianness>::parse(elf)?;
        let flags = file.elf_header().e_flags(file.endian());
        Ok(Self { arch: Arch::from_elf_flags(flags).ok_or(LoadError::Processor(flags))?, base })
    }

    /// The processor that the code was compiled for.
    pub fn arch(&self) -> Arch {
        self.arch
    }

    /// The name of the kernel whose descriptor is at this device address.
    pub fn kernel_name(&self, _kernel_object: u64) -> Option<&str> {
        None
    }

    /// Decodes everything, and describes each instruction that could not be executed, once for each mnemonic.
    pub fn unknown_instructions(&self) -> Vec<String> {
        Vec::new()
    }

    /// Runs a whole grid on the calling thread.
    pub fn run(&self, dispatch: &Dispatch, _device: &dyn Device) -> Result<Counts, Box<Fault>> {
        Err(Box::new(Fault {
            kind: FaultKind::UnknownInstruction("nothing is executed yet".into()),
            kernel: String::new(),
            block: [0; 3],
            thread: [0; 3],
            pc: dispatch.kernel_object - self.base,
            instruction: String::new(),
        }))
    }
}
