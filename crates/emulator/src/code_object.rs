//! A loaded code object.

use object::read::elf::{ElfFile64, FileHeader, ProgramHeader};
use object::{Object, ObjectSymbol};

use crate::code::Code;
use crate::group::Stop;
use crate::lines::Lines;
use crate::{Arch, Counts, Device, Dispatch, Fault, OtherThread, scheduler, simd};

/// Why bytes cannot be executed.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// They are not a well-formed ELF file.
    #[error("the code object is not a valid ELF file: {0}")]
    Elf(#[from] object::Error),
    /// They were compiled for another processor.
    #[error("the code object is for a processor that is not emulated (ELF flags {0:#x})")]
    Processor(u32),
    /// The code is cut short, or split over several segments.
    #[error("the code object's code is not in one whole segment")]
    Segments,
    /// comgr, which decodes the instructions, is not available.
    #[error(transparent)]
    Disassembler(#[from] cuhip_rocm::Error),
    /// This CPU lacks instructions that the emulator is compiled to use.
    #[error("the emulator needs a CPU with AVX2, FMA and F16C (x86-64-v3)")]
    Host,
}

/// The code of one AMD ELF. Functions are decoded when first executed, and threads may share it.
pub struct CodeObject {
    arch: Arch,
    base: u64,
    code: Code,
    /// Each descriptor's device address and its kernel's name, by address.
    kernels: Vec<(u64, String)>,
}

impl CodeObject {
    /// Copies the code out of `elf`, whose segments the caller has loaded at device address `base`.
    pub fn new(elf: &[u8], base: u64) -> Result<Self, LoadError> {
        if !simd::host_is_supported() {
            return Err(LoadError::Host);
        }
        let file = ElfFile64::<object::Endianness>::parse(elf)?;
        let endian = file.endian();
        let flags = file.elf_header().e_flags(endian);
        let arch = Arch::from_elf_flags(flags).ok_or(LoadError::Processor(flags))?;

        let mut executable = file.elf_program_headers().iter().filter(|segment| {
            segment.p_type(endian) == object::elf::PT_LOAD && segment.p_flags(endian) & object::elf::PF_X != 0
        });
        let (start, bytes) = match (executable.next(), executable.next()) {
            (None, _) => (0, &[][..]),
            (Some(only), None) => (only.p_vaddr(endian), only.data(endian, elf).map_err(|()| LoadError::Segments)?),
            _ => return Err(LoadError::Segments),
        };
        let code = Code::new(arch, base.wrapping_add(start), bytes.to_vec(), Lines::read(&file, base))?;

        let mut kernels: Vec<_> = file
            .dynamic_symbols()
            .filter_map(|symbol| {
                Some((base.wrapping_add(symbol.address()), symbol.name().ok()?.strip_suffix(".kd")?.to_owned()))
            })
            .collect();
        kernels.sort_unstable();
        Ok(Self { arch, base, code, kernels })
    }

    /// The processor that the code was compiled for.
    pub fn arch(&self) -> Arch {
        self.arch
    }

    /// The name of the kernel whose descriptor is at this device address.
    pub fn kernel_name(&self, kernel_object: u64) -> Option<&str> {
        let position = self.kernels.binary_search_by_key(&kernel_object, |kernel| kernel.0).ok()?;
        Some(&self.kernels[position].1)
    }

    /// Decodes everything, and describes each instruction that could not be executed, once for each mnemonic.
    pub fn unknown_instructions(&self) -> Vec<String> {
        self.code.unknown_instructions()
    }

    /// Runs a whole grid, on the calling thread and on others if it takes long.
    pub fn run(&self, dispatch: &Dispatch, device: &dyn Device) -> Result<Counts, Box<Fault>> {
        let describe = |Stop { kind, block, thread, address, other, object }| Fault {
            kind,
            object,
            kernel: self.kernel_name(dispatch.kernel_object).unwrap_or("(unnamed)").to_owned(),
            block,
            thread,
            pc: address.unwrap_or(dispatch.kernel_object).wrapping_sub(self.base),
            instruction: address.map(|address| self.code.text(address)).unwrap_or_default(),
            source: address.and_then(|address| self.code.lines.source(address)),
            other: other.map(|(thread, address): (_, u64)| OtherThread {
                thread,
                pc: address.wrapping_sub(self.base),
                source: self.code.lines.source(address),
            }),
        };
        let report = |finding| device.report(&describe(finding));
        scheduler::run(self.arch, &self.code, dispatch, device, &report).map_err(|stop| Box::new(describe(*stop)))
    }
}
