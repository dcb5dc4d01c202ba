//! Sends the calls of a statically linked CUDA runtime to ours.
//!
//! Before any code of an object runs, the start of each public function of its runtime becomes a jump through an
//! [`Entry`]. Our runtime is loaded by the first such jump, so a runtime that is never called costs nothing more.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::collections::btree_map::Entry as Slot;
use alloc::ffi::CString;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::ffi::{CStr, c_void};
use core::sync::atomic::{AtomicPtr, Ordering::Release};

use cuhip_redirect::{Mapped, ROOM_BYTES, Runtime};

use crate::path::Path;
use crate::{LinkMap, say};

const PAGE_BYTES: usize = 4096;
/// `cudaErrorNotSupported`.
const NOT_SUPPORTED: u32 = 801;

/// Where the calls of one function go.
#[repr(C)]
pub struct Entry {
    /// `first_call` until then. The jump reads it, so it comes first.
    target: AtomicPtr<c_void>,
    library: &'static CStr,
    name: CString,
}

/// All copies of a major share its entries, which outlive them.
pub struct Entries(BTreeMap<u32, Major>);

struct Major {
    library: &'static CStr,
    entries: BTreeMap<String, &'static Entry>,
}

impl Entries {
    pub const NONE: Self = Self(BTreeMap::new());

    /// `folder` has the names of our libraries. A runtime that is left alone gets the driver's message when it starts.
    pub fn redirect(&mut self, object: &LinkMap, path: &CStr, folder: &[u8]) -> Option<()> {
        let file = Mapped::open(path)?;
        let is_the_loaded_file =
            object.base.wrapping_add(cuhip_redirect::dynamic_address(&file)? as usize) == object.dynamic as usize;
        let Runtime { major, functions } = cuhip_redirect::find(&file, path).ok().filter(|_| is_the_loaded_file)?;
        let Major { library, entries } = match self.0.entry(major) {
            Slot::Occupied(slot) => slot.into_mut(),
            Slot::Vacant(slot) => {
                let link = CString::new([folder, format!("libcudart.so.{major}").as_bytes()].concat()).ok()?;
                let mut path = Path::EMPTY;
                slot.insert(Major { library: Box::leak(path.loadable(&link)?.into()), entries: BTreeMap::new() })
            }
        };
        let jump = |(name, address): (String, u64)| {
            let entry = *entries.entry(name).or_insert_with_key(|name| {
                let name = CString::new(name.as_str()).unwrap_or_default();
                Box::leak(Box::new(Entry { target: AtomicPtr::new(first_call as _), library, name }))
            });
            (object.base.wrapping_add(address as usize), entry)
        };
        // SAFETY: these are functions of the object, none of whose code has run yet.
        if unsafe { write_jumps(&functions.into_iter().map(jump).collect::<Vec<_>>()) }.is_none() {
            say(&format!(
                "this system forbids changing code in memory, so the CUDA runtime in {path:?} stays NVIDIA's"
            ));
        }
        Some(())
    }
}

/// Writes all of them, or none.
///
/// # Safety
/// The addresses must be in order, each with `ROOM_BYTES` of code that nothing is running.
unsafe fn write_jumps(jumps: &[(usize, &'static Entry)]) -> Option<()> {
    let start = jumps.first()?.0 & !(PAGE_BYTES - 1);
    let length = jumps.last()?.0 + ROOM_BYTES as usize - start;
    // SAFETY: the caller's promise. The pages stay executable, so a policy against that refuses before any change.
    unsafe {
        (libc::mprotect(start as _, length, libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC) == 0).then_some(())?;
        for &(address, entry) in jumps {
            // mov r11, ENTRY; jmp [r11]. No call passes anything in r11.
            let code =
                [&[0x49, 0xbb][..], &(core::ptr::from_ref(entry) as usize).to_le_bytes(), &[0x41, 0xff, 0x23]].concat();
            (address as *mut u8).copy_from_nonoverlapping(code.as_ptr(), code.len());
        }
        libc::mprotect(start as _, length, libc::PROT_READ | libc::PROT_EXEC);
    }
    Some(())
}

/// Looks the function up, and goes on to it with the caller's arguments. None of the runtime's is a float.
#[unsafe(naked)]
extern "C" fn first_call() {
    core::arch::naked_asm!(
        ".cfi_startproc",
        ".irp register, rax, rdi, rsi, rdx, rcx, r8, r9",
        "push \\register",
        ".cfi_adjust_cfa_offset 8",
        ".endr",
        "mov rdi, r11",
        "call {look_up}",
        "mov r11, rax",
        ".irp register, r9, r8, rcx, rdx, rsi, rdi, rax",
        "pop \\register",
        ".cfi_adjust_cfa_offset -8",
        ".endr",
        "jmp r11",
        ".cfi_endproc",
        look_up = sym look_up,
    )
}

/// This runs outside the loader's lock, on any thread, so it touches only the entry.
extern "C" fn look_up(entry: &Entry) -> *mut c_void {
    extern "C" fn lacking() -> u32 {
        NOT_SUPPORTED
    }
    // SAFETY: both names are C strings, and loading our runtime does nothing by itself. It belongs in the program's
    // namespace, not the auditor's.
    let (library, mut function) = unsafe {
        let library = libc::dlmopen(libc::LM_ID_BASE, entry.library.as_ptr(), libc::RTLD_NOW);
        (library, if library.is_null() { library } else { libc::dlsym(library, entry.name.as_ptr()) })
    };
    if library.is_null() {
        say(&format!("cannot load {:?}. Install cuhip again", entry.library));
        // SAFETY: the call has no preconditions. A hook that returns no status has no way to fail.
        unsafe { libc::abort() };
    }
    if function.is_null() {
        say(&format!("{:?} is newer than cuhip's CUDA runtime, so it is not supported", entry.name));
        function = lacking as _;
    }
    entry.target.store(function, Release);
    function
}
