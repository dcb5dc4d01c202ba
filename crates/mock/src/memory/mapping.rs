//! Owned ranges of this process's address space.

use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};

use crate::abi::{Result, Status};

pub fn page_size() -> u64 {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

/// A file in memory, which other processes can map. `None` if the process's limits forbid it.
pub fn memory_file(len: u64) -> Option<File> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is room for the answer. Going over this limit would raise a signal.
    if unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) } != 0 || limit.rlim_cur < len {
        return None;
    }
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"cuhip-mock".as_ptr(), libc::MFD_CLOEXEC) };
    // SAFETY: the descriptor is new, so nothing else owns it.
    let file = (descriptor >= 0).then(|| unsafe { File::from_raw_fd(descriptor) })?;
    // The copy's number is above 2. A program that has closed a standard stream must not print into device memory.
    let file = if descriptor > libc::STDERR_FILENO { file } else { file.try_clone().ok()? };
    file.set_len(len).ok().map(|()| file)
}

/// Unmapped when dropped.
pub struct Mapping {
    start: u64,
    len: u64,
    shared: bool,
}

impl Mapping {
    /// Addresses at which any access from the host crashes. They start at `hint` if that is free.
    pub fn reserve(len: u64, hint: u64) -> Result<Self> {
        Self::new(hint, len, libc::PROT_NONE, None)
    }

    /// Zeroed memory.
    pub fn private(len: u64) -> Result<Self> {
        Self::new(0, len, libc::PROT_READ | libc::PROT_WRITE, None)
    }

    pub fn of_file(file: &File, offset: u64, len: u64) -> Result<Self> {
        Self::new(0, len, libc::PROT_READ | libc::PROT_WRITE, Some((file, offset)))
    }

    fn new(hint: u64, len: u64, protection: i32, file: Option<(&File, u64)>) -> Result<Self> {
        let (flags, descriptor, offset) = match file {
            Some((file, offset)) => (libc::MAP_SHARED, file.as_raw_fd(), offset as libc::off_t),
            None => (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE, -1, 0),
        };
        // SAFETY: without `MAP_FIXED`, no existing mapping is replaced.
        let start = unsafe { libc::mmap(hint as _, len as usize, protection, flags, descriptor, offset) };
        if start == libc::MAP_FAILED {
            return Err(Status::OUT_OF_RESOURCES);
        }
        Ok(Self { start: start as u64, len, shared: file.is_some() })
    }

    pub fn start(&self) -> u64 {
        self.start
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    /// Gives whole pages back to the system. They read as zero afterwards.
    pub fn discard(&self, offset: u64, len: u64) {
        assert!(offset + len <= self.len);
        let advice = if self.shared { libc::MADV_REMOVE } else { libc::MADV_DONTNEED };
        // SAFETY: the range lies within this mapping, and stays mapped.
        unsafe { libc::madvise((self.start + offset) as _, len as usize, advice) };
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this value owns the range.
        unsafe { libc::munmap(self.start as _, self.len as usize) };
    }
}
