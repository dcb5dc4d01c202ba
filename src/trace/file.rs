//! The file that `CUHIP_TRACE` names.
//!
//! A program may close any descriptor and get its number back for a file of its own, as daemons do after a fork. So ours
//! is looked at before each write, and is never closed.

use std::fs::File;
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

pub struct TraceFile {
    path: PathBuf,
    identity: (u64, u64),
    descriptor: AtomicI32,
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
        Ok(Self { path: std::path::absolute(path)?, identity: identity(&file)?, descriptor: file.into_raw_fd().into() })
    }

    /// One write, so that threads and processes do not interleave.
    pub fn append(&self, line: &str) -> io::Result<()> {
        // SAFETY: the file is not closed here, and is written only once it is known to be ours.
        let mut file = ManuallyDrop::new(unsafe { File::from_raw_fd(self.descriptor.load(Relaxed)) });
        if identity(&file).ok() != Some(self.identity) {
            let again = open(&self.path, false)?;
            if identity(&again)? != self.identity {
                return Err(io::Error::other("its file has been replaced"));
            }
            file = ManuallyDrop::new(again);
            self.descriptor.store(file.as_raw_fd(), Relaxed);
        }
        file.write_all(line.as_bytes())
    }
}
