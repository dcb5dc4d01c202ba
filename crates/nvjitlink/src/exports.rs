//! The functions of `nvJitLink.h`. Its documentation binds the caller to pass pointers that are null or valid.
#![allow(non_snake_case, non_upper_case_globals)]

use std::ffi::{OsStr, c_char};
use std::os::unix::ffi::OsStrExt;

use cuhip_front::{Handles, Status, Strings, guarded, nvidia, text, write, write_bytes};

use crate::{INTERNAL, INVALID_INPUT, Link, NULL_INPUT, NVIDIA};

const VERSION_WITHOUT_LTO: (u32, u32) = (12, 0);

/// Tells this library from NVIDIA's.
#[unsafe(no_mangle)]
static cuhip_front: u8 = 0;

static LINKS: Handles<Link> = Handles::new();

fn with(handle: usize, body: impl FnOnce(&mut Link) -> Result<(), Status>) -> Result<(), Status> {
    LINKS.with(handle, body).unwrap_or(Err(NULL_INPUT))
}

fn terminated(log: &[u8]) -> Result<Vec<u8>, Status> {
    Ok([log, b"\0"].concat())
}

/// Exports each function under its own name, and under those that the header of each release turns it into.
macro_rules! export {
    ($(fn $name:ident $parameters:tt $body:block)*) => {$(
        export!(@each $name $parameters ["12_0" "12_1" "12_2" "12_3" "12_4" "12_5" "12_6" "12_8" "12_9" "13_0" "13_1"]);
        export!(@plain $name $parameters $body);
    )*};
    (@each $name:ident $parameters:tt [$($release:literal)*]) => {$(export!(@release $name $parameters $release);)*};
    (@release $name:ident ($($parameter:ident: $ty:ty),*) $release:literal) => {
        const _: () = {
            #[unsafe(export_name = concat!("__", stringify!($name), "_", $release))]
            unsafe extern "C" fn versioned($($parameter: $ty),*) -> Status {
                // SAFETY: it is the same function.
                unsafe { $name($($parameter),*) }
            }
        };
    };
    (@plain $name:ident ($($parameter:ident: $ty:ty),*) $body:block) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $ty),*) -> Status {
            #[allow(unused_unsafe)]
            // SAFETY: the caller passes what nvJitLink.h documents.
            guarded(INTERNAL, || unsafe { $body })
        }
    };
}

macro_rules! results {
    ($($size:ident $get:ident |$link:ident| $bytes:expr,)*) => {export! {$(
        fn $size(handle: usize, out: *mut usize) {
            with(handle, |$link| write(out, $bytes?.len()).ok_or(NULL_INPUT))
        }

        fn $get(handle: usize, out: *mut c_char) {
            with(handle, |$link| write_bytes(out, $bytes?.as_slice()).ok_or(NULL_INPUT))
        }
    )*}};
}

results! {
    nvJitLinkGetLinkedCubinSize nvJitLinkGetLinkedCubin |link| link.image.as_ref().ok_or(INTERNAL),
    nvJitLinkGetLinkedPtxSize nvJitLinkGetLinkedPtx |link| link.image.as_ref().ok_or(INTERNAL),
    nvJitLinkGetErrorLogSize nvJitLinkGetErrorLog |link| terminated(&link.errors),
    nvJitLinkGetInfoLogSize nvJitLinkGetInfoLog |link| terminated(&link.information),
}

export! {
    fn nvJitLinkVersion(major: *mut u32, minor: *mut u32) {
        match &*NVIDIA {
            Some(library) => nvidia!(library, INTERNAL, c"nvJitLinkVersion"(major => *mut u32, minor => *mut u32)),
            None => write(major, VERSION_WITHOUT_LTO.0).and(write(minor, VERSION_WITHOUT_LTO.1)).ok_or(NULL_INPUT),
        }
    }

    fn nvJitLinkCreate(out: *mut usize, count: u32, options: *const *const c_char) {
        write(out, 0).ok_or(NULL_INPUT)?;
        write(out, LINKS.insert(Link::new(Strings::read(options, count).ok_or(NULL_INPUT)?)?)).ok_or(NULL_INPUT)
    }

    fn nvJitLinkDestroy(handle: *mut usize) {
        let was_live = !handle.is_null() && LINKS.remove(*handle);
        was_live.then(|| *handle = 0).ok_or(NULL_INPUT)
    }

    fn nvJitLinkAddData(handle: usize, kind: i32, data: *const u8, size: usize, name: *const c_char) {
        let bytes = (!data.is_null()).then(|| std::slice::from_raw_parts(data, size).to_vec()).ok_or(NULL_INPUT)?;
        with(handle, |link| link.add(kind, text(name).unwrap_or(c"input".into()), bytes))
    }

    fn nvJitLinkAddFile(handle: usize, kind: i32, path: *const c_char) {
        let path = text(path).ok_or(NULL_INPUT)?;
        with(handle, |link| match std::fs::read(OsStr::from_bytes(path.as_bytes())) {
            Ok(bytes) => link.add(kind, path, bytes),
            Err(error) => Err(link.fail(INVALID_INPUT, &format!("cannot read {path:?}: {error}"))),
        })
    }

    fn nvJitLinkComplete(handle: usize) {
        with(handle, Link::complete)
    }
}
