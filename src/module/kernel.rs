//! Kernels: a library's functions, apart from any context. `cuKernel*`.

use std::ffi::CString;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use once_cell::sync::OnceCell;

use super::attributes::{Attributes, check_cache_preference};
use super::code::{Description, write_parameter};
use super::function::{FUNCTIONS, Function, Launchable};
use super::library::Library;
use crate::device::{self, Device};
use crate::prelude::*;

pub(super) static KERNELS: Table<CUkernel, Kernel> = Table::new(Kind::Kernel);

/// How many contexts of one device can take turns launching a kernel without a lock.
const RECENT_CONTEXTS: usize = 4;

pub struct Kernel {
    pub(super) handle: CUkernel,
    library: Arc<Library>,
    name: CString,
    devices: Box<[OnDevice]>,
}

#[derive(Default)]
struct OnDevice {
    description: OnceCell<Description>,
    /// Handles of its functions, newest first. They are only hints, and are checked like any handle.
    recent: [AtomicU64; RECENT_CONTEXTS],
}

impl Kernel {
    pub(super) fn new(handle: CUkernel, library: Arc<Library>, name: &str) -> Self {
        let devices = device::all().iter().map(|_| OnDevice::default()).collect();
        Self { handle, library, name: CString::new(name).unwrap_or_default(), devices }
    }

    pub(super) fn description(&self, device: &Device) -> Result<&Description> {
        self.devices[device.ordinal as usize].description.get_or_try_init(|| {
            let code = self.library.code(device)?;
            Ok(code.compile(code.find(&self.name.to_string_lossy())?, super::variants::likely())?.0)
        })
    }

    #[inline]
    pub(super) fn function_in(&self, context: &Arc<Context>) -> Result<Pinned<Function>> {
        let recent = &self.devices[context.device.ordinal as usize].recent;
        let mut known = recent.iter().filter_map(|handle| FUNCTIONS.find(CUfunction::from_bits(handle.load(Relaxed))));
        known.find(|function| function.belongs_to(context)).map_or_else(|| self.look_up(context, recent), Ok)
    }

    #[cold]
    fn look_up(&self, context: &Arc<Context>, recent: &[AtomicU64]) -> Result<Pinned<Function>> {
        let module = self.library.module_in(context)?;
        let function = module.function(module.code.find(&self.name.to_string_lossy())?)?;
        recent.iter().fold(function.handle.bits(), |newer, place| place.swap(newer, Relaxed));
        Ok(function)
    }

    fn with_attributes<T>(&self, device: CUdevice, work: impl FnOnce(Attributes) -> Result<T>) -> Result<T> {
        let device = device::get(device)?;
        let settings = self.library.settings(&self.name.to_string_lossy(), device);
        work(Attributes { description: self.description(device)?, settings: &settings, device })
    }
}

pub fn get_attribute(
    _: &Call,
    value: Out<i32>,
    attribute: CUfunction_attribute,
    kernel: CUkernel,
    device: CUdevice,
) -> Result {
    value.write(KERNELS.get(kernel)?.with_attributes(device, |attributes| attributes.get(attribute))?)
}

pub fn set_attribute(
    _: &Call,
    attribute: CUfunction_attribute,
    value: i32,
    kernel: CUkernel,
    device: CUdevice,
) -> Result {
    KERNELS.get(kernel)?.with_attributes(device, |attributes| attributes.set(attribute, value))
}

pub fn set_cache_config(_: &Call, kernel: CUkernel, preference: CUfunc_cache, device: CUdevice) -> Result {
    KERNELS.get(kernel)?;
    device::get(device)?;
    check_cache_preference(preference)
}

pub fn get_function(call: &Call, out: Out<CUfunction>, kernel: CUkernel) -> Result {
    let function = KERNELS.get(kernel)?.function_in(&*call.context()?)?;
    out.write(Launchable::load(function)?.function().handle)
}

pub fn library(_: &Call, out: Out<CUlibrary>, kernel: CUkernel) -> Result {
    out.write(KERNELS.get(kernel)?.library.handle)
}

pub fn name(_: &Call, out: Out<*const c_char>, kernel: CUkernel) -> Result {
    require(kernel.bits() != 0, "the kernel is null")?;
    out.write(KERNELS.get(kernel)?.name.as_ptr())
}

pub fn parameter(call: &Call, kernel: CUkernel, index: usize, offset: Out<usize>, size: Out<usize>) -> Result {
    require(kernel != CUkernel::NULL, "the kernel is null")?;
    let kernel = KERNELS.get(kernel)?;
    let code = kernel.library.code(kernel.library.some_device(call))?;
    write_parameter(&code.parameters(code.find(&kernel.name.to_string_lossy())?), index, offset, size)
}
