//! Keeps programs running whose libraries have much thread-local storage, as jemalloc and ThreadSanitizer do.
//!
//! With an auditor, glibc fixes the size of each thread's static storage before it has seen the program's libraries.
//! They must then fit in a reserve of under 2 KiB. If they may not, we start the program again with a larger one. None
//! of its code has run by then.

use core::ffi::{CStr, c_char};
use core::{mem, ptr, slice};

use crate::path::Path;

/// What libraries may take of the usual reserve. The rest is for those that are opened later.
const SPARE_BYTES: usize = 1024;
const TUNABLES: &[u8] = b"GLIBC_TUNABLES=";
const RESERVE: &[u8] = b"glibc.rtld.optional_static_tls=";
const DEFAULT_RESERVE: usize = 512;
/// Starts the variable that we add, and says how much we added. glibc reads each such variable, and skips unknown names.
const OURS: &[u8] = b"GLIBC_TUNABLES=cuhip.added=";

pub struct Startup {
    arguments: *const *const c_char,
    environment: &'static mut [*const c_char],
    needed: usize,
}

impl Startup {
    /// # Safety
    /// Both must be the lists that the program was started with.
    pub unsafe fn new(arguments: *const *const c_char, environment: *mut *const c_char) -> Self {
        // SAFETY: the list ends in a null, and nobody else uses it until the program runs.
        let environment = unsafe {
            slice::from_raw_parts_mut(environment, (0..).take_while(|&at| !(*environment.add(at)).is_null()).count())
        };
        Self { arguments, environment, needed: 0 }
    }

    /// Does not return if the program must start again.
    pub fn make_room_for(&mut self, storage: &libc::Elf64_Phdr) {
        // The most that it can take, with its padding.
        self.needed = self.needed.saturating_add(storage.p_memsz.saturating_add(storage.p_align) as usize);
        if self.needed > SPARE_BYTES + self.added().unwrap_or(0) {
            self.start_again();
        }
    }

    /// Keeps the larger reserve from the program's children, whose threads would pay for it with their stacks.
    pub fn finish(self) {
        if self.added().is_some() {
            self.environment[self.environment.len() - 1] = c"CUHIP_INTERNAL_RESTARTED=1".as_ptr();
        }
    }

    fn variables(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        // SAFETY: each entry is a C string.
        self.environment.iter().map(|&variable| unsafe { CStr::from_ptr(variable) }.to_bytes())
    }

    fn added(&self) -> Option<usize> {
        number(self.variables().next_back()?.strip_prefix(OURS)?)
    }

    /// If this fails, the loader goes on with the reserve that it has.
    fn start_again(&self) -> Option<()> {
        let kept = self.environment.len() - usize::from(self.added().is_some());
        let settings = self.variables().take(kept).filter_map(|variable| variable.strip_prefix(TUNABLES));
        let reserves =
            settings.flat_map(|list| list.split(|&byte| byte == b':')).filter_map(|it| it.strip_prefix(RESERVE));
        let reserve = reserves.filter_map(number).last().unwrap_or(DEFAULT_RESERVE).checked_add(self.needed)?;
        let (mut variable, mut file, mut named) = ([0; 128], Path::EMPTY, Path::EMPTY);
        let program = file.resolve(c"/proc/self/exe")?;
        // SAFETY: the format matches its arguments, the new list has room for two more entries and is zeroed, and
        // `AT_EXECFN` is a C string.
        unsafe {
            // A loader that was itself started as the program has already taken its own arguments off the list.
            (libc::getauxval(libc::AT_BASE) != 0).then_some(())?;
            let format = c"GLIBC_TUNABLES=cuhip.added=%zu:glibc.rtld.optional_static_tls=%zu";
            libc::snprintf(variable.as_mut_ptr(), variable.len(), format.as_ptr(), self.needed, reserve);
            let list = ptr::NonNull::new(libc::calloc(kept + 2, size_of::<usize>()))?.cast::<*const c_char>().as_ptr();
            list.copy_from(self.environment.as_ptr(), kept);
            list.add(kept).write(variable.as_ptr());
            // The program keeps the name that it was started by, unless that is a script's.
            let started_as = CStr::from_ptr(libc::getauxval(libc::AT_EXECFN) as *const c_char);
            let path = if named.resolve(started_as) == Some(program) { started_as } else { program };
            libc::execve(path.as_ptr(), self.arguments, list);
        }
        None
    }
}

/// The value of one setting, up to the next.
fn number(text: &[u8]) -> Option<usize> {
    let digits = str::from_utf8(text.split(|&byte| byte == b':').next()?).ok()?;
    digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| usize::from_str_radix(hex, 16)).ok()
}

/// A file's segment of thread-local storage.
pub fn storage_of(library: &CStr) -> Option<libc::Elf64_Phdr> {
    // SAFETY: both headers are plain data, and each read is of its own size.
    unsafe {
        let file = Some(libc::open(library.as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC)).filter(|&file| file >= 0)?;
        let (mut header, mut segments): (libc::Elf64_Ehdr, [libc::Elf64_Phdr; 32]) = mem::zeroed();
        libc::pread(file, (&raw mut header).cast(), size_of_val(&header), 0);
        libc::pread(file, segments.as_mut_ptr().cast(), size_of_val(&segments), header.e_phoff as libc::off_t);
        libc::close(file);
        segments.into_iter().take(header.e_phnum.into()).find(|segment| segment.p_type == libc::PT_TLS)
    }
}
