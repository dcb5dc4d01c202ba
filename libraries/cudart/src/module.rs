//! A registered fat binary, which becomes one of the driver's libraries when something in it is first used.

use std::ffi::CString;
use std::sync::Arc;

use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::context;
use crate::prelude::*;
use crate::registry::{self, Kind};

/// What nvcc puts around a fat binary.
#[repr(C)]
#[derive(Clone, Copy)]
struct Wrapper {
    magic: u32,
    version: u32,
    image: *const c_void,
    /// After separable compilation, the fat binary of each source file, and then null. Only these have PTX.
    parts: *const *const c_void,
}

const MAGIC: u32 = 0x4662_43b1;
const WHOLE: u32 = 1;
const LINKED: u32 = 2;

pub struct Module {
    wrapper: usize,
    library: OnceCell<CUlibrary>,
    /// The addresses of each managed variable's host pointer and name.
    managed: Mutex<Vec<(usize, usize)>>,
    /// The stub and the handle of each kernel that has been used.
    used: Mutex<FxHashMap<CString, (usize, CUkernel)>>,
}

impl Module {
    pub fn new(wrapper: *const c_void) -> Self {
        Self { wrapper: wrapper as usize, library: OnceCell::new(), managed: Mutex::default(), used: Mutex::default() }
    }

    pub fn add_managed(&self, pointer: *mut *mut c_void, name: *const c_char) {
        self.managed.lock().push((pointer as usize, name as usize));
    }

    /// A context must be current.
    pub fn library(&self) -> Result<CUlibrary> {
        // SAFETY: nvcc's code registers a wrapper that lasts until it is unregistered.
        self.library.get_or_try_init(|| unsafe { load(self.wrapper as _) }).copied()
    }

    /// # Safety
    /// `name` must be a terminated string.
    pub unsafe fn kernel(&self, stub: *const c_void, name: *const c_char) -> Result<CUkernel> {
        let library = self.library()?;
        // SAFETY: the caller's promise. The driver refuses null.
        let (kernel, name) =
            unsafe { (ask(|kernel| cuLibraryGetKernel(kernel, library, name))?, CStr::from_ptr(name)) };
        self.used.lock().insert(name.into(), (stub as usize, kernel));
        Ok(kernel)
    }

    pub fn used_kernel(&self, name: &CStr) -> Option<(usize, CUkernel)> {
        self.used.lock().get(name).copied()
    }

    pub fn unload(self: Arc<Self>) {
        if let Some(&library) = self.library.get().filter(|_| !context::is_over()) {
            // SAFETY: the call takes no pointer. Nobody could act on a failure, and the driver logs it.
            let _ = unsafe { cuLibraryUnload(library) };
        }
    }
}

/// Host code calls this before it first touches a managed variable.
pub fn initialise(_: &Call, handle: usize) -> Result<c_char> {
    let module = registry::module(handle)?;
    let library = module.library()?;
    module.managed.lock().iter().try_for_each(|&(pointer, name)| {
        // SAFETY: the program registered this pointer to be filled, and this name.
        let address = unsafe {
            let address = ask(|address| cuLibraryGetManaged(address, null_mut(), library, name as _))?;
            (pointer as *mut u64).write_unaligned(address);
            address
        };
        // Host code names the variable by this address from now on.
        match registry::find(address as _, Kind::Variable) {
            Some(_) => Ok(()),
            None => registry::add(handle, address as usize, Kind::Variable, name as _),
        }
    })?;
    Ok(1)
}

/// # Safety
/// `wrapper` must be null or lead to a wrapper.
unsafe fn load(wrapper: *const Wrapper) -> Result<CUlibrary> {
    // SAFETY: the caller's promise.
    unsafe {
        let Wrapper { magic, version, parts, .. } = In::new(wrapper).read()?;
        if magic != MAGIC || version != LINKED || parts.is_null() || (*parts).is_null() {
            return load_image(wrapper.cast());
        }
        let link = ask(|link| cuLinkCreate_v2(0, null_mut(), null_mut(), link))?;
        let mut images = (0..).map(|index| *parts.add(index)).take_while(|image| !image.is_null());
        let added = images.try_for_each(|image| {
            // In a wrapper the driver finds the size and the file's name by itself.
            let mut part = Wrapper { magic, version: WHOLE, image, parts: null() };
            let (data, size) = ((&raw mut part).cast(), size_of::<Wrapper>());
            cuLinkAddData_v2(link, CU_JIT_INPUT_FATBINARY, data, size, null(), 0, null_mut(), null_mut())
        });
        let linked = added.and_then(|()| ask(|image| cuLinkComplete(link, image, null_mut())));
        let library = linked.and_then(|image| load_image(image));
        cuLinkDestroy(link).and(library)
    }
}

/// # Safety
/// `image` must lead to an image.
unsafe fn load_image(image: *const c_void) -> Result<CUlibrary> {
    // SAFETY: the caller's promise, and there are no options.
    ask(|library| unsafe { cuLibraryLoadData(library, image, null_mut(), null_mut(), 0, null_mut(), null_mut(), 0) })
}
