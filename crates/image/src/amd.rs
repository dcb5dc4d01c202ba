//! AMD code objects: their kernels and variables, checked well enough that HIP can be given them.

mod stack;

use std::collections::HashSet;
use std::ops::Range;

use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, SectionTable, Sym};
use object::{LittleEndian as LE, elf};
use serde::Deserialize;

use crate::{Error, Format, Target, extent};

pub use stack::fix_stack_size;

type Header = elf::FileHeader64<LE>;

const FORMAT: &str = Format::Executable.name();
const HSA_ABI: u8 = 64;
const METADATA_NOTE: u32 = 32;
const DESCRIPTOR_BYTES: u64 = 64;
/// The ELF ABI version of code object version 4, the oldest that ROCm 6 loads.
const OLDEST_ABI: u8 = 2;

/// A code object that HIP can load.
#[derive(Clone, Debug)]
pub struct CodeObject {
    /// Its kernels, in the order of its metadata.
    pub kernels: Vec<Kernel>,
    /// The variables that it exports.
    pub variables: Vec<Variable>,
}

/// A kernel's metadata.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Kernel {
    /// The name that programs look up.
    #[serde(rename = ".name")]
    pub name: String,
    #[serde(rename = ".symbol")]
    descriptor: String,
    #[serde(rename = ".args")]
    arguments: Vec<Argument>,
    #[serde(rename = ".kernarg_segment_size")]
    argument_bytes: u32,
    /// Static shared memory (LDS) for each block.
    #[serde(rename = ".group_segment_fixed_size")]
    pub shared_bytes: u32,
    /// Scratch memory for each thread.
    #[serde(rename = ".private_segment_fixed_size")]
    pub scratch_bytes: u32,
    /// Vector registers for each thread.
    #[serde(rename = ".vgpr_count")]
    pub vector_registers: u32,
    /// Scalar registers for each wave.
    #[serde(rename = ".sgpr_count")]
    pub scalar_registers: u32,
    /// The most threads in a block.
    #[serde(rename = ".max_flat_workgroup_size")]
    pub max_threads: u32,
    /// The only legal block shape, if there is one.
    #[serde(rename = ".reqd_workgroup_size")]
    pub required_block: Option<[u32; 3]>,
    /// Lanes in a wave.
    #[serde(rename = ".wavefront_size")]
    pub wave_size: u32,
    /// Whether recursion or indirect calls make its stack size unknown.
    #[serde(rename = ".uses_dynamic_stack")]
    pub uses_dynamic_stack: bool,
}

#[derive(Clone, Debug, Deserialize)]
struct Argument {
    #[serde(rename = ".offset")]
    offset: u32,
    #[serde(rename = ".size")]
    size: u32,
    #[serde(rename = ".value_kind")]
    kind: String,
}

/// Where one parameter lies in a kernel's argument buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// In bytes.
    pub offset: u32,
    /// In bytes.
    pub size: u32,
}

/// An exported variable.
#[derive(Clone, Debug)]
pub struct Variable {
    /// Its symbol.
    pub name: String,
    /// In bytes.
    pub size: u64,
    /// Whether it is in read-only memory.
    pub is_constant: bool,
    /// Where its initial value lies in the file, unless that is all zeros.
    pub in_file: Option<Range<usize>>,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = "amdhsa.kernels", default)]
    kernels: Vec<Kernel>,
    #[serde(rename = "amdhsa.target", default)]
    target: String,
}

impl Kernel {
    /// The parameters that the caller passes, without those that the runtime adds.
    pub fn parameters(&self) -> impl Iterator<Item = Parameter> {
        let explicit = self.arguments.iter().filter(|argument| !argument.kind.starts_with("hidden_"));
        explicit.map(|&Argument { offset, size, .. }| Parameter { offset, size })
    }
}

fn damaged(problem: impl ToString) -> Error {
    Error::damaged(FORMAT, problem)
}

/// An ELF file whose tables, sections and segments all lie inside it.
struct Elf<'a> {
    bytes: &'a [u8],
    header: &'a Header,
    sections: SectionTable<'a, Header>,
    segments: &'a [elf::ProgramHeader64<LE>],
}

