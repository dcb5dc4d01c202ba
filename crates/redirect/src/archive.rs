//! Finds an archive's runtime in a file that has no symbols. The linker copies its code whole, and changes only the
//! bytes that relocations name.

use alloc::string::String;
use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;

use memchr::memmem;
use object::LittleEndian;
use object::elf::{self, PF_X, PT_LOAD};
use object::read::archive::ArchiveFile;
use object::read::elf::{FileHeader, ProgramHeader, Rela, SectionHeader};

use crate::{Header, segments, symbols};

/// The public functions of the archive's runtime, at their addresses in `file`, if that has this very release.
pub fn functions_in(file: &[u8], archive: &[u8]) -> Option<Vec<(String, u64)>> {
    let mut members = ArchiveFile::parse(archive).ok()?.members().filter_map(|member| member.ok()?.data(archive).ok());
    let (object, functions) = members.find_map(|object| Some((object, symbols::public_functions(object)?)))?;
    let code = Code::of(object)?;
    let mut executable =
        segments(file)?.iter().filter(|it| it.p_type(LittleEndian) == PT_LOAD && it.p_flags(LittleEndian) & PF_X != 0);
    let start = executable.find_map(|it| {
        it.p_vaddr(LittleEndian).checked_add(code.position_in(it.data(LittleEndian, file).ok()?)? as u64)
    })?;
    let fits = |offset: u64| offset < code.bytes.len() as u64;
    functions
        .into_iter()
        .map(|(name, offset)| Some((name, start.checked_add(offset).filter(|_| fits(offset))?)))
        .collect()
}

/// An object's `.text`.
struct Code<'a> {
    bytes: &'a [u8],
    /// For each byte, whether every link leaves it as it is.
    is_fixed: Vec<bool>,
}

/// How many bytes before and from its offset a relocation may change. Linkers rewrite some instructions whole.
fn reach(kind: u32) -> (usize, usize) {
    match kind {
        elf::R_X86_64_NONE => (0, 0),
        elf::R_X86_64_PC32 | elf::R_X86_64_PLT32 | elf::R_X86_64_DTPOFF32 => (0, 4),
        elf::R_X86_64_TLSLD | elf::R_X86_64_TLSGD => (4, 12),
        elf::R_X86_64_64 => (0, 8),
        _ => (3, 4),
    }
}

impl<'a> Code<'a> {
    fn of(object: &'a [u8]) -> Option<Self> {
        let sections = Header::parse(object).ok()?.sections(LittleEndian, object).ok()?;
        let bytes = sections.section_by_name(LittleEndian, b".text")?.1.data(LittleEndian, object).ok()?;
        let relocations = sections.section_by_name(LittleEndian, b".rela.text")?.1.rela(LittleEndian, object).ok()??.0;
        let mut is_fixed = vec![true; bytes.len()];
        for relocation in relocations {
            let (offset, (before, from)) =
                (relocation.r_offset(LittleEndian) as usize, reach(relocation.r_type(LittleEndian, false)));
            is_fixed.get_mut(offset.saturating_sub(before)..offset.saturating_add(from).min(bytes.len()))?.fill(false);
        }
        Some(Self { bytes, is_fixed })
    }

    fn fixed_runs(&self) -> impl Iterator<Item = Range<usize>> {
        let mut end = 0;
        self.is_fixed.chunk_by(|left, right| left == right).filter_map(move |run| {
            end += run.len();
            run[0].then(|| end - run.len()..end)
        })
    }

    fn position_in(&self, segment: &[u8]) -> Option<usize> {
        let longest = self.fixed_runs().max_by_key(Range::len)?;
        let is_at = |&start: &usize| {
            let linked = segment.get(start..start + self.bytes.len());
            linked.is_some_and(|linked| self.fixed_runs().all(|run| linked[run.clone()] == self.bytes[run]))
        };
        let candidates = memmem::find_iter(segment, &self.bytes[longest.clone()]);
        candidates.filter_map(|found| found.checked_sub(longest.start)).find(is_at)
    }
}
