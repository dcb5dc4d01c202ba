//! Turns the files and folders on a command line into a list of files.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::ops::{Deref, Range};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cuhip_image::Format;
use memmap2::{Mmap, UncheckedAdvice};

/// Enough to recognise a binary format, or PTX below a licence.
const HEAD_BYTES: u64 = 16 << 10;

pub struct Input {
    pub path: PathBuf,
    /// False if it was found in a folder.
    pub is_named: bool,
    pub bytes: u64,
}

/// A file's bytes. A library can be larger than the memory, so it is mapped.
pub enum Contents {
    Mapped(Mmap),
    Read(Vec<u8>),
}

impl Deref for Contents {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Mapped(map) => map,
            Self::Read(bytes) => bytes,
        }
    }
}

impl Contents {
    /// Where a part of these bytes lies.
    pub fn range_of(&self, part: &[u8]) -> Range<usize> {
        let start = part.as_ptr().addr() - self.as_ptr().addr();
        start..start + part.len()
    }

    /// Gives back the memory of what has been read so far.
    pub fn release(&self) {
        if let Self::Mapped(map) = self {
            // SAFETY: the mapping is read-only, so its pages come back with the same bytes.
            let _ = unsafe { map.unchecked_advise(UncheckedAdvice::DontNeed) };
        }
    }
}

impl Input {
    pub fn name(&self) -> String {
        self.path.display().to_string()
    }

    pub fn open(&self) -> Result<Contents> {
        self.read().with_context(|| format!("cannot read {:?}", self.path))
    }

    fn read(&self) -> Result<Contents> {
        let file = File::open(&self.path)?;
        // SAFETY: like a linker, we rely on nobody changing an input while we work on it.
        let contents = if let Some(Ok(map)) = (self.bytes != 0).then(|| unsafe { Mmap::map(&file) }) {
            Contents::Mapped(map)
        } else {
            let mut bytes = Vec::new();
            file.take(cuhip_image::MAX_IMAGE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
            Contents::Read(bytes)
        };
        cuhip_image::require_whole_text(&contents)?;
        Ok(contents)
    }
}

/// Each named file, and each file below a named folder that could hold kernels or call the driver.
pub fn expand(paths: &[PathBuf]) -> Result<Vec<Input>> {
    let (mut inputs, mut seen) = (Vec::new(), HashSet::new());
    for path in paths {
        let metadata = fs::metadata(path).with_context(|| format!("cannot read {path:?}"))?;
        if metadata.is_dir() {
            walk(path, &mut seen, &mut inputs);
        } else {
            inputs.push(Input { path: path.clone(), is_named: true, bytes: metadata.len() });
        }
    }
    ensure!(!inputs.is_empty(), "found no PTX, fat binary, program or library in {paths:?}");
    Ok(inputs)
}

/// `seen` holds devices and inodes, so a library counts once however many links it has.
fn walk(folder: &Path, seen: &mut HashSet<(u64, u64)>, inputs: &mut Vec<Input>) {
    let unreadable = |path: &Path| Input { path: path.into(), is_named: false, bytes: 0 };
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let Ok::<Vec<PathBuf>, _>(mut entries) = entries else { return inputs.push(unreadable(folder)) };
    entries.sort_by_cached_key(|path| (path.is_symlink(), path.clone()));
    for path in entries {
        match fs::metadata(&path) {
            Ok(it) if it.is_dir() && !path.is_symlink() => walk(&path, seen, inputs),
            Ok(it) if it.is_file() && seen.insert((it.dev(), it.ino())) && is_candidate(&path) => {
                inputs.push(Input { path, is_named: false, bytes: it.len() });
            }
            Err(error) if error.kind() == ErrorKind::PermissionDenied => inputs.push(unreadable(&path)),
            _ => {}
        }
    }
}

/// Source files are left out, since any C or C++ looks like kernel source. A file that cannot be read stays in, to be
/// reported.
fn is_candidate(path: &Path) -> bool {
    let mut head = Vec::new();
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ptx"))
        || File::open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head)).is_err()
        || cuhip_image::identify(&head).is_ok_and(|format| format != Format::Source)
}
