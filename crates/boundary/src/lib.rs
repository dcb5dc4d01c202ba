//! The C boundary of every cuhip library: pointers, handles, errors, the panic guard and tracing.
//!
//! It keeps no state, and knows neither CUDA nor ROCm. A library calls [`api!`] once, which gives it a type `Api` and
//! its own names for the types here. Its generated code implements [`Status`] for `Api` and declares the exports, and
//! the library implements [`Library`], which says what happens around each call.

mod convert;
mod declare;
mod error;
mod export;
mod handle;
mod map;
mod pointer;
pub mod trace;

pub use declare::{Handle, c_name};
pub use error::{Converts, Error, Status, require};
pub use export::{Library, Symbol, enter, refuse};
pub use handle::{Kind, Pinned, Recent, Table};
pub use map::Map;
pub use pointer::{In, Out, peek};

/// Declares `Api`, and the names that generated code expects. It takes the type that each function gets first.
#[macro_export]
macro_rules! api {
    ($call:ty) => {
        /// Stands for this library in the types of the C boundary.
        #[derive(Clone, Copy, Debug)]
        pub struct Api;

        pub type Error = $crate::Error<Api>;
        pub type Result<T = ()> = ::std::result::Result<T, Error>;
        pub type In<T> = $crate::In<T, Api>;
        pub type Out<T> = $crate::Out<T, Api>;
        #[allow(dead_code)]
        pub type Map = $crate::Map<Api>;

        /// Fails with the code for an invalid value unless `condition` holds.
        #[inline]
        #[allow(dead_code)]
        pub fn require(condition: bool, otherwise: &'static str) -> Result {
            $crate::require(condition, otherwise)
        }

        /// A size of a `_64` function, for a backend that takes fewer bits.
        #[allow(dead_code)]
        pub fn narrowed<T: TryFrom<i64>>(size: i64) -> Result<T> {
            T::try_from(size).map_err(|_| Error::unsupported("AMD's library takes only 32-bit sizes here"))
        }

        $crate::conversions!($call);
    };
}

#[cfg(test)]
#[derive(Clone, Copy, Debug)]
struct Sample;

#[cfg(test)]
impl Status for Sample {
    const TYPE: &str = "status";
    const INVALID_VALUE: u32 = 1;
    const INVALID_HANDLE: u32 = 2;
    const NOT_SUPPORTED: u32 = 3;
    const OUT_OF_MEMORY: u32 = 4;
    const INTERNAL: u32 = 5;

    fn constants(name: &str) -> trace::Constants {
        if name == Self::TYPE { &[(c"FINE", 0), (c"BAD_VALUE", 1)] } else { &[] }
    }
}
