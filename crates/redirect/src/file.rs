//! Reads a file of any size, of which little is looked at.

use core::ffi::CStr;
use core::ops::Deref;
use core::ptr;

/// A file's bytes.
pub struct Mapped(*const [u8]);

impl Mapped {
    /// Nothing if the file is unreadable or empty.
    pub fn open(path: &CStr) -> Option<Self> {
        // SAFETY: the path is a C string, and the mapping is new and private.
        unsafe {
            let file = libc::open(path.as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC | libc::O_NONBLOCK);
            let size = usize::try_from(libc::lseek(file, 0, libc::SEEK_END)).unwrap_or(0);
            let start = libc::mmap(ptr::null_mut(), size, libc::PROT_READ, libc::MAP_PRIVATE, file, 0);
            libc::close(file);
            (start != libc::MAP_FAILED).then(|| Self(ptr::slice_from_raw_parts(start.cast(), size)))
        }
    }
}

impl Deref for Mapped {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the mapping lives as long as this.
        unsafe { &*self.0 }
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        // SAFETY: nothing borrows the mapping now.
        unsafe { libc::munmap(self.0.cast_mut().cast(), self.0.len()) };
    }
}
