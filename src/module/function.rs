//! Functions: a kernel in one module. `cuFunc*`, and the lookup that every launch makes.

use std::ffi::{CStr, CString};
use std::ops::Deref;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use once_cell::sync::OnceCell;

use super::attributes::{Attributes, Settings, check_cache_preference};
use super::code::{Description, KernelId, write_parameter};
use super::kernel::KERNELS;
use super::loaded::Module;
use super::variants::{Runnable, Variants};
use crate::prelude::*;

pub(super) static FUNCTIONS: Table<CUfunction, Function> = Table::new(Kind::Function);

pub struct Function {
    pub handle: CUfunction,
    module: Arc<Module>,
    id: KernelId,
    name: CString,
    settings: Settings,
    loaded: OnceCell<(hipFunction_t, Description)>,
    variants: Variants,
    /// The handle of its library's kernel, once that has led to it.
    kernel: AtomicU64,
}

/// A function that HIP has loaded. It stays so while this exists.
pub struct Launchable {
    pub hip: hipFunction_t,
    function: Pinned<Function>,
}

impl Function {
    pub(super) fn new(handle: CUfunction, module: Arc<Module>, id: KernelId, settings: Settings) -> Self {
        Self {
            handle,
            name: module.code.c_name(id),
            variants: Variants::new(&module.context),
            module,
            id,
            settings,
            loaded: OnceCell::new(),
            kernel: AtomicU64::new(0),
        }
    }

    pub fn name(&self) -> &CStr {
        &self.name
    }

    pub fn context(&self) -> &Arc<Context> {
        &self.module.context
    }

    #[inline]
    pub(super) fn belongs_to(&self, context: &Context) -> bool {
        std::ptr::eq(&*self.module.context, context)
    }
}

impl Launchable {
    #[inline(always)]
    pub(super) fn load(function: Pinned<Function>) -> Result<Self> {
        let hip = function
            .loaded
            .get_or_try_init(|| function.module.load_kernel(function.id, function.variants.ordinary()))?
            .0;
        Ok(Self { hip, function })
    }

    /// The code for a launch with such blocks and this much dynamic shared memory, which must be within the function's limit.
    #[inline(always)]
    pub fn runnable(&self, block: &[u32; 3], shared_bytes: u32) -> Result<Runnable> {
        let Function { module, id, variants, .. } = &**self.function;
        variants.choose(module, *id, self, block, Runnable { hip: self.hip, shared_bytes })
    }

    /// Clone this to keep the code loaded beyond the call, as a graph must.
    pub fn function(&self) -> &Arc<Function> {
        &self.function
    }

    #[inline]
    pub fn max_dynamic_shared_bytes(&self) -> u32 {
        self.attributes().max_dynamic_shared_bytes()
    }

    #[inline]
    fn attributes(&self) -> Attributes<'_> {
        Attributes { description: self, settings: &self.function.settings, device: self.device() }
    }

    #[inline]
    pub(super) fn device(&self) -> &'static crate::device::Device {
        self.function.module.context.device
    }
}

impl Deref for Launchable {
    type Target = Description;

    #[inline]
    fn deref(&self) -> &Description {
        // It was loaded when this was made, so there is no wait.
        &self.function.loaded.wait().1
    }
}

/// What to launch in `context` for a function, or for a kernel that was cast to one.
/// After the first time this takes no lock and allocates nothing.
#[inline(always)]
pub fn resolve(handle: CUfunction, context: &Arc<Context>) -> Result<Launchable> {
    let function = in_any_context(handle, context)?;
    if !function.belongs_to(context) {
        return Err(Error::new(CUDA_ERROR_INVALID_HANDLE, "the function belongs to another context"));
    }
    Launchable::load(function)
}

/// The same lookup, but a function need not be one of `context`.
#[inline(always)]
pub(super) fn in_any_context(handle: CUfunction, context: &Arc<Context>) -> Result<Pinned<Function>> {
    match FUNCTIONS.find(handle) {
        Some(function) => Ok(function),
        None => of_kernel(handle, context),
    }
}

