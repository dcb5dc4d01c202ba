//! Turns the files and folders on a command line into a list of files.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cuhip_image::Format;

/// Enough to recognise a binary format, or PTX below a licence.
const HEAD_BYTES: u64 = 16 << 10;

pub struct Input {
    pub path: PathBuf,
    /// False if it was found in a folder.
    pub is_named: bool,
}

impl Input {
    pub fn name(&self) -> String {
        self.path.display().to_string()
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let limit = cuhip_image::MAX_IMAGE_BYTES as u64 + 1;
        let read = File::open(&self.path).and_then(|file| file.take(limit).read_to_end(&mut bytes));
        read.with_context(|| format!("cannot read {:?}", self.path))?;
        Ok(bytes)
    }
}

/// Each named file, and each file below a named folder that could hold kernels or call the driver.
pub fn expand(paths: &[PathBuf]) -> Result<Vec<Input>> {
    let (mut inputs, mut seen) = (Vec::new(), HashSet::new());
    for path in paths {
        if fs::metadata(path).with_context(|| format!("cannot read {path:?}"))?.is_dir() {
            walk(path, &mut seen, &mut inputs)?;
        } else {
            inputs.push(Input { path: path.clone(), is_named: true });
        }
    }
    ensure!(!inputs.is_empty(), "found no PTX, fat binary, program or library in {paths:?}");
    Ok(inputs)
}

/// `seen` holds devices and inodes, so a library counts once however many links it has.
fn walk(folder: &Path, seen: &mut HashSet<(u64, u64)>, inputs: &mut Vec<Input>) -> Result<()> {
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = entries.with_context(|| format!("cannot read {folder:?}"))?;
    entries.sort_by_cached_key(|path| (path.is_symlink(), path.clone()));
    for path in entries {
        let Ok(metadata) = fs::metadata(&path) else { continue };
        if metadata.is_dir() && !path.is_symlink() {
            walk(&path, seen, inputs)?;
        } else if metadata.is_file() && seen.insert((metadata.dev(), metadata.ino())) && is_candidate(&path) {
            inputs.push(Input { path, is_named: false });
        }
    }
    Ok(())
}

/// Source files are left out, since any C or C++ looks like kernel source. A file that cannot be read stays in, to be
/// reported.
fn is_candidate(path: &Path) -> bool {
    let mut head = Vec::new();
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ptx"))
        || File::open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head)).is_err()
        || cuhip_image::identify(&head).is_ok_and(|format| format != Format::Source)
}
