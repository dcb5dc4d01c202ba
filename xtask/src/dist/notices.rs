//! The licences of the crates that are linked into the tree.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use serde::Deserialize;

use super::parts::PARTS;
use crate::workspace;

pub const FILE: &str = "share/doc/cuhip/THIRD-PARTY-NOTICES";
const OPENING: &str = "cuhip is linked with Rust's standard library (MIT OR Apache-2.0) and with the crates below.\n";

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    license: Option<String>,
    /// Nothing for our own.
    source: Option<String>,
    manifest_path: PathBuf,
}

/// Each licence text once, after the crates that come with it.
pub fn text() -> Result<String> {
    let mut tree = workspace::cargo();
    tree.args(["tree", "--locked", "--edges=normal,no-proc-macro", "--prefix=none"]);
    let tree = workspace::output(tree.args(PARTS.iter().flat_map(|part| ["--package", part.package])))?;
    let linked: BTreeSet<_> = tree.lines().map(|line| line.split(" (").next().unwrap_or(line)).collect();
    let host = format!("--filter-platform={}-unknown-linux-gnu", std::env::consts::ARCH);
    let metadata = workspace::output(workspace::cargo().args(["metadata", "--locked", "--format-version=1", &host]))?;

    let (mut list, mut users) = (String::new(), BTreeMap::<_, BTreeSet<_>>::new());
    for package in serde_json::from_str::<Metadata>(&metadata)?.packages {
        let name = format!("{} v{}", package.name, package.version);
        if package.source.is_none() || !linked.contains(&*name) {
            continue;
        }
        list += &format!("{name}: {}\n", package.license.as_deref().unwrap_or("see its text"));
        for entry in package.manifest_path.with_file_name("").read_dir()? {
            let (entry, kinds) = (entry?, ["LICEN", "COPYING", "COPYRIGHT", "NOTICE", "UNLICENSE"]);
            let file = entry.file_name().to_string_lossy().to_uppercase();
            if entry.path().is_file() && kinds.iter().any(|kind| file.starts_with(kind)) {
                users
                    .entry(String::from_utf8_lossy(&fs::read(entry.path())?).into_owned())
                    .or_default()
                    .insert(name.clone());
            }
        }
    }
    let section =
        |(text, names): (String, BTreeSet<String>)| format!("\n==== {}\n\n{text}", Vec::from_iter(names).join(", "));
    Ok(format!("{OPENING}\n{list}{}", users.into_iter().map(section).collect::<String>()))
}
