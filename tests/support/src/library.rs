//! Loads the driver under test.

pub use std::ffi::{c_char, c_void};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

pub use cuhip_abi::*;
use libloading::Library;

use crate::recording;

static DIST: LazyLock<PathBuf> = LazyLock::new(|| {
    std::env::var_os("CUHIP_TEST_DIST").expect("these tests need a GPU or the mock: run `cargo xtask test`").into()
});

static DRIVER: LazyLock<Library> = LazyLock::new(|| {
    recording::install();
    // SAFETY: loading the driver does nothing by itself.
    unsafe { Library::new(dist().join("lib/libcuda.so.1")) }.unwrap()
});

/// The tree under test, with `bin/`, `include/` and `lib/`.
pub fn dist() -> &'static Path {
    &DIST
}

/// Whether the GPUs are mock ones.
pub fn is_mock() -> bool {
    std::env::var_os("CUHIP_MOCK_DEVICES").is_some()
}

/// Whether slow tests should do all their work.
pub fn is_full() -> bool {
    std::env::var_os("CUHIP_TEST_FULL").is_some()
}

/// The address of one of the driver's exports.
pub fn symbol(name: &str) -> *mut c_void {
    // SAFETY: the symbol is only read as an address.
    *unsafe { DRIVER.get::<*mut c_void>(name.as_bytes()) }.unwrap()
}

/// Declares functions that call the driver's symbols of the same names.
macro_rules! bind {
    ($(fn $name:ident($($parameter:ident: $ty:ty),*);)*) => {$(
        /// # Safety
        /// As for CUDA's function of this name.
        #[allow(non_snake_case, clippy::too_many_arguments)]
        pub unsafe fn $name($($parameter: $ty),*) -> CUresult {
            static ADDRESS: std::sync::LazyLock<usize> = std::sync::LazyLock::new(|| symbol(stringify!($name)) as usize);
            // SAFETY: the signature is that of CUDA's header, and the caller vouches for the arguments.
            let call = || unsafe {
                std::mem::transmute::<usize, unsafe extern "C" fn($($ty),*) -> CUresult>(*ADDRESS)($($parameter),*)
            };
            $crate::wiring::checked(stringify!($name), &[$($crate::wire::Word::of(&$parameter)),*], &call)
        }
    )*};
}