impl<'a> Elf<'a> {
    fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        extent(&bytes)?;
        let header = Header::parse(bytes).map_err(damaged)?;
        if header.e_ident.os_abi != HSA_ABI || header.e_ident.abi_version < OLDEST_ABI {
            return Err(damaged("it is not an HSA code object of version 4 or later"));
        }
        let sections = header.sections(LE, bytes).map_err(damaged)?;
        Ok(Self { bytes, header, sections, segments: header.program_headers(LE, bytes).map_err(damaged)? })
    }

    /// Objects that were linked together bring one note each.
    fn metadata(&self) -> Result<Vec<Metadata>, Error> {
        let mut found = Vec::new();
        for section in self.sections.iter() {
            for note in section.notes(LE, self.bytes).map_err(damaged)?.into_iter().flatten() {
                let note = note.map_err(damaged)?;
                if note.name() == b"AMDGPU" && note.n_type(LE) == METADATA_NOTE {
                    let mut reader = rmp_serde::Deserializer::from_read_ref(note.desc());
                    reader.set_max_depth(16);
                    let metadata = Metadata::deserialize(&mut reader);
                    found.push(metadata.map_err(|error| damaged(format!("its metadata is unreadable ({error})")))?);
                }
            }
        }
        Ok(found)
    }

    /// The loaded segment that holds `size` bytes at `address`, and their offset in it.
    fn segment_at(&self, address: u64, size: u64) -> Option<(&'a elf::ProgramHeader64<LE>, u64)> {
        self.loaded().find_map(|segment| {
            let offset = address.checked_sub(segment.p_vaddr(LE))?;
            (offset.checked_add(size)? <= segment.p_memsz(LE)).then_some((segment, offset))
        })
    }

    fn loaded(&self) -> impl Iterator<Item = &'a elf::ProgramHeader64<LE>> + use<'a> {
        self.segments.iter().filter(|segment| segment.p_type(LE) == elf::PT_LOAD)
    }

    /// HIP and the HSA loader follow these offsets and indices without looking.
    fn check_references(&self) -> Result<(), Error> {
        const ADDRESS_SPACE: u64 = 1 << 40;
        let fits = |segment: &elf::ProgramHeader64<LE>| {
            segment.p_filesz(LE) <= segment.p_memsz(LE)
                && segment.p_vaddr(LE).saturating_add(segment.p_memsz(LE)) < ADDRESS_SPACE
        };
        if self.loaded().next().is_none() || !self.loaded().all(fits) {
            return Err(damaged("its segments cannot be loaded"));
        }
        for segment in self.segments {
            for note in segment.notes(LE, self.bytes).map_err(damaged)?.into_iter().flatten() {
                note.map_err(damaged)?;
            }
        }
        for (index, section) in self.sections.enumerate() {
            self.sections.section_name(LE, section).map_err(damaged)?;
            if let Some(symbols) = section.symbols(LE, self.bytes, &self.sections, index).map_err(damaged)? {
                if section.sh_entsize(LE) != size_of::<elf::Sym64<LE>>() as u64 {
                    return Err(damaged("its symbols have the wrong size"));
                }
                for (index, symbol) in symbols.enumerate() {
                    symbols.symbol_name(LE, symbol).map_err(damaged)?;
                    let home = symbols.symbol_section(LE, symbol, index).map_err(damaged)?;
                    home.map(|home| self.sections.section(home)).transpose().map_err(damaged)?;
                }
            }
            if let Some((relocations, table)) = section.rela(LE, self.bytes).map_err(damaged)?
                && section.sh_flags(LE) & u64::from(elf::SHF_ALLOC) != 0
            {
                let symbols = self.sections.symbol_table_by_index(LE, self.bytes, table).map_err(damaged)?.len();
                let is_sound = |relocation: &elf::Rela64<LE>| {
                    self.segment_at(relocation.r_offset.get(LE), 4).is_some()
                        && (relocation.r_sym(LE, false) as usize) < symbols
                };
                if !relocations.iter().all(is_sound) {
                    return Err(damaged("a relocation points outside it"));
                }
            }
        }
        Ok(())
    }

    /// The exported data symbols, kernel descriptors among them.
    fn objects(&self) -> Result<Vec<Variable>, Error> {
        let symbols = self.sections.symbols(LE, self.bytes, elf::SHT_DYNSYM).map_err(damaged)?;
        let objects = symbols.iter().filter(|symbol| symbol.st_type() == elf::STT_OBJECT && !symbol.is_undefined(LE));
        let variable = |symbol: &elf::Sym64<LE>| {
            let name = String::from_utf8_lossy(symbols.symbol_name(LE, symbol).map_err(damaged)?).into_owned();
            let size = symbol.st_size(LE);
            let place = self.segment_at(symbol.st_value(LE), size);
            let (segment, offset) = place.ok_or_else(|| damaged(format!("{name} lies outside it")))?;
            let in_file = (offset + size <= segment.p_filesz(LE)).then(|| {
                let start = (segment.p_offset(LE) + offset) as usize;
                start..start + size as usize
            });
            Ok(Variable { name, size, is_constant: segment.p_flags(LE) & elf::PF_W == 0, in_file })
        };
        objects.map(variable).collect()
    }
}

/// The GPUs that a code object or relocatable object is for.
pub fn target(bytes: &[u8]) -> Result<Target, Error> {
    let file = Elf::parse(bytes)?;
    let flags = file.header.e_flags(LE);
    if let Some(target) = Target::from_elf_flags(flags) {
        return Ok(target);
    }
    // A GPU that is newer than our table still has its name in the metadata.
    let named = file.metadata()?.iter().find_map(|metadata| Target::from_triple(&metadata.target));
    named.ok_or_else(|| damaged(format!("its flags {flags:#x} name no GPU that we know")))
}

/// The bytes that the exported variable `name` starts with, if a code object has them.
pub fn initial_value<'a>(bytes: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let variable = Elf::parse(bytes).ok()?.objects().ok()?.into_iter().find(|object| object.name == name)?;
    bytes.get(variable.in_file?)
}

impl CodeObject {
    /// Checks a loadable code object and reads its kernels and variables.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        let file = Elf::parse(bytes)?;
        file.check_references()?;
        let metadata = file.metadata()?;
        if metadata.is_empty() {
            return Err(damaged("it has no metadata"));
        }
        let kernels: Vec<_> = metadata.into_iter().flat_map(|metadata| metadata.kernels).collect();
        let (descriptors, variables): (Vec<_>, Vec<_>) =
            file.objects()?.into_iter().partition(|object| object.name.ends_with(".kd"));
        let whole = descriptors.iter().filter(|object| object.size == DESCRIPTOR_BYTES && object.in_file.is_some());
        let descriptors: HashSet<_> = whole.map(|object| &object.name).collect();
        for kernel in &kernels {
            let inside = |argument: &Argument| argument.offset.saturating_add(argument.size) <= kernel.argument_bytes;
            if !descriptors.contains(&kernel.descriptor) || !kernel.arguments.iter().all(inside) {
                return Err(damaged(format!("its metadata for kernel {:?} does not match its code", kernel.name)));
            }
        }
        Ok(Self { kernels, variables })
    }
}
