//! What a host executable or library asks of the dynamic loader.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::Path;

use anyhow::Result;
use object::elf::{DT_NEEDED, FileHeader64, SHT_DYNSYM, SHT_SYMTAB};
use object::read::elf::{Dyn, FileHeader, Sym};
use object::{LittleEndian as Le, ReadCache, ReadRef};

#[derive(Default)]
pub struct Linkage {
    /// The sonames that it needs.
    pub libraries: Vec<String>,
    /// The symbol versions that it needs of each.
    pub needed_versions: BTreeMap<String, Vec<String>>,
    pub defined_versions: BTreeSet<String>,
}

impl Linkage {
    /// Reads only the parts of the file that it needs.
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&ReadCache::new(File::open(path)?))
    }

    pub fn parse<'file>(file: impl ReadRef<'file>) -> Result<Self> {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let sections = FileHeader64::<Le>::parse(file)?.sections(Le, file)?;
        let mut linkage = Self::default();
        if let Some((entries, link)) = sections.dynamic(Le, file)? {
            let strings = sections.strings(Le, file, link)?;
            for entry in entries.iter().filter(|entry| entry.tag32(Le) == Some(DT_NEEDED)) {
                linkage.libraries.push(text(strings.get(entry.d_val(Le) as u32).unwrap_or_default()));
            }
        }
        if let Some((mut needs, link)) = sections.gnu_verneed(Le, file)? {
            let strings = sections.strings(Le, file, link)?;
            while let Some((need, mut versions)) = needs.next()? {
                let names = linkage.needed_versions.entry(text(need.file(Le, strings)?)).or_default();
                while let Some(version) = versions.next()? {
                    names.push(text(version.name(Le, strings)?));
                }
            }
        }
        if let Some((mut definitions, link)) = sections.gnu_verdef(Le, file)? {
            let strings = sections.strings(Le, file, link)?;
            while let Some((_, mut names)) = definitions.next()? {
                linkage
                    .defined_versions
                    .extend(names.next()?.map(|name| name.name(Le, strings)).transpose()?.map(text));
            }
        }
        Ok(linkage)
    }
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
