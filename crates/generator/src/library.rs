//! One folder of `mapping/`, read whole.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use regex_lite::Regex;

use crate::inventory::{Inventory, Kind, Parameter, Type};
use crate::manifest::{self, Manifest};
use crate::table::Table;

const MANIFEST: &str = "library.toml";

pub struct Library {
    pub name: String,
    pub manifest: Manifest,
    /// NVIDIA's API in each of the manifest's majors.
    pub majors: Vec<Inventory>,
    /// All that the backends declare.
    pub backend: Inventory,
    /// The position in the manifest of the backend that has each function.
    owners: BTreeMap<String, usize>,
    /// The library whose handles this one uses.
    pub shared: Option<Inventory>,
    /// The symbols of each function, by base name, oldest first.
    pub functions: BTreeMap<String, Vec<Symbol>>,
    pub table: Table,
}

/// A symbol of one major, such as `cuMemcpyHtoD_v2_ptds`.
#[derive(Clone, Debug)]
pub struct Symbol {
    pub name: String,
    /// A position in [`Library::majors`].
    pub major: usize,
    pub version: u32,
    /// The suffix of a symbol whose default stream is per thread.
    pub per_thread: Option<String>,
    /// The suffix of a symbol with 64-bit sizes.
    pub wide: Option<String>,
    /// The CUDA version from which a lookup by name hands it out.
    pub since: Option<u32>,
}

/// What a function takes and gives.
#[derive(Clone, Copy)]
pub struct Signature<'a> {
    pub parameters: &'a [Parameter],
    pub returns: &'a Type,
}

fn read_manifest(root: &Path, name: &str) -> Result<Manifest> {
    let path = format!("mapping/{name}/{MANIFEST}");
    let manifest: Manifest =
        toml::from_str(&fs::read_to_string(root.join(&path)).context(path.clone())?).context(path)?;
    ensure!(!manifest.majors.is_empty(), "mapping/{name}/{MANIFEST} has no major");
    Ok(manifest)
}

fn read_inventory(root: &Path, library: &str, stems: &[String]) -> Result<Inventory> {
    Inventory::read(stems.iter().map(|stem| root.join(format!("mapping/{library}/inventory/{stem}.jsonl"))))
}

impl Library {
    /// In the order of their names.
    pub fn read_all(root: &Path) -> Result<Vec<Self>> {
        let mut folders =
            fs::read_dir(root.join("mapping"))?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        folders.retain(|folder| folder.join(MANIFEST).exists());
        folders.sort();
        folders
            .iter()
            .map(|folder| Self::read(root, &folder.file_name().unwrap_or_default().to_string_lossy()))
            .collect()
    }

    pub fn read(root: &Path, name: &str) -> Result<Self> {
        let mut library = Self::without_rows(root, name)?;
        let folder = root.join("mapping").join(name);
        let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "toml") && !path.ends_with(MANIFEST));
        paths.sort();
        for path in paths {
            library.add_area(&path.file_stem().unwrap_or_default().to_string_lossy(), &fs::read_to_string(&path)?)?;
        }
        library.table.add_refusals(library.functions.keys())?;
        library.table.check_complete(library.functions.keys()).with_context(|| format!("mapping/{name}"))?;
        Ok(library)
    }

    pub fn without_rows(root: &Path, name: &str) -> Result<Self> {
        let manifest = read_manifest(root, name)?;
        // An older major's file holds what differs from the newest.
        let stems: Vec<_> = manifest.majors.iter().map(|major| major.number.to_string()).collect();
        let layers = |index: usize| [&stems[..1], &stems[index.max(1)..=index]].concat();
        let majors = (0..stems.len()).map(|index| read_inventory(root, name, &layers(index)));
        let majors = majors.collect::<Result<Vec<_>>>()?;
        let of_another =
            |other: &str| read_inventory(root, other, &[read_manifest(root, other)?.majors[0].number.to_string()]);
        let shared = manifest.shared.as_ref().map(|shared| of_another(&shared.library)).transpose()?;

        let (mut backend, mut owners) = (Inventory::default(), BTreeMap::new());
        for (index, entry) in manifest.backends.iter().enumerate() {
            let is_ours = manifest.shared.as_ref().is_some_and(|shared| shared.library == entry.name);
            let api = if is_ours {
                of_another(&entry.name)
            } else {
                read_inventory(root, name, std::slice::from_ref(&entry.name))
            }?;
            for item in api.items.iter().filter(|item| matches!(item.kind, Kind::Function { .. })) {
                owners.entry(item.name.clone()).or_insert(index);
            }
            backend.overlay(api.items);
        }
        let functions =
            group_symbols(&manifest.symbols, &majors).with_context(|| format!("mapping/{name}/{MANIFEST}"))?;
        Ok(Self {
            name: name.to_owned(),
            manifest,
            majors,
            backend,
            owners,
            shared,
            functions,
            table: Table::default(),
        })
    }

    pub fn add_area(&mut self, area: &str, text: &str) -> Result<()> {
        let (front, backend) = (&self.majors[0], &self.backend);
        let is_enum = |name: &str| front.enumeration(name).or(backend.enumeration(name)).is_some();
        self.table.add(&format!("mapping/{}/{area}.toml", self.name), area, text, is_enum)
    }

    /// NVIDIA's API in its newest major.
    pub fn front(&self) -> &Inventory {
        &self.majors[0]
    }

    pub fn backend_of(&self, function: &str) -> Option<&manifest::Backend> {
        self.owners.get(function).map(|&index| &self.manifest.backends[index])
    }

    /// Whether the backend is another of our libraries.
    pub fn is_ours(&self, backend: &manifest::Backend) -> bool {
        self.manifest.shared.as_ref().is_some_and(|shared| shared.library == backend.name)
    }

    /// A symbol that no header declares may be another name for a declared one.
    pub fn signature(&self, base: &str, symbol: &Symbol) -> Option<Signature<'_>> {
        let api = &self.majors[symbol.major];
        let plain = symbol.per_thread.as_ref().and_then(|suffix| symbol.name.strip_suffix(suffix));
        let alias = (symbol.version == 1 && symbol.wide.is_none()).then_some(base);
        [Some(symbol.name.as_str()), plain, alias].into_iter().flatten().find_map(|name| api.signature(name))
    }

    pub fn is_status(&self, ty: &Type) -> bool {
        self.front().resolve(ty) == self.front().resolve(&self.manifest.status.ty.clone().into())
    }
}

fn group_symbols(grammar: &str, majors: &[Inventory]) -> Result<BTreeMap<String, Vec<Symbol>>> {
    let (grammar, mut functions) = (Regex::new(&format!("^{grammar}$"))?, BTreeMap::<_, Vec<_>>::new());
    for (major, api) in majors.iter().enumerate() {
        for (name, since) in api.exports() {
            let parts = grammar.captures(name).with_context(|| format!("`symbols` does not match {name}"))?;
            let part = |group| parts.name(group).map(|found| found.as_str().to_owned());
            let version = part("version").map_or(Ok(1), |number| number.parse())?;
            let symbol = Symbol {
                name: name.to_owned(),
                major,
                version,
                per_thread: part("per_thread"),
                wide: part("wide"),
                since,
            };
            functions.entry(part("base").context("`symbols` has no group named base")?).or_default().push(symbol);
        }
    }
    for symbols in functions.values_mut() {
        symbols.sort_by_key(|it| (it.wide.is_none(), std::cmp::Reverse(it.major), it.version, it.per_thread.is_some()));
    }
    Ok(functions)
}
