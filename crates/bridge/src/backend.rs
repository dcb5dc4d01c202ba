//! The library below, whose functions are looked up when they are first called.

use std::ffi::{CStr, c_void};
use std::mem::ManuallyDrop;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering::Acquire, Ordering::Release};

use cuhip_boundary::{Error, Map, Status};
use libloading::os::unix::Library;

use crate::client::driver;
use crate::table::{Bytes, Reply};

/// Our driver, or one of AMD's libraries.
pub struct Backend {
    /// Empty for the driver.
    sonames: &'static [&'static str],
    packages: &'static [&'static str],
    opened: OnceLock<ManuallyDrop<Library>>,
}

impl Backend {
    /// For a library that stands on the public driver API.
    pub const fn driver() -> Self {
        Self::amd(&[], &[])
    }

    /// The first of `sonames` that the driver's ROCm has. `packages` are what to install otherwise.
    pub const fn amd(sonames: &'static [&'static str], packages: &'static [&'static str]) -> Self {
        Self { sonames, packages, opened: OnceLock::new() }
    }

    /// Whether the driver traces these calls by itself.
    #[inline(always)]
    pub fn is_driver(&self) -> bool {
        self.sonames.is_empty()
    }

    /// Loads it, unless that is done.
    pub fn load<S: Status>(&self) -> Result<&Library, Error<S>> {
        let driver = driver().map_err(Error::unsupported)?;
        if self.is_driver() {
            return Ok(&driver.library);
        }
        if let Some(library) = self.opened.get() {
            return Ok(library);
        }
        let mut why = Vec::new();
        for soname in self.sonames {
            why.clear();
            let handle = (driver.table.open)(Bytes::of(soname), Reply::to(&mut why));
            if !handle.is_null() {
                // SAFETY: the handle is the loader's, and is never closed.
                return Ok(self.opened.get_or_init(|| ManuallyDrop::new(unsafe { Library::from_raw(handle) })));
            }
        }
        Err(Error::unsupported(format!(
            "this needs AMD's {}. Install the package {} of the ROCm in use. ({})",
            self.sonames.join(" or "),
            self.packages.join(" or "),
            String::from_utf8_lossy(&why),
        )))
    }
}

/// One function of a backend.
pub struct Function {
    name: &'static CStr,
    address: AtomicPtr<c_void>,
}

impl Function {
    /// Not looked up yet.
    pub const fn new(name: &'static CStr) -> Self {
        Self { name, address: AtomicPtr::new(std::ptr::null_mut()) }
    }

    /// Its address, which is not null.
    #[inline(always)]
    pub fn address<S: Status>(&self, backend: &Backend) -> Result<*mut c_void, Error<S>> {
        let known = self.address.load(Acquire);
        if known.is_null() { self.look_up(backend) } else { Ok(known) }
    }

    #[cold]
    #[inline(never)]
    fn look_up<S: Status>(&self, backend: &Backend) -> Result<*mut c_void, Error<S>> {
        // SAFETY: the symbol is only read as an address.
        let found = unsafe { backend.load()?.get::<*mut c_void>(self.name.to_bytes_with_nul()) };
        let lacking = |_| Error::unsupported(format!("this needs {:?}, which the installed ROCm lacks", self.name));
        let address = *found.map_err(lacking)?;
        self.address.store(address, Release);
        Ok(address)
    }

    /// The error for a status other than success. Not cold, since polling programs get "not ready" all the time.
    #[inline(never)]
    pub fn failed<S: Status>(reason: &'static str, statuses: Map<S>, status: u32) -> Error<S> {
        match statuses.to_cuda(status) {
            Ok(code) if code == S::NOT_SUPPORTED => Error::unsupported(reason),
            Ok(code) => Error::new(code, reason),
            Err(unknown) => unknown,
        }
    }
}

/// Declares a backend's functions, each traced and with its status as a `Result`. The generator writes the calls of this.
#[macro_export]
macro_rules! functions {
    ($backend:ident, $status:ident, $map:path; $(fn $name:ident($($parameter:ident: $ty:ty),*) $(-> $returns:ty)?;)*) => {$(
        /// # Safety
        /// The arguments must be what the backend's function of this name requires.
        #[inline]
        pub unsafe fn $name($($parameter: $ty),*) -> Result<$crate::functions!(@or [$($returns)?] ()), ::cuhip_boundary::Error<Api>> {
            static FUNCTION: $crate::Function = $crate::Function::new(::cuhip_boundary::c_name(concat!(stringify!($name), "\0")));
            type Signature = unsafe extern "C" fn($($ty),*) -> $crate::functions!(@or [$($returns)?] u32);
            let address = FUNCTION.address::<Api>(&$backend)?;
            // SAFETY: the signature is that of the backend's header, and the caller vouches for the arguments.
            let result = unsafe { ::std::mem::transmute::<*mut ::std::ffi::c_void, Signature>(address)($($parameter),*) };
            $crate::functions!(@finish [$($returns)?] result, {
                if $crate::trace::is_on() && !$backend.is_driver() {
                    let arguments = ::cuhip_boundary::arguments!($($parameter: $ty),*);
                    $crate::trace::backend::<Api>(stringify!($name), arguments, stringify!($status), result);
                }
                let failed = || $crate::Function::failed(concat!(stringify!($name), " failed"), $map, result);
                if result == 0 { Ok(()) } else { Err(failed()) }
            })
        }
    )*};
    (@or [] $otherwise:ty) => { $otherwise };
    (@or [$returns:ty] $otherwise:ty) => { $returns };
    (@finish [] $result:ident, $checked:block) => { $checked };
    (@finish [$returns:ty] $result:ident, $checked:block) => { Ok($result) };
}
