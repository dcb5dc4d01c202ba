//! Loads the libraries under test.

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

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

/// Whether the libraries are ours. The tests also run on NVIDIA's.
pub fn is_cuhip() -> bool {
    dist().join("bin/cuhip").exists()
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

/// The address of an export of any of our libraries, in its file for one major of CUDA.
pub fn library_symbol(library: &str, major: u32, name: &str) -> *mut c_void {
    let library = cuhip_catalog::named(library).unwrap();
    let soname = library.majors.iter().find(|it| it.number == major).unwrap().soname;
    LazyLock::force(&DRIVER);
    // SAFETY: loading one of our libraries does nothing by itself, and the symbol is only read as an address.
    unsafe {
        let opened = ManuallyDrop::new(Library::new(dist().join(library.folder).join(soname)).unwrap());
        *opened.get::<*mut c_void>(name.as_bytes()).unwrap()
    }
}

/// Declares functions that call a library's symbols of the same names.
#[macro_export]
macro_rules! bind {
    ($library:literal, $major:literal; $(fn $name:ident($($parameter:ident: $ty:ty),*) $(-> $returns:ty)?;)*) => {$(
        /// # Safety
        /// As for NVIDIA's function of this name.
        #[allow(non_snake_case, clippy::too_many_arguments, clippy::unused_unit)]
        pub unsafe fn $name($($parameter: $ty),*) -> $crate::bind!(@result $($returns)?) {
            static ADDRESS: std::sync::LazyLock<usize> =
                std::sync::LazyLock::new(|| $crate::library_symbol($library, $major, stringify!($name)) as usize);
            type Function = unsafe extern "C" fn($($ty),*) -> $crate::bind!(@result $($returns)?);
            // SAFETY: the signature is that of NVIDIA's header, and the caller vouches for the arguments.
            let call = || unsafe { std::mem::transmute::<usize, Function>(*ADDRESS)($($parameter),*) };
            $crate::bind!(@call $name [$($parameter)*] call $($returns)?)
        }
    )*};
    (@result) => { u32 };
    (@result $returns:ty) => { $returns };
    (@call $name:ident [$($parameter:ident)*] $call:ident) => {
        $crate::checked(stringify!($name), &[$($crate::Word::of(&$parameter)),*], &$call)
    };
    (@call $name:ident $parameters:tt $call:ident $returns:ty) => {{
        $crate::note("succeeded", stringify!($name));
        $call()
    }};
}
