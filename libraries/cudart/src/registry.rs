//! The kernels and variables that nvcc's start-up code registers, by their host addresses.
//!
//! A large program registers tens of thousands before `main`, so this only keeps the pointers that it is given.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::kernel_cache;
use crate::module::Module;
use crate::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Kernel,
    Variable,
}

#[derive(Clone)]
pub struct Entry {
    pub module: Arc<Module>,
    kind: Kind,
    /// The address of its name, which lasts as long as the module.
    name: usize,
}

impl Entry {
    pub fn name(&self) -> *const c_char {
        self.name as _
    }
}

struct Registered {
    module: Arc<Module>,
    addresses: Vec<usize>,
}

struct Registry {
    modules: FxHashMap<usize, Registered>,
    /// The linker merges the stubs of a template that several files use. The first that is still loaded serves.
    entries: FxHashMap<usize, SmallVec<[Entry; 1]>>,
}

static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    modules: FxHashMap::with_hasher(FxBuildHasher),
    entries: FxHashMap::with_hasher(FxBuildHasher),
});

fn unknown_module() -> Error {
    Error::new(cudaErrorInvalidResourceHandle, "the fat binary is not registered")
}

pub fn add_module(_: &Call, wrapper: *const c_void) -> Result<usize> {
    let module = Arc::new(Module::new(wrapper));
    let handle = Arc::as_ptr(&module) as usize;
    REGISTRY.lock().modules.insert(handle, Registered { module, addresses: Vec::new() });
    Ok(handle)
}

/// Each entry is usable as soon as it is added.
pub fn end_module(_: &Call) -> Result {
    Ok(())
}

pub fn remove_module(_: &Call, handle: usize) -> Result {
    let mut registry = REGISTRY.lock();
    let Registered { module, addresses } = registry.modules.remove(&handle).ok_or_else(unknown_module)?;
    for address in addresses {
        let Some(entries) = registry.entries.get_mut(&address) else { continue };
        entries.retain(|entry| !Arc::ptr_eq(&entry.module, &module));
        if entries.is_empty() {
            registry.entries.remove(&address);
        }
        kernel_cache::forget(address);
    }
    drop(registry);
    module.unload();
    Ok(())
}

pub fn add(handle: usize, address: usize, kind: Kind, name: *const c_char) -> Result {
    let Registry { modules, entries } = &mut *REGISTRY.lock();
    let Registered { module, addresses } = modules.get_mut(&handle).ok_or_else(unknown_module)?;
    addresses.push(address);
    entries.entry(address).or_default().push(Entry { module: module.clone(), kind, name: name as usize });
    Ok(())
}

pub fn add_kernel(_: &Call, module: usize, stub: *const c_void, name: In<c_char>) -> Result {
    add(module, stub as usize, Kind::Kernel, name.as_ptr())
}

pub fn add_variable(_: &Call, module: usize, shadow: *const c_void, name: In<c_char>) -> Result {
    add(module, shadow as usize, Kind::Variable, name.as_ptr())
}

pub fn add_managed(_: &Call, handle: usize, pointer: Out<*mut c_void>, name: In<c_char>) -> Result {
    pointer.check()?;
    module(handle)?.add_managed(pointer.as_ptr(), name.as_ptr());
    add(handle, pointer.as_ptr() as usize, Kind::Variable, name.as_ptr())
}

pub fn module(handle: usize) -> Result<Arc<Module>> {
    REGISTRY.lock().modules.get(&handle).map(|it| it.module.clone()).ok_or_else(unknown_module)
}

pub fn find(address: *const c_void, kind: Kind) -> Option<Entry> {
    REGISTRY.lock().entries.get(&(address as usize))?.iter().find(|entry| entry.kind == kind).cloned()
}

/// The stub and the handle of each kernel of this name that has been used.
pub fn used_kernels(name: &CStr) -> Vec<(usize, CUkernel)> {
    REGISTRY.lock().modules.values().filter_map(|it| it.module.used_kernel(name)).collect()
}
