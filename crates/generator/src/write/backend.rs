//! Writes the types of a library's backends, and the functions of theirs that it calls.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use anyhow::Result;

use super::rust_types::{self, parameter_list, return_type, rust_type};
use crate::inventory::{Item, Kind};
use crate::library::Library;
use crate::manifest::Backend;

/// Every word of the library's own code, of the modules that it names with `#[path]`, and of its exports.
pub fn words_in_use(root: &Path, library: &Library, exports: &[(String, String)]) -> Result<HashSet<String>> {
    let mut texts: Vec<_> = exports.iter().map(|(_, text)| text.clone()).collect();
    let mut pending = vec![root.join(&library.manifest.crate_folder).join("src")];
    while let Some(path) = pending.pop() {
        if path.is_dir() && !path.ends_with("generated") {
            pending.extend(fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(&path)?;
            let borrowed = text.split("#[path = \"").skip(1).filter_map(|rest| rest.split_once('"'));
            pending.extend(borrowed.map(|(file, _)| path.with_file_name(file.trim_end_matches("/mod.rs"))));
            texts.push(text);
        }
    }
    Ok(texts
        .iter()
        .flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'))
        .map(str::to_owned)
        .collect())
}

pub fn file(library: &Library, words: &HashSet<String>) -> String {
    let (manifest, title) = (&library.manifest, format!("What {} calls.", library.manifest.title));
    // The types of another of our libraries come from its crate.
    let ours = library.shared.as_ref().filter(|_| manifest.backends.iter().any(|backend| library.is_ours(backend)));
    let mut text = rust_types::opening(&title);
    text.extend(ours.and(manifest.shared.as_ref()).map(|shared| format!("pub use {}::*;\n", shared.crate_name)));
    if manifest.paths.backend.is_none() {
        text += "use crate::prelude::Api;\n\n";
    }
    text += &rust_types::backend(&library.backend, ours);
    for backend in &manifest.backends {
        let name = &backend.name;
        text += &if manifest.paths.backend.is_some() {
            let list = |which: &str, macro_name: &str, words| {
                format!(
                    "\n/// Calls the macro `$then` with the signature of every function that {which}.\n#[macro_export]\n\
                     macro_rules! with_{macro_name}_functions {{\n    ($then:ident) => {{ $then! {{\n{}    }} }};\n}}\n",
                    signatures(library, backend, words).replace("    fn ", "        fn "),
                )
            };
            list("may be used", name, None) + &list("is used", &format!("used_{name}"), Some(words))
        } else {
            let Backend { status, sonames, packages, .. } = backend;
            let found =
                if library.is_ours(backend) { "driver()".into() } else { format!("amd(&{sonames:?}, &{packages:?})") };
            format!(
                "\npub static {0}: cuhip_bridge::Backend = cuhip_bridge::Backend::{found};\n\n\
                 cuhip_bridge::functions! {{\n    {0}, {status}, crate::generated::{status}_MAP;\n{1}}}\n",
                name.to_uppercase(),
                signatures(library, backend, Some(words)),
            )
        };
    }
    text
}

/// One line for each function among `words`, or else for each that returns a status. Only other results are written.
fn signatures(library: &Library, backend: &Backend, words: Option<&HashSet<String>>) -> String {
    let (api, mut text) = (&library.backend, String::new());
    for Item { name, kind } in &api.items {
        let Kind::Function { params, returns } = kind else { continue };
        let gives_status = api.resolve(returns) == api.resolve(&backend.status.clone().into());
        let is_its_own = library.backend_of(name).is_some_and(|owner| owner.name == backend.name);
        if is_its_own
            && words.map_or(gives_status, |words| words.contains(name))
            && !library.table.stubs.contains_key(name)
        {
            let returns = if gives_status { String::new() } else { format!(" -> {}", return_type(returns)) };
            text += &format!("    fn {name}({}){returns};\n", parameter_list(params, rust_type));
        }
    }
    text
}
