//! Gets an image from the caller: from memory of unknown length or from a file, with a name for messages.

#![expect(unsafe_code, reason = "it reads the program's images, whose length only they tell")]

use std::borrow::Cow;
use std::cell::Cell;
use std::ffi::OsStr;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use cuhip_host::{environment, loader};
use cuhip_image::{Format, MAX_IMAGE_BYTES, Memory};

use crate::prelude::*;

const PAGE: usize = 4096;
/// Of a longer range only this many pages are tried, so that a large bundle is not read from disk for the check.
const MOST_PROBES: usize = 64;

pub struct Image<'a> {
    /// Its file, or the library or program that holds it.
    pub name: String,
    pub bytes: Cow<'a, [u8]>,
}

/// The caller's memory. It is probed before it is read, so that an image that was cut short gives an error.
struct Probed {
    start: usize,
    readable: Cell<usize>,
}

impl Memory for Probed {
    fn at_least(&self, length: usize) -> Option<&[u8]> {
        if length > self.readable.get() {
            let (known, end) = (self.start + self.readable.get(), self.start.checked_add(length)?);
            let step = ((end - known) / MOST_PROBES).max(PAGE);
            if !(known..end).rev().step_by(step).all(is_readable) {
                return None;
            }
            self.readable.set(end.checked_next_multiple_of(PAGE)? - self.start);
        }
        // SAFETY: the caller of the driver vouches for the image, and the rest of its last page is mapped with it.
        Some(unsafe { std::slice::from_raw_parts(self.start as *const u8, self.readable.get()) })
    }
}

/// Where a sandbox forbids the question, the answer is yes.
fn is_readable(address: usize) -> bool {
    // SAFETY: any byte is a valid `u8`.
    let byte = unsafe { cuhip_boundary::peek(address as *const u8) };
    byte.is_some() || std::io::Error::last_os_error().raw_os_error() != Some(libc::EFAULT)
}

/// An image in the program's memory that has not been looked at.
pub struct Unread(*const c_void);

/// # Safety
/// `image` must be null or point to an image that stays unchanged during the call.
pub unsafe fn at(_: &Call, image: *const c_void) -> Unread {
    Unread(image)
}

impl Unread {
    pub fn check(&self) -> Result {
        require(!self.0.is_null(), "the image is null")
    }

    pub fn read(&self) -> Result<Image<'_>> {
        // SAFETY: the promise made to `at`.
        unsafe { Image::in_memory(self.0) }
    }
}

/// What reads an input of the linker, whose size is given.
///
/// # Safety
/// `data` must be null or have `size` bytes that stay unchanged during the call.
pub unsafe fn sized<'a>(
    _: &'a Call,
    data: *mut c_void,
    size: usize,
    name: In<c_char>,
) -> impl FnOnce() -> Result<Image<'a>> {
    move || {
        require(!data.is_null() && size > 0, "the input is empty")?;
        // SAFETY: the caller's promise. The bytes of a wrapper hold the address of the image.
        unsafe {
            let bytes = In::new(data.cast::<u8>()).slice(size)?;
            if let Ok(Some(_)) = cuhip_image::wrapped_address(&bytes) {
                return Image::in_memory(data);
            }
            Ok(Image::new(name.text().map_or("<input>".into(), |name| name.to_string_lossy().into()), bytes.into()))
        }
    }
}

impl<'a> Image<'a> {
    /// # Safety
    /// `image` must be null or point to an image that stays unchanged for `'a`.
    unsafe fn in_memory(image: *const c_void) -> Result<Self> {
        require(!image.is_null(), "the image is null")?;
        let probed = |start| Probed { start, readable: Cell::new(0) };
        let invalid =
            |address, error| Error::new(CUDA_ERROR_INVALID_IMAGE, format!("{}: {error}", holder_of(address))).loud();
        let outer = image as usize;
        let wrapped = cuhip_image::wrapped_address(&probed(outer)).map_err(|error| invalid(outer, error))?;
        let start = wrapped.unwrap_or(outer);
        require(start != 0, "the fatbin wrapper points to nothing")?;
        let length = cuhip_image::extent(&probed(start)).map_err(|error| invalid(start, error))?;
        // SAFETY: the image is this long by its own account.
        Ok(Self::new(holder_of(start), unsafe { std::slice::from_raw_parts(start as *const u8, length) }.into()))
    }

    pub fn in_file(path: In<c_char>) -> Result<Self> {
        let path = Path::new(OsStr::from_bytes(path.text()?.to_bytes()));
        let name = path.display().to_string();
        let bytes = read(path).map_err(|error| {
            let code = match error.kind() {
                ErrorKind::FileTooLarge => CUDA_ERROR_INVALID_IMAGE,
                ErrorKind::OutOfMemory => CUDA_ERROR_OUT_OF_MEMORY,
                _ => CUDA_ERROR_FILE_NOT_FOUND,
            };
            Error { is_loud: error.kind() != ErrorKind::NotFound, ..Error::new(code, format!("{name}: {error}")) }
        })?;
        Ok(Self::new(name, bytes.into()))
    }

    pub fn new(name: String, bytes: Cow<'a, [u8]>) -> Self {
        let image = Self { name, bytes };
        if let Some(folder) = environment::variable("CUHIP_SAVE_MODULES") {
            image.save(Path::new(&folder));
        }
        image
    }

    /// Keeps a copy for a bug report. It is made before anything can refuse the image.
    fn save(&self, folder: &Path) {
        let extension = match cuhip_image::identify(&self.bytes) {
            Ok(Format::Ptx) => "ptx",
            Ok(Format::Source) => "cu",
            Ok(Format::Fatbin) => "fatbin",
            Ok(Format::Cubin) => "cubin",
            Ok(Format::Executable) => "hsaco",
            _ => "bin",
        };
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(&self.bytes);
        let path = folder.join(format!("{hash:016x}.{extension}"));
        if let Err(error) = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&path, &self.bytes)) {
            log::warn!("cannot save a module as {}: {error}", path.display());
        }
    }
}

fn read(path: &Path) -> std::io::Result<Vec<u8>> {
    let file = std::fs::File::open(path)?;
    let metadata = file.metadata()?;
    // A pipe or a device has no size, and may have no end.
    let limit = if metadata.is_file() { MAX_IMAGE_BYTES } else { 256 << 20 } as u64;
    let mut bytes = Vec::new();
    if metadata.len() <= limit {
        bytes.try_reserve_exact(metadata.len() as usize)?;
        if file.take(limit + 1).read_to_end(&mut bytes)? as u64 <= limit {
            return Ok(bytes);
        }
    }
    Err(std::io::Error::new(ErrorKind::FileTooLarge, format!("it is too large: the limit is {limit} bytes")))
}

/// The library or program that `address` lies in. Of an image on the heap, only the program is known.
fn holder_of(address: usize) -> String {
    let program = || std::env::current_exe().unwrap_or_default();
    match loader::object_at(address) {
        Some(object) if object.is_program() => object.mapped_path().unwrap_or_else(program).display().to_string(),
        Some(object) => object.path.display().to_string(),
        None => format!("<memory of {}>", program().file_name().unwrap_or_default().display()),
    }
}