/// The runtime launches kernels. A hint spares it pinning one, which costs as much as the rest of the lookup.
#[inline(always)]
fn of_kernel(handle: CUfunction, context: &Arc<Context>) -> Result<Pinned<Function>> {
    static HINTS: [AtomicU64; 4096] = [const { AtomicU64::new(0) }; _];
    let hint = &HINTS[(handle.bits().wrapping_add(context.handle.bits() << 9) >> 4) as usize % HINTS.len()];
    let is_right =
        |function: &Pinned<Function>| function.kernel.load(Relaxed) == handle.bits() && function.belongs_to(context);
    match FUNCTIONS.find(CUfunction::from_bits(hint.load(Relaxed))) {
        Some(function) if is_right(&function) => Ok(function),
        _ => look_up_kernel(handle, context, hint),
    }
}

#[cold]
fn look_up_kernel(handle: CUfunction, context: &Arc<Context>, hint: &AtomicU64) -> Result<Pinned<Function>> {
    let kernel = KERNELS.find(CUkernel::from_bits(handle.bits()));
    let function = kernel.ok_or_else(|| FUNCTIONS.invalid(handle, CUDA_ERROR_INVALID_HANDLE))?.function_in(context)?;
    function.kernel.store(handle.bits(), Relaxed);
    hint.store(function.handle.bits(), Relaxed);
    Ok(function)
}

/// The context of a function, or null for anything else.
pub fn context_of(handle: CUfunction) -> CUcontext {
    FUNCTIONS.find(handle).map_or(CUcontext::NULL, |function| function.module.context.handle)
}

fn loaded(handle: CUfunction) -> Result<Launchable> {
    Launchable::load(FUNCTIONS.get(handle)?)
}

/// The newer calls take a null function for a bad value and not for a bad handle.
fn given(handle: CUfunction) -> Result<Pinned<Function>> {
    require(handle.bits() != 0, "the function is null")?;
    FUNCTIONS.get(handle)
}

pub fn get_attribute(_: &Call, value: Out<i32>, attribute: CUfunction_attribute, function: CUfunction) -> Result {
    value.check()?;
    value.write(loaded(function)?.attributes().get(attribute)?)
}

pub fn set_attribute(_: &Call, function: CUfunction, attribute: CUfunction_attribute, value: i32) -> Result {
    loaded(function)?.attributes().set(attribute, value)
}

pub fn set_cache_config(_: &Call, function: CUfunction, preference: CUfunc_cache) -> Result {
    FUNCTIONS.get(function)?;
    check_cache_preference(preference)
}

pub fn set_shared_memory_config(_: &Call, function: CUfunction, banks: CUsharedconfig) -> Result {
    FUNCTIONS.get(function)?;
    require(banks <= CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE, "the bank size is unknown")
}

pub fn module(_: &Call, module: Out<CUmodule>, function: CUfunction) -> Result {
    module.write(given(function)?.module.handle)
}

pub fn name(_: &Call, name: Out<*const c_char>, function: CUfunction) -> Result {
    name.write(given(function)?.name.as_ptr())
}

pub fn parameter(_: &Call, function: CUfunction, index: usize, offset: Out<usize>, size: Out<usize>) -> Result {
    let function = given(function)?;
    write_parameter(&function.module.code.parameters(function.id), index, offset, size)
}

pub fn is_loaded(_: &Call, state: Out<CUfunctionLoadingState>, function: CUfunction) -> Result {
    let is_loaded = FUNCTIONS.get(function)?.loaded.get().is_some();
    state.write(if is_loaded { CU_FUNCTION_LOADING_STATE_LOADED } else { CU_FUNCTION_LOADING_STATE_UNLOADED })
}

pub fn load(_: &Call, function: CUfunction) -> Result {
    loaded(function).map(drop)
}
