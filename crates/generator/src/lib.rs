//! Turns each folder of `mapping/` into a library's exports, Rust types, test bindings and coverage page.
//!
//! It names no library. A folder's `library.toml` says what is particular to it, and `mapping/README.md` has the format.

mod argument;
mod enums;
mod expression;
mod family;
mod inventory;
mod layout;
mod library;
mod manifest;
mod plan;
mod table;
#[cfg(test)]
mod tests;
mod write;

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use library::Library;

/// Writes the generated files of the repository at `root`, and returns the paths of those that changed.
///
/// With `names`, only those libraries are read, and the lists of all libraries stay as they are.
pub fn generate(root: &Path, names: &[String]) -> Result<Vec<String>> {
    let write = |(name, text): (String, String)| {
        let path = root.join(&name);
        fs::create_dir_all(path.parent().context("an output has no folder")?)?;
        fs::write(&path, text).with_context(|| format!("cannot write {name}"))?;
        Ok(name)
    };
    stale_files(root, names)?.into_iter().map(write).collect()
}

/// Fails if a checked-in file differs from what the tables give.
pub fn check(root: &Path) -> Result<()> {
    let stale: Vec<_> = stale_files(root, &[])?.into_iter().map(|(name, _)| name).collect();
    ensure!(stale.is_empty(), "out of date, so run `cargo xtask generate`: {}", stale.join(", "));
    Ok(())
}

/// Fails unless each working function of the library has a symbol in `succeeded`, and, if its calls are watched, each
/// forwarding one a symbol in `recorded`.
pub fn check_tested(root: &Path, name: &str, succeeded: &HashSet<String>, recorded: &HashSet<String>) -> Result<()> {
    let library = Library::read(root, name)?;
    write::coverage::check_tested(&plan::library(&library)?, succeeded, recorded)
}

fn stale_files(root: &Path, names: &[String]) -> Result<Vec<(String, String)>> {
    let libraries = match names {
        [] => Library::read_all(root)?,
        _ => names.iter().map(|name| Library::read(root, name)).collect::<Result<_>>()?,
    };
    let plans = libraries.iter().map(plan::library).collect::<Result<Vec<_>>>()?;
    let mut files = if names.is_empty() { write::lists(&plans) } else { Vec::new() };
    for plan in &plans {
        files.extend(write::files_of(root, plan)?);
    }
    files.retain(|(name, text)| !fs::read_to_string(root.join(name)).is_ok_and(|old| old == *text));
    Ok(files)
}
