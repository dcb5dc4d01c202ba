//! The auditor (see `rtld-audit(7)`) that `cuhip run` names in `LD_AUDIT`. It makes the dynamic loader take our
//! libraries in place of NVIDIA's, however a program asks for them, and loads none that is not asked for. It also
//! sends the calls of a statically linked CUDA runtime to ours.
//!
//! Every process under `cuhip run` holds it, in a namespace of its own, and it runs before the program's C library is
//! ready. So it has no `std` or thread-local storage, and a heap only to redirect: the `bare` profile builds it. It
//! defines no hook for symbols, so the loader binds calls directly.

#![cfg_attr(panic = "abort", no_std)]

extern crate alloc;

#[cfg(panic = "abort")]
mod bare;
mod names;
mod path;
mod redirect;
mod static_tls;
mod swap;

use core::cell::UnsafeCell;
use core::ffi::{CStr, c_char, c_int, c_uint, c_void};

use redirect::Entries;
use static_tls::Startup;
use swap::Swaps;

/// The oldest version of the interface that has all our hooks.
const INTERFACE: c_uint = 1;
/// The loader has not yet searched for the name.
const LA_SER_ORIG: c_uint = 1;
/// The loader has finished adding or removing objects.
const LA_ACT_CONSISTENT: c_uint = 0;

/// The public start of the loader's record of an object.
#[repr(C)]
pub struct LinkMap {
    base: usize,
    name: *const c_char,
    dynamic: *const c_void,
    next: *const LinkMap,
    previous: *const LinkMap,
}

impl LinkMap {
    /// Empty for the program.
    fn path(&self) -> &CStr {
        // SAFETY: the loader gives each object a name, which lives as long as the record.
        unsafe { CStr::from_ptr(self.name) }
    }

    /// A path that opens the object's file.
    fn file(&self) -> &CStr {
        // SAFETY: `AT_EXECFN` is a C string that lives as long as the process.
        unsafe {
            match self.path() {
                path if !path.is_empty() => path,
                // The loader was itself started as the program.
                _ if libc::getauxval(libc::AT_BASE) == 0 => CStr::from_ptr(libc::getauxval(libc::AT_EXECFN) as _),
                _ => c"/proc/self/exe",
            }
        }
    }

    /// All objects of this one's namespace.
    fn namespace(&self) -> impl Iterator<Item = &Self> {
        use core::iter::successors;
        // SAFETY: the links are null or valid, and the loader's lock keeps them so during a hook.
        unsafe { successors(successors(Some(self), |map| map.previous.as_ref()).last(), |map| map.next.as_ref()) }
    }
}

struct State {
    swaps: Swaps,
    entries: Entries,
    /// Until the libraries that the program starts with are loaded.
    startup: Option<Startup>,
}

struct UnderLoaderLock(UnsafeCell<State>);

// SAFETY: only `state` reaches the contents.
unsafe impl Sync for UnderLoaderLock {}

/// # Safety
/// Only for the length of one hook. The loader calls those one at a time.
unsafe fn state() -> &'static mut State {
    static STATE: UnderLoaderLock =
        UnderLoaderLock(UnsafeCell::new(State { swaps: Swaps::NONE, entries: Entries::NONE, startup: None }));
    // SAFETY: the caller's promise.
    unsafe { &mut *STATE.0.get() }
}

/// glibc gives constructors the program's arguments and environment.
#[cfg_attr(not(test), unsafe(link_section = ".init_array"))]
#[used]
static START: unsafe extern "C" fn(c_int, *const *const c_char, *mut *const c_char) = start;

unsafe extern "C" fn start(_: c_int, arguments: *const *const c_char, environment: *mut *const c_char) {
    // SAFETY: this is a hook, and both lists are those that the kernel made. `dladdr` fills the record or fails.
    unsafe {
        let state = state();
        state.startup = Some(Startup::new(arguments, environment));
        let mut ourselves = core::mem::zeroed();
        if libc::dladdr(start as *const c_void, &mut ourselves) != 0 {
            let cxx_runtime = libc::getenv(c"CUHIP_CXX_RUNTIME".as_ptr()).as_ref().map(|text| CStr::from_ptr(text));
            state.swaps.set_up(CStr::from_ptr(ourselves.dli_fname), cxx_runtime.unwrap_or_default());
        }
    }
}

/// Accepts the loader's offer.
#[unsafe(no_mangle)]
pub extern "C" fn la_version(_: c_uint) -> c_uint {
    INTERFACE
}

/// Gives the file to try in place of `name`.
///
/// # Safety
/// Only the loader may call this. Each cookie is the record of its object, since we never change one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn la_objsearch(name: *const c_char, asker: &&LinkMap, stage: c_uint) -> *const c_char {
    // SAFETY: the caller's promise.
    let (swaps, wanted) = unsafe { (&mut state().swaps, CStr::from_ptr(name)) };
    let ours = if stage == LA_SER_ORIG { swaps.before_search(wanted, asker) } else { swaps.during_search() };
    ours.map_or(name, CStr::as_ptr)
}

/// Sees each object once it is mapped, and asks for none of its bindings.
///
/// # Safety
/// Only the loader may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn la_objopen(object: &LinkMap, namespace: libc::Lmid_t, _: *mut usize) -> c_uint {
    // SAFETY: the caller's promise.
    let State { swaps, entries, startup } = unsafe { state() };
    let Some(storage) = static_tls::storage_of(object.file()) else { return 0 };
    if let Some(startup) = startup.as_mut().filter(|_| !object.path().is_empty()) {
        startup.make_room_for(&storage);
    }
    if storage.p_align == cuhip_redirect::TLS_ALIGNMENT && namespace == libc::LM_ID_BASE {
        entries.redirect(object, object.file(), swaps.folder());
    }
    0
}

/// Notes the end of a round of loading.
///
/// # Safety
/// Only the loader may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn la_activity(_: *mut usize, activity: c_uint) {
    // SAFETY: the caller's promise.
    if let Some(startup) = unsafe { state() }.startup.take_if(|_| activity == LA_ACT_CONSISTENT) {
        startup.finish();
    }
}

/// Prints a line on standard error.
fn say(message: &str) {
    unsafe extern "C" {
        fn dprintf(file: c_int, format: *const c_char, ...) -> c_int;
    }
    // SAFETY: the format matches its arguments.
    unsafe { dprintf(libc::STDERR_FILENO, c"cuhip: %.*s\n".as_ptr(), message.len() as c_int, message.as_ptr()) };
}
