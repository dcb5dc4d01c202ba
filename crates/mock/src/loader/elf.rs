//! Lays a code object out in memory. Every offset in the file is checked.
#![forbid(unsafe_code)]

use object::elf::{EM_AMDGPU, ET_DYN, FileHeader64, PT_LOAD, ProgramHeader64, SHF_ALLOC, SHT_DYNSYM, STT_OBJECT};
use object::read::elf::{FileHeader, ProgramHeader, Rela, SectionHeader, SectionTable, Sym, SymbolTable};
use object::{LittleEndian as Le, SymbolIndex};

type Header = FileHeader64<Le>;
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const R_AMDGPU_ABS64: u32 = 3;
const R_AMDGPU_RELATIVE64: u32 = 13;

/// A kernel descriptor or a variable.
#[derive(Debug, PartialEq, Eq)]
pub struct Definition<'file> {
    pub name: &'file [u8],
    pub offset: u64,
    pub size: u64,
}

pub struct Elf<'file> {
    file: &'file [u8],
    segments: Vec<&'file ProgramHeader64<Le>>,
    sections: SectionTable<'file, Header>,
    symbols: SymbolTable<'file, Header>,
    /// The bytes that it occupies when loaded.
    pub size: u64,
}

impl<'file> Elf<'file> {
    pub fn parse(file: &'file [u8]) -> Result<Self> {
        let header = Header::parse(file)?;
        if header.e_machine(Le) != EM_AMDGPU || header.e_type(Le) != ET_DYN {
            return Err("it is not a linked AMD GPU code object".into());
        }
        let segments: Vec<_> = header.program_headers(Le, file)?.iter().filter(|s| s.p_type(Le) == PT_LOAD).collect();
        let ends = segments.iter().map(|segment| segment.p_vaddr(Le).saturating_add(segment.p_memsz(Le)));
        let size = ends.max().filter(|&size| size != 0).ok_or("it has nothing to load")?;
        let sections = header.sections(Le, file)?;
        Ok(Self { file, segments, sections, symbols: sections.symbols(Le, file, SHT_DYNSYM)?, size })
    }

    /// Copies the segments into the zeroed `image`, and relocates them for address `base`.
    pub fn load(&self, image: &mut [u8], base: u64) -> Result<()> {
        let mut write = |offset: u64, bytes: &[u8]| {
            let place = image.get_mut(offset as usize..).and_then(|rest| rest.get_mut(..bytes.len()));
            place.map(|place| place.copy_from_slice(bytes)).ok_or("it writes outside its own memory")
        };
        for segment in &self.segments {
            write(segment.p_vaddr(Le), segment.data(Le, self.file).map_err(|()| "a segment is cut short")?)?;
        }
        for section in self.sections.iter().filter(|section| section.sh_flags(Le) & u64::from(SHF_ALLOC) != 0) {
            let Some((relocations, _)) = section.rela(Le, self.file)? else { continue };
            for relocation in relocations {
                let target = match relocation.r_type(Le, false) {
                    R_AMDGPU_RELATIVE64 => 0,
                    R_AMDGPU_ABS64 => self.value_of(SymbolIndex(relocation.r_sym(Le, false) as usize))?,
                    other => return Err(format!("relocation type {other} is not supported").into()),
                };
                let address = base.wrapping_add(target).wrapping_add_signed(relocation.r_addend(Le));
                write(relocation.r_offset(Le), &address.to_le_bytes())?;
            }
        }
        Ok(())
    }

    fn value_of(&self, index: SymbolIndex) -> Result<u64> {
        let symbol = self.symbols.symbol(index)?;
        if symbol.is_undefined(Le) {
            let name = self.symbols.symbol_name(Le, symbol)?;
            return Err(format!("{} is not defined", String::from_utf8_lossy(name)).into());
        }
        Ok(symbol.st_value(Le))
    }

    pub fn definitions(&self) -> impl Iterator<Item = Result<Definition<'file>>> {
        let objects = self.symbols.iter().filter(|symbol| symbol.st_type() == STT_OBJECT && !symbol.is_undefined(Le));
        objects.map(|symbol| {
            let (offset, size) = (symbol.st_value(Le), symbol.st_size(Le));
            if offset.saturating_add(size) > self.size {
                return Err("a symbol lies outside its memory".into());
            }
            Ok(Definition { name: self.symbols.symbol_name(Le, symbol)?, offset, size })
        })
    }
}
