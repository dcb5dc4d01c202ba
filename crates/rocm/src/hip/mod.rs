//! HIP's C API: its types, and a table of the functions that the loaded version has.

#[macro_use]
#[rustfmt::skip]
mod generated;

use std::ffi::{c_char, c_void};

use libloading::Library;

pub use generated::*;

macro_rules! function_table {
    ($(fn $name:ident($($parameter:ident: $ty:ty),*);)*) => {
        /// Each function of HIP, or `None` where this version lacks it.
        #[allow(missing_docs, non_snake_case)]
        pub struct Functions {
            $(pub $name: Option<unsafe extern "C" fn($($parameter: $ty),*) -> hipError_t>,)*
        }

        impl Functions {
            /// Looks up every function. `library` must never be unloaded.
            pub fn load(library: &Library) -> Self {
                let find = |name: &str| {
                    // SAFETY: the symbol is only read as an address.
                    unsafe { library.get::<*const c_void>(name.as_bytes()) }.map_or(std::ptr::null(), |symbol| *symbol)
                };
                // SAFETY: each address is null or that of the function whose signature the field has in HIP's header.
                #[allow(clippy::missing_transmute_annotations)]
                unsafe { Self { $($name: std::mem::transmute(find(concat!(stringify!($name), "\0"))),)* } }
            }
        }
    };
}

with_hip_functions!(function_table);

/// A HIP release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    /// As in 6.3.
    pub major: u32,
    /// As in 6.3.
    pub minor: u32,
}

impl Version {
    /// The oldest release that works.
    pub const OLDEST: Self = Self::new(6, 1);
    /// The newest major version whose layouts and constants are known.
    pub const NEWEST_MAJOR: u32 = 7;

    /// The release `major.minor`.
    pub const fn new(major: u32, minor: u32) -> Self {
        Self { major, minor }
    }

    /// Earlier pools ignore a size limit, and `hipFreeAsync` can deadlock with another thread's use of a stream.
    pub fn has_sound_pools(self) -> bool {
        self >= Self::new(6, 2)
    }

    /// Whether its virtual memory can be used.
    pub fn has_virtual_memory(self) -> bool {
        self >= Self::new(6, 2)
    }

    /// Whether importing physical memory takes the address of a descriptor, and not its number.
    pub fn takes_descriptors_by_pointer(self) -> bool {
        self < Self::new(7, 1)
    }

    /// Whether it reports a queue's error from later calls. Earlier releases abort the process.
    pub fn survives_queue_errors(self) -> bool {
        self.major >= 7
    }

    /// Decodes the answer of `hipRuntimeGetVersion`.
    pub fn from_number(number: i32) -> Self {
        let number = number.unsigned_abs();
        Self::new(number / 10_000_000, number / 100_000 % 100)
    }
}

impl std::fmt::Display for Version {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}
