//! Recognises each format by its first bytes, and finds where an image ends.

use std::fmt;

use object::elf;

use crate::bytes::{Fields, Memory, starts_with};
use crate::{Error, MAX_ENTRIES, bundle, nvidia, text};

/// What some bytes are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// PTX text.
    Ptx,
    /// HIP or CUDA C text.
    Source,
    /// NVIDIA's container.
    Fatbin,
    /// NVIDIA machine code.
    Cubin,
    /// Clang's container.
    Bundle,
    /// Clang's container, compressed as a whole.
    CompressedBundle,
    /// An AMD code object that HIP can load.
    Executable,
    /// An AMD object that needs linking.
    Relocatable,
    /// LLVM bitcode.
    Bitcode,
    /// A SPIR-V module.
    Spirv,
    /// A program, library or object for the CPU, which may embed images.
    Host,
    /// A static library.
    Archive,
}

impl Format {
    pub(crate) const fn name(self) -> &'static str {
        match self {
            Self::Ptx => "PTX",
            Self::Source => "kernel source",
            Self::Fatbin => "fatbin",
            Self::Cubin => "cubin",
            Self::Bundle => "offload bundle",
            Self::CompressedBundle => "compressed offload bundle",
            Self::Executable => "AMD code object",
            Self::Relocatable => "AMD relocatable object",
            Self::Bitcode => "LLVM bitcode",
            Self::Spirv => "SPIR-V",
            Self::Host => "host ELF file",
            Self::Archive => "static library",
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

const ELF: &str = "ELF file";

const MAGICS: [(&[u8], Format); 6] = [
    (b"\x50\xED\x55\xBA", Format::Fatbin),
    (bundle::MAGIC, Format::Bundle),
    (b"CCOB", Format::CompressedBundle),
    (b"BC\xC0\xDE", Format::Bitcode),
    (b"\x03\x02\x23\x07", Format::Spirv),
    (b"!<arch>\n", Format::Archive),
];

/// The format of a whole image.
pub fn identify(image: &[u8]) -> Result<Format, Error> {
    binary_format(&image)?.or_else(|| text::classify(text::until_nul(image))).ok_or_else(|| text::why_unknown(image))
}

pub(crate) fn binary_format(memory: &dyn Memory) -> Result<Option<Format>, Error> {
    if !starts_with(memory, &elf::ELFMAG) {
        return Ok(MAGICS.iter().find(|(magic, _)| starts_with(memory, magic)).map(|&(_, format)| format));
    }
    let fields = Fields { memory, format: ELF };
    if fields.bytes(4, 2)? != [elf::ELFCLASS64, elf::ELFDATA2LSB] {
        return Err(fields.damaged("it is not 64-bit little-endian"));
    }
    Ok(Some(match (fields.number(18, 2)? as u16, fields.number(16, 2)? as u16) {
        (elf::EM_AMDGPU, elf::ET_DYN) => Format::Executable,
        (elf::EM_AMDGPU, elf::ET_REL) => Format::Relocatable,
        (elf::EM_AMDGPU, _) => return Err(fields.damaged("it is for AMD GPUs, but neither loadable nor relocatable")),
        (elf::EM_CUDA, _) => Format::Cubin,
        _ => Format::Host,
    }))
}

/// If `memory` holds the wrapper that nvcc or hipcc puts in a program, the address of the image that it points to.
pub fn wrapped_address(memory: &dyn Memory) -> Result<Option<usize>, Error> {
    let wrapped = [0x4662_43B1_u32, 0x4849_5046].iter().any(|magic| starts_with(memory, &magic.to_le_bytes()));
    wrapped.then(|| Fields { memory, format: "fatbin wrapper" }.number(8, 8)).transpose()
}

/// The length of the image at the start of `memory`. For text, it excludes the NUL.
pub fn extent(memory: &dyn Memory) -> Result<usize, Error> {
    let Some(format) = binary_format(memory)? else { return text::extent(memory) };
    let fields = Fields { memory, format: format.name() };
    match format {
        Format::Fatbin => nvidia::fatbin_extent(fields),
        Format::Bundle => bundle::extent(fields),
        Format::CompressedBundle => bundle::compressed_extent(fields),
        Format::Bitcode => bitcode_extent(fields),
        Format::Executable | Format::Relocatable | Format::Cubin | Format::Host => elf_extent(fields),
        _ => Err(fields.damaged("it does not record its own length, so load it from a file")),
    }
}

/// The furthest end of the header tables, the sections and the segments.
fn elf_extent(fields: Fields<'_>) -> Result<usize, Error> {
    const SEGMENT: usize = size_of::<elf::ProgramHeader64<object::LittleEndian>>();
    const SECTION: usize = size_of::<elf::SectionHeader64<object::LittleEndian>>();
    let (segments, segment_count) = (fields.number(32, 8)?, fields.number(56, 2)?);
    let (sections, mut section_count) = (fields.number(40, 8)?, fields.number(60, 2)?);
    if section_count == 0 && sections != 0 {
        // A count that does not fit in the header is the size of the first section.
        section_count = fields.number(sections.saturating_add(32), 8)?;
    }
    let mut end = fields.end(0, 64)?.max(fields.end(segments, segment_count * SEGMENT)?);
    end = end.max(fields.end(sections, section_count.saturating_mul(SECTION))?);
    for header in (0..segment_count).map(|index| segments + index * SEGMENT) {
        end = end.max(fields.end(fields.number(header + 8, 8)?, fields.number(header + 32, 8)?)?);
    }
    for header in (1..section_count).map(|index| sections + index * SECTION) {
        if !nvidia::occupies_no_bytes(fields.number(header + 4, 4)? as u32, fields.number(18, 2)? as u16) {
            end = end.max(fields.end(fields.number(header + 24, 8)?, fields.number(header + 32, 8)?)?);
        }
    }
    Ok(end)
}

/// Bitcode is a run of blocks, of which the string table is the last.
fn bitcode_extent(fields: Fields<'_>) -> Result<usize, Error> {
    const ENTER_BLOCK: usize = 1;
    const STRING_TABLE: usize = 23;
    let mut at = 4;
    for _ in 0..MAX_ENTRIES {
        let header = fields.number(at, 4)?;
        if header & 3 != ENTER_BLOCK {
            break;
        }
        at = fields.end(at + 8, 4 * fields.number(at + 4, 4)?)?;
        if header >> 2 & 0xFF == STRING_TABLE {
            return Ok(at);
        }
    }
    Err(fields.damaged("it has no string table"))
}
