//! What a host executable or library asks of the dynamic loader.

use std::collections::BTreeSet;

use anyhow::Result;
use object::LittleEndian as Le;
use object::elf::{DT_NEEDED, FileHeader64, PT_INTERP, SHT_DYNSYM, SHT_SYMTAB};
use object::read::elf::{Dyn, FileHeader, ProgramHeader, SectionHeader, Sym};

/// The sonames that a file needs.
pub fn libraries(file: &[u8]) -> Result<Vec<String>> {
    let sections = FileHeader64::<Le>::parse(file)?.sections(Le, file)?;
    let Some((entries, link)) = sections.dynamic(Le, file)? else { return Ok(Vec::new()) };
    let strings = sections.strings(Le, file, link)?;
    let needed = entries.iter().filter(|entry| entry.tag32(Le) == Some(DT_NEEDED));
    needed.map(|entry| Ok(String::from_utf8_lossy(entry.string(Le, strings)?).into_owned())).collect()
}

/// The symbols that a file uses and does not define.
pub fn imports(file: &[u8]) -> Result<BTreeSet<String>> {
    let sections = FileHeader64::<Le>::parse(file)?.sections(Le, file)?;
    let dynamic = sections.symbols(Le, file, SHT_DYNSYM)?;
    // An object that is not yet linked has only the other table.
    let symbols = if dynamic.is_empty() { sections.symbols(Le, file, SHT_SYMTAB)? } else { dynamic };
    let undefined = symbols.iter().filter(|symbol| symbol.is_undefined(Le));
    undefined.map(|symbol| Ok(String::from_utf8_lossy(symbols.symbol_name(Le, symbol)?).into_owned())).collect()
}

/// The sections that hold a file's strings.
pub fn constants(file: &[u8]) -> Result<Vec<&[u8]>> {
    let sections = FileHeader64::<Le>::parse(file)?.sections(Le, file)?;
    let is_constant = |section: &&_| sections.section_name(Le, section).is_ok_and(|name| name.starts_with(b".rodata"));
    sections.iter().filter(is_constant).map(|section| Ok(section.data(Le, file)?)).collect()
}

/// Whether it names a loader, which a library does not.
pub fn is_program(file: &[u8]) -> bool {
    let segments = FileHeader64::<Le>::parse(file).and_then(|header| header.program_headers(Le, file));
    segments.unwrap_or_default().iter().any(|segment| segment.p_type(Le) == PT_INTERP)
}
