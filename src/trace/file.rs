//! The file that `CUHIP_TRACE` names.
//!
//! A program may close any descriptor and get its number back for a file of its own, as daemons do after a fork. So ours
//! is looked at before each write, and is never closed.

use std::fs::File;
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use once_cell::race::OnceBox;

pub struct TraceFile {
    path: PathBuf,
    identity: (u64, u64),
    first: Opened,
}

/// A descriptor, and the one that took its place once it was lost. A lock might not survive a fork.
struct Opened(ManuallyDrop<File>, OnceBox<Opened>);

impl Opened {
    fn new(file: File) -> Self {
        Self(ManuallyDrop::new(file), OnceBox::new())
    }
}

fn identity(file: &File) -> io::Result<(u64, u64)> {
    file.metadata().map(|it| (it.dev(), it.ino()))
}

/// A copy of a descriptor is never one of the standard streams, which the program may have closed.
fn open(path: &Path, may_create: bool) -> io::Result<File> {
    File::options().append(true).create(may_create).open(path)?.try_clone()
}

impl TraceFile {
    pub fn create(path: PathBuf) -> io::Result<Self> {
        let file = open(&path, true)?;
        Ok(Self { path: std::path::absolute(path)?, identity: identity(&file)?, first: Opened::new(file) })
    }

    /// One write, so that threads and processes do not interleave.
    pub fn append(&self, line: &str) -> io::Result<()> {
        let mut last = &self.first;
        while let Some(next) = last.1.get() {
            last = next;
        }
        if identity(&last.0).ok() != Some(self.identity) {
            let again = open(&self.path, false)?;
            if identity(&again)? != self.identity {
                return Err(io::Error::other("its file has been replaced"));
            }
            last = last.1.get_or_init(|| Box::new(Opened::new(again)));
        }
        (&*last.0).write_all(line.as_bytes())
    }
}
