//! AMD's libraries as they lie in this process, where they stay whole until the kernel ends it.
//!
//! Their exit handlers wait for the GPU with no limit, and free what other threads and later handlers still use. Nothing
//! needs them: the kernel frees a GPU's resources as it does after `SIGKILL`. So none of them is left to run.

mod exit_list;
mod object;

use std::ffi::{CStr, c_int, c_void};
use std::sync::{Mutex, PoisonError};

use libloading::os::unix::Library;

use crate::Component;
use object::Object;

/// The runtime, the compiler and the maths libraries. Profilers are not here, since they write their results at exit.
const NAMES: &[&str] = &[
    "libMIOpen",
    "libamd_comgr",
    "libamdhip64",
    "libhipblas",
    "libhipblaslt",
    "libhipfft",
    "libhiprand",
    "libhiprtc",
    "libhipsolver",
    "libhipsparse",
    "libhsa-runtime64",
    "libhsakmt",
    "librccl",
    "librocblas",
    "librocfft",
    "librocrand",
    "librocsolver",
    "librocsparse",
];
pub(crate) const RCCL: &str = "librccl.so";
/// How the names of comgr's parts start. Others use these too, and then they may have output to flush at exit.
const COMPILER_PARTS: [&str; 3] = ["libLLVM", "libclang-cpp", "liblld"];

fn is_compiler_part(file_name: &str) -> bool {
    COMPILER_PARTS.iter().any(|start| file_name.starts_with(start))
}

fn is_amds(object: &Object) -> bool {
    object.file_name().split('.').next().is_some_and(|name| NAMES.contains(&name))
}

fn chosen_objects() -> Vec<Object> {
    let mut objects = object::loaded();
    let is_stranger = |object: &Object| !is_amds(object) && !is_compiler_part(object.file_name());
    let is_compiler_shared =
        objects.iter().any(|object| is_stranger(object) && object.needed.iter().any(|name| is_compiler_part(name)));
    objects.retain(|object| is_amds(object) || is_compiler_part(object.file_name()) && !is_compiler_shared);
    objects
}

/// Takes away the exit handlers and destructors of each of AMD's libraries that is loaded now, and those that it would
/// register later. Call it again after loading one.
pub fn spare_from_exit() {
    extern "C" fn register_nothing(_: *const c_void, _: *const c_void, _: *const c_void) -> c_int {
        0
    }
    /// Where each library starts that is dealt with.
    static SPARED: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    let spared = || SPARED.lock().unwrap_or_else(PoisonError::into_inner);

    let mut new = chosen_objects();
    new.retain(|object| !spared().contains(&object.span.start));
    // The loader's lock comes first, since a constructor may be the caller.
    let new: Vec<_> = new.iter().filter_map(Object::pin).collect();
    let mut spared = spared();
    for library in &new {
        // SAFETY: the function has the signature of `__cxa_atexit`.
        let redirected = unsafe { library.redirect(c"__cxa_atexit", register_nothing as *const c_void) };
        if let Err(error) = redirected.and_then(|()| library.drop_destructors()) {
            log::debug!("{} keeps its destructors: {error}", library.object.file_name());
        }
        spared.push(library.object.span.start);
    }
    if !new.is_empty()
        && let Err(error) = exit_list::strike(|owner| new.iter().any(|library| library.object.span.contains(&owner)))
    {
        log::warn!("ROCm's exit handlers stay, so exit may hang or crash while the GPU is in use: {error}");
    }
}

/// RCCL has NCCL's names, and calls them itself. The loader binds those calls to the first library with such a name,
/// which may be ours. This binds them to RCCL, if it is loaded.
pub(crate) fn keep_rccl_to_itself() -> std::io::Result<()> {
    let objects = object::loaded();
    let rccls = objects.iter().filter(|object| object.file_name().starts_with(RCCL));
    rccls.filter_map(Object::pin).try_for_each(|rccl| rccl.bind_to_itself())
}

/// Makes the loaded HIP call `replacement` for the function `name` of another library. `keep` first gets the original.
/// Nothing happens if there is no such function.
///
/// # Safety
/// `replacement` must have that function's signature, and never be unloaded.
pub unsafe fn intercept_in_hip(
    name: &CStr,
    replacement: *const c_void,
    keep: impl FnOnce(*const c_void),
) -> std::io::Result<()> {
    let objects = object::loaded();
    let mut hips = objects.iter().filter(|object| object.file_name().starts_with(Component::Hip.file_name()));
    let Some(hip) = hips.find_map(Object::pin) else { return Ok(()) };
    // As the loader does it: the global scope, and then what HIP needs.
    // SAFETY: the symbol is only read as an address.
    let find = |scope: &Library| unsafe { scope.get::<*const c_void>(name.to_bytes_with_nul()) }.ok().map(|code| *code);
    let Some(original) = find(&Library::this()).or_else(|| find(&hip.handle)) else { return Ok(()) };
    keep(original);
    // SAFETY: the caller's promise.
    unsafe { hip.redirect(name, replacement) }
}
