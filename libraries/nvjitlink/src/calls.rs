//! The functions of `nvJitLink.h`. Each buffer must be null, or have room for the size that its `_size` function gave.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use cuhip_host::nvidia;
use parking_lot::Mutex;

use crate::prelude::*;
use crate::{Link, NVIDIA, from_nvidia};

const VERSION_WITHOUT_LTO: (u32, u32) = (12, 0);

static LINKS: Table<nvJitLinkHandle, (nvJitLinkHandle, Mutex<Link>)> = Table::new(Kind::Link);

fn with(handle: nvJitLinkHandle, body: impl FnOnce(&mut Link) -> Result) -> Result {
    body(&mut LINKS.get(handle)?.1.lock())
}

pub fn version(_: &Call, major: Out<u32>, minor: Out<u32>) -> Result {
    let Some(library) = &*NVIDIA else {
        return major.write(VERSION_WITHOUT_LTO.0).and(minor.write(VERSION_WITHOUT_LTO.1));
    };
    // SAFETY: the types are those of nvJitLink.h, and the pointers are the caller's.
    unsafe { nvidia!(library, NVJITLINK_ERROR_INTERNAL, c"nvJitLinkVersion"(major => Out<u32>, minor => Out<u32>)) }
        .map_err(from_nvidia)
}

/// # Safety
/// The list must be null or have `count` strings.
pub unsafe fn create(_: &Call, out: Out<nvJitLinkHandle>, count: u32, options: Out<*const c_char>) -> Result {
    out.write(nvJitLinkHandle::NULL)?;
    // SAFETY: the caller's promise.
    let link = Link::new(unsafe { options.input().texts(count) }?)?;
    out.write(LINKS.insert(|handle| (handle, Mutex::new(link)))?.0)
}

pub fn destroy(_: &Call, place: Out<nvJitLinkHandle>) -> Result {
    let handle = place.read()?;
    LINKS.remove(handle).ok_or_else(|| LINKS.invalid(handle, NVJITLINK_ERROR_NULL_INPUT))?;
    place.write(nvJitLinkHandle::NULL)
}

/// # Safety
/// `data` must be null or have `size` bytes.
pub unsafe fn add_data(
    _: &Call,
    handle: nvJitLinkHandle,
    kind: nvJitLinkInputType,
    data: *const c_void,
    size: usize,
    name: In<c_char>,
) -> Result {
    require(!data.is_null(), "the data is null")?;
    // SAFETY: the caller's promise.
    let bytes = unsafe { In::new(data.cast::<u8>()).slice(size) }?;
    with(handle, |link| link.add(kind, name.text().unwrap_or(c"input").into(), bytes.to_vec()))
}

pub fn add_file(_: &Call, handle: nvJitLinkHandle, kind: nvJitLinkInputType, path: In<c_char>) -> Result {
    let path = path.text()?;
    with(handle, |link| match std::fs::read(OsStr::from_bytes(path.to_bytes())) {
        Ok(bytes) => link.add(kind, path.into(), bytes),
        Err(error) => Err(link.fail(NVJITLINK_ERROR_INVALID_INPUT, &format!("cannot read {path:?}: {error}"))),
    })
}

pub fn complete(_: &Call, handle: nvJitLinkHandle) -> Result {
    with(handle, Link::complete)
}

impl Link {
    fn image(&self) -> Result<Vec<u8>> {
        self.image.clone().ok_or(Error::new(NVJITLINK_ERROR_INTERNAL, "the link is not complete"))
    }

    fn error_log(&self) -> Result<Vec<u8>> {
        Ok([&self.errors[..], b"\0"].concat())
    }

    fn information_log(&self) -> Result<Vec<u8>> {
        Ok([&self.information[..], b"\0"].concat())
    }
}

/// Declares the two functions that give the size of a part, and then the part.
macro_rules! parts {
    ($($part:ident: $size:ident $get:ident,)*) => {$(
        pub fn $size(_: &Call, handle: nvJitLinkHandle, out: Out<usize>) -> Result {
            with(handle, |link| out.write(link.$part()?.len()))
        }

        pub unsafe fn $get(_: &Call, handle: nvJitLinkHandle, out: Out<c_char>) -> Result {
            // SAFETY: the caller vouches for the buffer.
            with(handle, |link| unsafe { out.write_bytes(&link.$part()?) })
        }
    )*};
}

parts! {
    image: image_size ptx,
    error_log: error_log_size error_log,
    information_log: information_log_size information_log,
}

pub unsafe fn cubin(call: &Call, handle: nvJitLinkHandle, out: *mut c_void) -> Result {
    // SAFETY: the caller vouches for the buffer.
    unsafe { ptx(call, handle, Out::new(out.cast())) }
}
