//! AMD's disassembler, which comgr contains.

use std::ffi::{CStr, CString, c_char, c_int, c_void};

use crate::Error;
use crate::comgr::Comgr;

type Read = extern "C" fn(u64, *mut u8, u64, *mut c_void) -> u64;
type Print = extern "C" fn(*const c_char, *mut c_void);
type Annotate = extern "C" fn(u64, *mut c_void);
type Create = unsafe extern "C" fn(*const c_char, Read, Print, Annotate, *mut u64) -> c_int;
type Disassemble = unsafe extern "C" fn(u64, u64, *mut c_void, *mut u64) -> c_int;
type Destroy = unsafe extern "C" fn(u64) -> c_int;

/// Turns one processor's machine code into text.
pub struct Disassembler {
    handle: u64,
    disassemble: Disassemble,
    destroy: Destroy,
}

/// What the callbacks of one call share.
struct Exchange<'a> {
    code: &'a [u8],
    text: String,
}

impl Disassembler {
    /// A disassembler for a processor such as `gfx942`. This loads comgr.
    pub fn new(processor: &str) -> Result<Self, Error> {
        let comgr = Comgr::get()?;
        let unusable = |reason| Error::Unusable { path: comgr.path().to_owned(), reason };
        let library = comgr.library();
        // SAFETY: each type is the one that `amd_comgr.h` declares, and the library is never unloaded.
        let functions = (|| unsafe {
            Ok::<_, libloading::Error>((
                *library.get::<Create>(b"amd_comgr_create_disassembly_info\0")?,
                *library.get::<Disassemble>(b"amd_comgr_disassemble_instruction\0")?,
                *library.get::<Destroy>(b"amd_comgr_destroy_disassembly_info\0")?,
            ))
        })();
        let (create, disassemble, destroy) = functions.map_err(|error| unusable(error.to_string()))?;
        let unknown = || unusable(format!("it cannot disassemble for {processor:?}"));
        let isa = CString::new(format!("amdgcn-amd-amdhsa--{processor}")).map_err(|_| unknown())?;
        let mut handle = 0;
        // SAFETY: the name and the result outlive the call, and the callbacks are static.
        match unsafe { create(isa.as_ptr(), read, print, annotate, &raw mut handle) } {
            0 => Ok(Self { handle, disassemble, destroy }),
            _ => Err(unknown()),
        }
    }

    /// The text and the length in bytes of the instruction that `code` starts with, if it starts with one.
    pub fn instruction(&mut self, code: &[u8]) -> Option<(String, usize)> {
        let mut exchange = Exchange { code, text: String::new() };
        let mut size = 0;
        // SAFETY: the handle is live and not shared, and the callbacks use `exchange` only during the call.
        let status = unsafe { (self.disassemble)(self.handle, 0, (&raw mut exchange).cast(), &raw mut size) };
        (status == 0 && size != 0).then_some((exchange.text, size as usize))
    }
}

impl Drop for Disassembler {
    fn drop(&mut self) {
        // SAFETY: the handle is live.
        unsafe { (self.destroy)(self.handle) };
    }
}

extern "C" fn read(from: u64, to: *mut u8, size: u64, exchange: *mut c_void) -> u64 {
    // SAFETY: comgr passes back the pointer that `instruction` gave it.
    let exchange = unsafe { &*exchange.cast::<Exchange<'_>>() };
    let rest = exchange.code.get(from as usize..).unwrap_or_default();
    let count = rest.len().min(size as usize);
    // SAFETY: comgr's buffer holds `size` bytes.
    unsafe { to.copy_from_nonoverlapping(rest.as_ptr(), count) };
    count as u64
}

extern "C" fn print(text: *const c_char, exchange: *mut c_void) {
    // SAFETY: comgr passes a C string, and the pointer that `instruction` gave it.
    let (text, exchange) = unsafe { (CStr::from_ptr(text), &mut *exchange.cast::<Exchange<'_>>()) };
    exchange.text = text.to_string_lossy().trim().to_owned();
}

extern "C" fn annotate(_address: u64, _exchange: *mut c_void) {}
