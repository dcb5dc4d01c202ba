//! Finds the public functions of a CUDA runtime that nvcc has linked into a program or library.
//!
//! The auditor makes each of them jump to our runtime, and `cuhip check` says beforehand whether it can. The file's own
//! symbols give them. A stripped file is compared with each installed `libcudart_static.a`, whose symbols then serve.

#![no_std]

extern crate alloc;

mod archive;
mod file;
mod places;
mod symbols;

use alloc::string::String;
use alloc::vec::Vec;
use core::ffi::CStr;

use object::LittleEndian;
use object::elf::{FileHeader64, PT_DYNAMIC, PT_TLS, ProgramHeader64};
use object::read::elf::{FileHeader, ProgramHeader};

pub use file::Mapped;
pub use places::ARCHIVE_VARIABLE;

/// NVIDIA's runtime aligns its thread-local storage so, and nothing else that we have seen does.
pub const TLS_ALIGNMENT: u64 = 4096;
/// What each function has room for, at the least.
pub const ROOM_BYTES: u64 = 16;

type Header = FileHeader64<LittleEndian>;

/// A linked runtime.
pub struct Runtime {
    /// Of CUDA.
    pub major: u32,
    /// Every public function and its address in the file's own terms, in the order of those.
    pub functions: Vec<(String, u64)>,
}

/// Why a runtime must be left as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// Symbols are missing, and no installed archive is the one that was linked.
    Stripped,
    /// It is from CUDA 11 or earlier.
    TooOld,
}

fn segments(file: &[u8]) -> Option<&[ProgramHeader64<LittleEndian>]> {
    Header::parse(file).ok()?.program_headers(LittleEndian, file).ok()
}

fn segment(file: &[u8], kind: u32) -> Option<&ProgramHeader64<LittleEndian>> {
    segments(file)?.iter().find(|segment| segment.p_type(LittleEndian) == kind)
}

/// Whether the file may have a runtime. This reads only its first page.
pub fn may_have_runtime(file: &[u8]) -> bool {
    segment(file, PT_TLS).is_some_and(|storage| storage.p_align(LittleEndian) == TLS_ALIGNMENT)
}

/// Where the file has its dynamic section, which tells a loaded object from another file of its name.
pub fn dynamic_address(file: &[u8]) -> Option<u64> {
    Some(segment(file, PT_DYNAMIC)?.p_vaddr(LittleEndian))
}

/// All of the runtime in the file at `path`, or nothing.
pub fn find(file: &[u8], path: &CStr) -> Result<Runtime, Obstacle> {
    let by_archive = |archive: &alloc::ffi::CString| archive::functions_in(file, &Mapped::open(archive)?);
    let functions = symbols::public_functions(file).or_else(|| places::archives(path).iter().find_map(by_archive));
    let functions = functions.ok_or(Obstacle::Stripped)?;
    let has = |wanted: &str| functions.iter().any(|(name, _)| name == wanted);
    // CUDA 12 added the first of these names, and 13 removed both.
    match (has("cudaGetDeviceProperties_v2"), has("cudaThreadSynchronize")) {
        (true, _) => Ok(Runtime { major: 12, functions }),
        (false, false) => Ok(Runtime { major: 13, functions }),
        (false, true) => Err(Obstacle::TooOld),
    }
}
