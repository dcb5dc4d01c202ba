//! A loaded library's dynamic section: what it needs, what it imports, and its destructors.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Release};
use std::sync::{Mutex, PoisonError};

use libloading::os::unix::Library;

const DT_NEEDED: usize = 1;
const DT_PLTRELSZ: usize = 2;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;
const DT_FINI_ARRAYSZ: usize = 28;
/// How many of the first relocations name no symbol.
const DT_RELACOUNT: usize = 0x6fff_fff9;
/// `GLOB_DAT` and `JUMP_SLOT`: the relocations that fill a slot with a function's address.
const SLOT_KINDS: [u32; 2] = if cfg!(target_arch = "aarch64") { [1025, 1026] } else { [6, 7] };
const STT_FUNC: u8 = 2;

#[repr(C)]
struct Relocation {
    offset: usize,
    kind: u32,
    symbol: u32,
    addend: isize,
}

#[derive(Clone, Default)]
pub struct Object {
    path: PathBuf,
    base: usize,
    pub span: Range<usize>,
    /// The segments that the program may write.
    pub data: Vec<Range<usize>>,
    /// The part of those that the loader has made read-only.
    sealed: Range<usize>,
    dynamic: Range<usize>,
    /// The names of the libraries that it is linked against.
    pub needed: Vec<String>,
}

pub fn loaded() -> Vec<Object> {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, objects: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid record, whose object stays mapped meanwhile, and the vector that we gave it.
        unsafe { (*objects.cast::<Vec<Object>>()).push(Object::describe(&*info)) };
        0
    }
    let mut objects = Vec::<Object>::new();
    // SAFETY: `visit` gets the vector that it expects, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut objects).cast()) };
    objects
}

impl Object {
    /// # Safety
    /// The record must be the loader's, and its object mapped.
    unsafe fn describe(info: &libc::dl_phdr_info) -> Self {
        // SAFETY: the caller's promise.
        let (path, headers) = unsafe {
            (CStr::from_ptr(info.dlpi_name), std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()))
        };
        let (path, base) = (OsStr::from_bytes(path.to_bytes()).into(), info.dlpi_addr as usize);
        let mut object = Self { path, base, ..Self::default() };
        for header in headers {
            let start = base.wrapping_add(header.p_vaddr as usize);
            let range = start..start + header.p_memsz as usize;
            match header.p_type {
                libc::PT_LOAD => {
                    object.span = if object.span.is_empty() { start } else { object.span.start }..range.end;
                    object.data.extend((header.p_flags & libc::PF_W != 0).then_some(range));
                }
                libc::PT_GNU_RELRO => object.sealed = range,
                libc::PT_DYNAMIC => object.dynamic = range,
                _ => {}
            }
        }
        // SAFETY: the caller's promise, and each of these entries holds the offset of a name.
        unsafe {
            let names = object.entries(DT_NEEDED).map(|entry| object.name(*entry).to_string_lossy().into_owned());
            object.needed = names.collect();
        }
        object
    }

    pub fn file_name(&self) -> &str {
        self.path.file_name().and_then(OsStr::to_str).unwrap_or_default()
    }

    /// Waits until the library has finished loading, and keeps it for ever. It may be gone by now.
    pub fn pin(&self) -> Option<Pinned> {
        let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
        // SAFETY: RTLD_NOLOAD runs no initialiser.
        let handle = unsafe { Library::open(Some(&self.path), flags) }.ok()?;
        Some(Pinned { object: loaded().into_iter().find(|object| object.path == self.path)?, handle })
    }

    /// Where the values of the dynamic section's entries with this tag are. Like the next three, it needs the object mapped.
    unsafe fn entries(&self, tag: usize) -> impl Iterator<Item = *mut usize> {
        let entries = self.dynamic.clone().step_by(2 * size_of::<usize>()).map(|address| address as *mut usize);
        // SAFETY: the section is a list of tags and values.
        let tagged = entries.map(|entry| unsafe { (*entry, entry.add(1)) }).take_while(|&(found, _)| found != 0);
        tagged.filter(move |&(found, _)| found == tag).map(|(_, value)| value)
    }

    unsafe fn value(&self, tag: usize) -> usize {
        // SAFETY: the entry is in the section.
        unsafe { self.entries(tag).next().map_or(0, |value| *value) }
    }

    /// The loader turns offsets into addresses only where it can write the section.
    unsafe fn address(&self, tag: usize) -> usize {
        // SAFETY: the caller's promise.
        let value = unsafe { self.value(tag) };
        if self.span.contains(&value) { value } else { self.base.wrapping_add(value) }
    }

    unsafe fn name(&self, offset: usize) -> &CStr {
        // SAFETY: the offset is one that the object gives into its own table of names.
        unsafe { CStr::from_ptr((self.address(DT_STRTAB) + offset) as _) }
    }
}

