//! The recorded PTX cases beside the repository, which two groups of measurements use.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::workspace;

pub fn folder() -> PathBuf {
    workspace::root().with_file_name("shared").join("oracle/ptx")
}

/// The PTX files whose names begin with `start`.
pub fn modules(start: &str) -> Result<Vec<PathBuf>> {
    let folder = folder().join("modules");
    let entries =
        folder.read_dir().with_context(|| format!("this needs the PTX oracle in {}", folder.display()))?.flatten();
    let is_wanted = |name: &str| name.starts_with(start) && name.ends_with(".ptx");
    let mut paths: Vec<_> =
        entries.filter(|entry| is_wanted(&entry.file_name().to_string_lossy())).map(|entry| entry.path()).collect();
    paths.sort();
    Ok(paths)
}
