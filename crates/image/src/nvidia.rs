//! NVIDIA's fat binaries and cubins, from which only PTX is of use.

use std::borrow::Cow;

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, elf};

use crate::bytes::Fields;
use crate::compression::{Allowance, Method};
use crate::{Error, Format, MAX_ENTRIES, identify, text};

const FATBIN: &str = Format::Fatbin.name();
const CUBIN: &str = Format::Cubin.name();

/// The compute capability that the driver reports.
const OUR_SM: usize = 86;

const PTX: usize = 1;
const SASS: usize = 2;
const LTO: usize = 8;

const LZ4: usize = 0x2000;
const ZSTD: usize = 0x8000;
/// The `a` and `f` targets, which use instructions that only one chip or family has.
const SPECIFIC_TARGET: usize = 0x30_0000;

struct Entry<'a> {
    kind: usize,
    sm: usize,
    flags: usize,
    payload: &'a [u8],
    unpacked_size: usize,
}

impl<'a> Entry<'a> {
    fn unpack(&self, allowance: &mut Allowance) -> Result<Cow<'a, [u8]>, Error> {
        let method = match self.flags & (LZ4 | ZSTD) {
            0 => return Ok(self.payload.into()),
            LZ4 => Method::Lz4,
            _ => Method::Zstd,
        };
        allowance.unpack(FATBIN, method, self.payload, self.unpacked_size).map(Cow::Owned)
    }

    /// Lowest is best: the newest target that ours includes, then the oldest above ours.
    fn rank(&self) -> impl Ord + use<> {
        (self.sm > OUR_SM, self.flags & SPECIFIC_TARGET != 0, self.sm.abs_diff(OUR_SM))
    }

    fn describe(&self) -> String {
        match self.kind {
            SASS => format!("sm_{}", self.sm),
            LTO => format!("LTO IR for sm_{}", self.sm),
            kind => format!("an entry of kind {kind} for sm_{}", self.sm),
        }
    }
}

pub(crate) fn fatbin_extent(fields: Fields<'_>) -> Result<usize, Error> {
    match fields.number(6, 2)? {
        ..16 => Err(fields.damaged("its header is too short")),
        header => fields.end(header, fields.number(8, 8)?),
    }
}

fn entries(image: &[u8]) -> Result<Vec<Entry<'_>>, Error> {
    let fatbin = &image[..fatbin_extent(Fields { memory: &image, format: FATBIN })?];
    let fields = Fields { memory: &fatbin, format: FATBIN };
    let mut at = fields.number(6, 2)?;
    let mut entries = Vec::new();
    while at < fatbin.len() {
        Error::limit(FATBIN, "entries", entries.len() + 1, MAX_ENTRIES)?;
        let (header, size) = (fields.number(at + 4, 4)?, fields.number(at + 8, 8)?);
        if header < 48 {
            return Err(fields.damaged(format!("the entry at byte {at} has too short a header")));
        }
        let end = fields.end(at + header, size)?;
        let flags = fields.number(at + 40, 8)?;
        let (packed_size, unpacked_size) = match flags & (LZ4 | ZSTD) {
            0 => (size, size),
            _ => (fields.number(at + 16, 4)?, fields.number(at + 56, 8)?),
        };
        let payload = fatbin[at + header..end].get(..packed_size);
        let payload = payload.ok_or_else(|| fields.damaged(format!("the entry at byte {at} overflows its space")))?;
        entries.push(Entry {
            kind: fields.number(at, 2)?,
            sm: fields.number(at + 28, 4)?,
            flags,
            payload,
            unpacked_size,
        });
        at = end;
    }
    entries.sort_by_key(Entry::rank);
    Ok(entries)
}

/// The best PTX in a fatbin. Failing that, the PTX that one of its cubins carries.
pub(crate) fn fatbin_ptx<'a>(image: &'a [u8], allowance: &mut Allowance) -> Result<Vec<Cow<'a, [u8]>>, Error> {
    let entries = entries(image)?;
    if let Some(best) = entries.iter().find(|entry| entry.kind == PTX) {
        return Ok(vec![best.unpack(allowance)?]);
    }
    for cubin in entries.iter().filter(|entry| entry.kind == SASS) {
        // A cubin that we cannot read is still only a cubin, and the message below is the useful one.
        if let Ok(texts) = cubin.unpack(allowance).and_then(|cubin| cubin_ptx(&cubin)) {
            return Ok(texts);
        }
    }
    let mut found: Vec<_> = entries.iter().map(Entry::describe).collect();
    found.sort();
    found.dedup();
    Err(if found.is_empty() { Error::damaged(FATBIN, "it has no entries") } else { Error::NoPtx { found } })
}

fn parse_cubin(cubin: &[u8]) -> Result<ElfFile64<'_, LittleEndian>, Error> {
    ElfFile64::parse(cubin).map_err(|error| Error::damaged(CUBIN, error))
}

/// The PTX that `-lineinfo` or `-G` leaves in a cubin: one text for each module that was linked into it.
pub(crate) fn cubin_ptx(cubin: &[u8]) -> Result<Vec<Cow<'static, [u8]>>, Error> {
    let file = parse_cubin(cubin)?;
    let mut texts = Vec::new();
    let mut total = 0;
    for section in file.sections().filter(|section| section.name().is_ok_and(|n| n.starts_with(".nv_debug_ptx_txt"))) {
        let lines = section.data().map_err(|error| Error::damaged(CUBIN, error))?;
        total = Error::limit(CUBIN, "bytes of PTX", total + lines.len(), cubin.len())?;
        let ptx: Vec<u8> = lines.iter().map(|&byte| if byte == 0 { b'\n' } else { byte }).collect();
        if text::classify(&ptx) == Some(Format::Ptx) {
            texts.push(ptx.into());
        }
    }
    if texts.is_empty() {
        let header = file.elf_header();
        let shift = if header.e_ident.abi_version >= 8 { 8 } else { 0 };
        let sm = header.e_flags.get(LittleEndian) >> shift & 0xFF;
        return Err(Error::NoPtx { found: vec![format!("sm_{sm}")] });
    }
    Ok(texts)
}

/// Whether a section's size describes memory only. Unlinked cubins have their own types for global and shared variables.
pub(crate) fn occupies_no_bytes(section_type: u32, machine: u16) -> bool {
    const GLOBAL: u32 = elf::SHT_LOPROC + 7;
    const LOCAL: u32 = elf::SHT_LOPROC + 9;
    const SHARED: u32 = elf::SHT_LOPROC + 10;
    section_type == elf::SHT_NOBITS || machine == elf::EM_CUDA && matches!(section_type, GLOBAL | LOCAL | SHARED)
}

/// The kernels in a cubin, or in the first cubin of a fatbin. Other images give none.
pub fn nvidia_kernel_names(image: &[u8]) -> Result<Vec<String>, Error> {
    const IS_ENTRY: u8 = 0x10;
    let cubin = match identify(image)? {
        Format::Cubin => image.into(),
        Format::Fatbin => match entries(image)?.iter().find(|entry| entry.kind == SASS) {
            Some(entry) => entry.unpack(&mut Allowance::for_image(image.len()))?,
            None => return Ok(Vec::new()),
        },
        _ => return Ok(Vec::new()),
    };
    let file = parse_cubin(&cubin)?;
    let kernels = file.symbols().filter(|symbol| {
        let symbol = symbol.elf_symbol();
        symbol.st_type() == elf::STT_FUNC && symbol.st_other & IS_ENTRY != 0
    });
    Ok(kernels.filter_map(|symbol| symbol.name().ok().map(String::from)).collect())
}
