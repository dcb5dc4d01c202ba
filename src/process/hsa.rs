//! The HSA runtime beneath HIP, and a way to stand between the two.

#![expect(unsafe_code, reason = "it finds C functions by name")]

use std::ffi::CStr;
use std::sync::OnceLock;

use libloading::os::unix::Library;

use crate::prelude::*;

pub const SUCCESS: u32 = 0;

/// `hsa_queue_t`.
#[repr(C)]
pub struct Queue {
    kind: u32,
    features: u32,
    packets: *mut c_void,
    doorbell: u64,
    pub size: u32,
}

/// A function of the runtime's, in whose place HIP calls one of ours.
pub struct Original<F>(&'static CStr, OnceLock<F>);

impl<F: Copy> Original<F> {
    pub const fn new(name: &'static CStr) -> Self {
        Self(name, OnceLock::new())
    }

    /// For one that is only called. Says whether it exists.
    ///
    /// # Safety
    /// `F` must be the function's type.
    pub unsafe fn find(&self) -> bool {
        // SAFETY: the caller's promise.
        unsafe { function(self.0) }.map(|function| self.1.get_or_init(|| function)).is_some()
    }

    /// # Safety
    /// As above.
    pub unsafe fn replace(&self, ours: F) {
        // SAFETY: `F` is a pointer to a function of this name's signature, and this library is never unloaded.
        let replaced = unsafe {
            let keep = |original| _ = self.1.set(std::mem::transmute_copy(&original));
            cuhip_rocm::resident::intercept_in_hip(self.0, std::mem::transmute_copy(&ours), keep)
        };
        if let Err(error) = replaced {
            log::warn!("a kernel's fault may hang or abort the program, since {:?} stays HIP's: {error}", self.0);
        }
    }

    /// For the replacement, which runs only once the original is known.
    #[inline]
    pub fn get(&self) -> F {
        *self.1.wait()
    }
}

/// # Safety
/// `F` must be the function's type.
pub unsafe fn function<F: Copy>(name: &CStr) -> Option<F> {
    // SAFETY: RTLD_NOLOAD runs no initialiser, and HIP keeps the library loaded. The caller vouches for the type.
    unsafe {
        let hsa = Library::open(Some("libhsa-runtime64.so.1"), libc::RTLD_NOW | libc::RTLD_NOLOAD).ok()?;
        hsa.get::<F>(name.to_bytes_with_nul()).ok().map(|function| *function)
    }
}