/// A library that is loaded in full and can never be unloaded.
pub struct Pinned {
    pub object: Object,
    pub handle: Library,
}

impl Pinned {
    /// The address of each slot through which this library reaches a symbol, with that symbol and its name.
    fn slots(&self) -> impl Iterator<Item = (usize, &libc::Elf64_Sym, &CStr)> {
        let object = &self.object;
        // SAFETY: the object is mapped, and its tables have the sizes that it states.
        unsafe {
            let table = |start, size, skipped| {
                let first = object.address(start) as *const Relocation;
                (skipped..object.value(size) / size_of::<Relocation>()).map(move |index| &*first.add(index))
            };
            let symbols = object.address(DT_SYMTAB) as *const libc::Elf64_Sym;
            table(DT_JMPREL, DT_PLTRELSZ, 0)
                .chain(table(DT_RELA, DT_RELASZ, object.value(DT_RELACOUNT)))
                .filter(|relocation| SLOT_KINDS.contains(&relocation.kind))
                .map(move |relocation| (object.base + relocation.offset, &*symbols.add(relocation.symbol as usize)))
                .map(|(slot, symbol)| (slot, symbol, object.name(symbol.st_name as usize)))
        }
    }

    /// Makes this library's calls of the function `name` go to `replacement`.
    ///
    /// # Safety
    /// `replacement` must have that function's signature, and never be unloaded.
    pub unsafe fn redirect(&self, name: &CStr, replacement: *const c_void) -> io::Result<()> {
        let mut imports = self.slots().filter(|&(_, symbol, its_name)| symbol.st_shndx == 0 && its_name == name);
        // SAFETY: the slots are the library's own, and the caller vouches for the function.
        imports.try_for_each(|(slot, ..)| unsafe { self.write(slot, replacement as usize) })
    }

    /// Makes this library's calls of its own C functions stay inside it.
    pub fn bind_to_itself(&self) -> io::Result<()> {
        let mut own = self.slots().filter(|(_, symbol, name)| {
            symbol.st_shndx != 0 && symbol.st_info & 0xf == STT_FUNC && !name.to_bytes().starts_with(b"_")
        });
        // SAFETY: each slot gets the function that the library was linked with.
        own.try_for_each(|(slot, symbol, _)| unsafe { self.write(slot, self.object.base + symbol.st_value as usize) })
    }

    /// Leaves the loader no destructor of this library to run.
    pub fn drop_destructors(&self) -> io::Result<()> {
        // SAFETY: the object is mapped, and the loader reads this size only when it runs them.
        unsafe { self.object.entries(DT_FINI_ARRAYSZ).try_for_each(|size| self.write(size as usize, 0)) }
    }

    /// # Safety
    /// The word must be the library's, and may take this value at any time.
    unsafe fn write(&self, address: usize, value: usize) -> io::Result<()> {
        static UNSEALING: Mutex<()> = Mutex::new(());
        let _one_at_a_time = UNSEALING.lock().unwrap_or_else(PoisonError::into_inner);
        if !self.object.data.iter().any(|segment| segment.contains(&address)) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        // SAFETY: the page gets back the protection that the loader gave it. The word is aligned.
        unsafe {
            let page_bytes = libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let page = |address: usize| address / page_bytes * page_bytes;
            let is_sealed = (page(self.object.sealed.start)..page(self.object.sealed.end)).contains(&address);
            let protect = |access| match is_sealed && libc::mprotect(page(address) as _, page_bytes, access) != 0 {
                true => Err(io::Error::last_os_error()),
                false => Ok(()),
            };
            protect(libc::PROT_READ | libc::PROT_WRITE)?;
            AtomicUsize::from_ptr(address as _).store(value, Release);
            protect(libc::PROT_READ)
        }
    }
}
