//! Writes the list of libraries that `cargo xtask dist`, `cuhip run` and `cuhip check` read.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};

use super::NOTICE;
use super::exports::code_name;
use crate::plan::{Body, Plan};

pub fn index(plans: &[Plan]) -> String {
    let names = || plans.iter().map(|plan| &plan.library.name);
    let modules: String = names().map(|name| format!("mod {name};\n")).collect();
    let entries: String = names().map(|name| format!("    &{name}::LIBRARY,\n")).collect();
    format!(
        "//! {NOTICE}\n\nuse crate::*;\n\n{modules}\n/// Every library, by name.\n\
         pub static LIBRARIES: &[&Library] = &[\n{entries}];\n"
    )
}

/// The package that builds the library, and the file that Cargo makes of it.
fn cargo_names(manifest: &Path) -> Result<(String, String)> {
    let cargo: toml::Table = toml::from_str(&std::fs::read_to_string(manifest)?)?;
    let key = |section: &str, key: &str| cargo.get(section)?.get(key);
    let package = key("package", "name").and_then(toml::Value::as_str).context("it names no package")?;
    let name = key("lib", "name").and_then(toml::Value::as_str).unwrap_or(package).replace('-', "_");
    let is_linked = key("lib", "crate-type").is_some_and(|types| types.get(0) == Some(&"cdylib".into()));
    Ok((package.to_owned(), format!("lib{name}.{}", if is_linked { "so" } else { "a" })))
}

pub fn library(root: &Path, plan: &Plan) -> Result<String> {
    let (name, manifest) = (&plan.library.name, &plan.library.manifest);
    let cargo = root.join(&manifest.crate_folder).join("Cargo.toml");
    let (package, artifact) = cargo_names(&cargo).with_context(|| cargo.display().to_string())?;
    let folder = manifest.installed_in.clone().unwrap_or_else(|| format!("lib/cuhip/{name}"));

    let mut symbols = BTreeMap::<_, Vec<_>>::new();
    for function in plan.functions() {
        for export in &function.exports {
            let refusal = if let Body::Refused(reason) = &export.code.body { Some(reason) } else { None };
            for symbol in &export.symbols {
                let key = (&symbol.name, code_name(plan, function, symbol), refusal);
                symbols.entry(key).or_default().push(manifest.majors[symbol.major].number.to_string());
            }
        }
    }
    let symbols: String = symbols
        .iter()
        .map(|((name, code, refusal), majors)| {
            let (code, refusal) = (code.clone().unwrap_or_default(), refusal.map(|it| it.replace('\n', " ")));
            let line = format!("{name}\t{}\t{code}\t{}\n", majors.join(" "), refusal.unwrap_or_default());
            format!("        {line:?},\n")
        })
        .collect();
    let majors: String = manifest
        .majors
        .iter()
        .map(|it| {
            format!(
                "        Major {{ number: {}, soname: {:?}, is_versioned: {} }},\n",
                it.number, it.soname, !it.unversioned
            )
        })
        .collect();
    let amd = manifest.backends.iter().filter(|backend| !backend.sonames.is_empty());
    let backends: String = amd
        .map(|it| format!("        Backend {{ sonames: &{:?}, packages: &{:?} }},\n", it.sonames, it.packages))
        .collect();
    Ok(format!(
        "//! {NOTICE}\n\nuse super::*;\n\npub static LIBRARY: Library = Library {{\n    name: {name:?},\n    title: {:?},\n    \
         package: {package:?},\n    artifact: {artifact:?},\n    folder: {folder:?},\n    majors: &[\n{majors}    ],\n    \
         backends: &[\n{backends}    ],\n    symbols: Symbols(concat!(\n{symbols}    )),\n}};\n",
        manifest.title,
    ))
}
