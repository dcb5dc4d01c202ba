//! The macros that declare a C API's types in Rust.

/// An opaque value that a C API hands out.
pub trait Handle: Copy {
    /// The handle with these bits.
    fn from_bits(bits: u64) -> Self;
    /// The bits of this handle.
    fn bits(self) -> u64;
}

impl Handle for u64 {
    fn from_bits(bits: u64) -> Self {
        bits
    }

    fn bits(self) -> u64 {
        self
    }
}

/// Declares a C enum as an integer type, since a caller may pass any number.
#[macro_export]
macro_rules! enumeration {
    ($name:ident, $names:ident: $repr:ty { $($constant:ident = $value:literal,)* }) => {
        pub type $name = $repr;
        $(pub const $constant: $name = $value;)*
        pub const $names: &[(&std::ffi::CStr, i64)] = &[$(($crate::c_name(concat!(stringify!($constant), "\0")), $value),)*];
    };
}

#[doc(hidden)]
pub const fn c_name(terminated: &str) -> &std::ffi::CStr {
    match std::ffi::CStr::from_bytes_with_nul(terminated.as_bytes()) {
        Ok(name) => name,
        Err(_) => c"",
    }
}

/// Declares a pointer to an opaque struct as a number, which is never dereferenced.
#[macro_export]
macro_rules! handle {
    ($name:ident) => {
        #[repr(transparent)]
        #[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub u64);

        impl $name {
            pub const NULL: Self = Self(0);
        }

        impl $crate::Handle for $name {
            fn from_bits(bits: u64) -> Self {
                Self(bits)
            }

            fn bits(self) -> u64 {
                self.0
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                write!(f, "{:#x}", self.0)
            }
        }
    };
}

/// Declares a C struct or union, whose default is all zeros.
#[macro_export]
macro_rules! record {
    ($(#[$attribute:meta])* struct $name:ident { $($field:ident: $ty:ty,)* }) => {
        #[repr(C)]
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name { $(pub $field: $ty,)* }
        $crate::record!(@zeroed $name);
    };
    (union $name:ident { $($field:ident: $ty:ty,)* }) => {
        #[repr(C)]
        #[derive(Clone, Copy)]
        pub union $name { $(pub $field: $ty,)* }
        $crate::record!(@zeroed $name);

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("{ .. }")
            }
        }
    };
    (@zeroed $name:ident) => {
        // SAFETY: a record is plain data that owns nothing, and only `unsafe` code can follow its pointers.
        unsafe impl Send for $name {}
        // SAFETY: as above.
        unsafe impl Sync for $name {}

        impl Default for $name {
            #[inline]
            fn default() -> Self {
                // SAFETY: every member is a number, a raw pointer or an optional function, for which zero is valid.
                unsafe { std::mem::zeroed() }
            }
        }
    };
}

/// Asserts the size, the alignment and the member offsets of a record.
#[macro_export]
macro_rules! layout {
    ($name:ident: $size:literal, $align:literal; $($($field:ident).+ = $offset:literal,)*) => {
        assert!(size_of::<$name>() == $size && align_of::<$name>() == $align);
        $(assert!(std::mem::offset_of!($name, $($field).+) == $offset);)*
    };
}
