//! Paths, with no heap.

use core::ffi::CStr;

const CAPACITY: usize = libc::PATH_MAX as usize;

/// Room for any path.
pub struct Path([u8; CAPACITY]);

impl Path {
    pub const EMPTY: Self = Self([0; CAPACITY]);

    pub fn get(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.0).unwrap_or_default()
    }

    /// Becomes the parts, one after another, if they fit.
    pub fn join(&mut self, parts: &[&[u8]]) -> Option<&CStr> {
        let mut rest = &mut self.0[..CAPACITY - 1];
        for part in parts {
            rest.split_off_mut(..part.len())?.copy_from_slice(part);
        }
        if let Some(end) = rest.first_mut() {
            *end = 0;
        }
        Some(self.get())
    }

    /// Becomes the file that `path` leads to, if there is one.
    pub fn resolve(&mut self, path: &CStr) -> Option<&CStr> {
        // SAFETY: `realpath` writes at most `PATH_MAX` bytes.
        let resolved = unsafe { libc::realpath(path.as_ptr(), self.0.as_mut_ptr().cast()) };
        (!resolved.is_null()).then(|| self.get())
    }

    /// Becomes the name by which the loader is to open the file behind `link`.
    pub fn loadable(&mut self, link: &CStr) -> Option<&CStr> {
        // The loader expands words that start with `$`, and the link's path has none.
        if self.resolve(link)?.to_bytes().contains(&b'$') { self.join(&[link.to_bytes()]) } else { Some(self.get()) }
    }
}

/// The folder with its last slash, or nothing, and the file's name.
pub fn split(path: &CStr) -> (&[u8], &[u8]) {
    let path = path.to_bytes();
    path.split_at(path.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1))
}
