//! Which file the loader gets in place of the one that it was asked for.
//!
//! A library is ours if its soname lies beside the auditor, in the folder that `LD_AUDIT` names.

use core::ffi::CStr;

use crate::path::{Path, split};
use crate::{LinkMap, names};

/// A path with this before the file's name is never swapped. Our NVRTC opens NVIDIA's so.
const EXACT: &[u8] = b"/././";
/// A process holds one C++ runtime, and ROCm may need a newer one than the system has.
const CXX_RUNTIME: &CStr = c"libstdc++.so.6";

/// The buffers are here because a thread that calls `dlopen` may have little stack.
pub struct Swaps {
    folder: Path,
    cxx_runtime: Path,
    link: Path,
    file: Path,
    /// Whether `file` answers the search that is going on.
    is_deferred: bool,
}

impl Swaps {
    pub const NONE: Self = Self {
        folder: Path::EMPTY,
        cxx_runtime: Path::EMPTY,
        link: Path::EMPTY,
        file: Path::EMPTY,
        is_deferred: false,
    };

    pub fn set_up(&mut self, auditor: &CStr, cxx_runtime: &CStr) {
        self.folder.join(&[split(auditor).0]);
        self.cxx_runtime.join(&[cxx_runtime.to_bytes()]);
    }

    /// With its last slash.
    pub fn folder(&self) -> &[u8] {
        self.folder.get().to_bytes()
    }

    pub fn before_search(&mut self, wanted: &CStr, asker: &LinkMap) -> Option<&CStr> {
        self.is_deferred = false;
        self.find(wanted)?;
        // The loader must learn each name that a library is needed by, or it aborts when it checks symbol versions. For
        // a file that it has already, it learns only a name that it has searched for.
        self.is_deferred = split(wanted).0.is_empty() && asker.namespace().any(|it| it.path() == self.file.get());
        (!self.is_deferred).then(|| self.file.get())
    }

    pub fn during_search(&self) -> Option<&CStr> {
        self.is_deferred.then(|| self.file.get())
    }

    /// Puts our file for `wanted` in `file`.
    fn find(&mut self, wanted: &CStr) -> Option<()> {
        if wanted == CXX_RUNTIME {
            return self.file.resolve(self.cxx_runtime.get()).map(drop);
        }
        let (ours, (folder, mut name)) = (self.folder.get().to_bytes(), split(wanted));
        if !ours.starts_with(b"/") || !name.starts_with(b"lib") || folder.ends_with(EXACT) {
            return None;
        }
        // The `libcudart.so` of a toolkit is a link to the major version that its user expects.
        if !folder.is_empty()
            && name.ends_with(b".so")
            && let Some(target) = self.file.resolve(wanted)
        {
            name = split(target).1;
        }
        let [stem, suffix, major] = names::soname(name)?;
        let link = self.link.join(&[ours, stem, suffix, major])?;
        // SAFETY: the path is a C string. This one call answers for nearly all libraries.
        (unsafe { libc::access(link.as_ptr(), libc::F_OK) } == 0).then_some(())?;
        self.file.loadable(link).map(drop)
    }
}
