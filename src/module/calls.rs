//! `cuModule*`.

use super::code::{Code, is_eager, symbol_name};
use super::function::Launchable;
use super::image::{Image, Unread};
use super::loaded::{MODULES, Module};
use super::options::JitOptions;
use crate::prelude::*;

fn load<'a>(call: &Call, out: Out<CUmodule>, mut jit: JitOptions, image: impl FnOnce() -> Result<Image<'a>>) -> Result {
    out.check()?;
    let context = call.context()?;
    let module = jit.record(|jit| {
        let image = image()?;
        let (code, objects) = Code::load(&image, &context.device.target()?, jit)?;
        Module::load(&context, Arc::new(code), &objects, None)
    })?;
    module.load_all_if_eager();
    out.write(module.handle)
}

pub fn load_file(call: &Call, out: Out<CUmodule>, path: In<c_char>) -> Result {
    load(call, out, JitOptions::default(), || Image::in_file(path))
}

pub fn load_data(call: &Call, out: Out<CUmodule>, image: Unread) -> Result {
    load(call, out, JitOptions::default(), || image.read())
}

pub fn load_data_with_options(call: &Call, out: Out<CUmodule>, image: Unread, jit: Result<JitOptions>) -> Result {
    load(call, out, jit?, || image.read())
}

/// A module's own context need not be current, but a fault in it is as sticky here as anywhere.
pub(super) fn usable(handle: CUmodule) -> Result<Pinned<Module>> {
    let module = MODULES.get(handle)?;
    module.context.check().map(|()| module)
}

pub fn unload(_: &Call, module: CUmodule) -> Result {
    let module = usable(module)?;
    if module.library.is_some() {
        return Err(Error::new(CUDA_ERROR_NOT_PERMITTED, "the module belongs to a library"));
    }
    module.unload().unwrap_or_else(|| Err(MODULES.invalid(module.handle, CUDA_ERROR_INVALID_HANDLE)))
}

pub fn get_function(_: &Call, out: Out<CUfunction>, module: CUmodule, name: In<c_char>) -> Result {
    let module = usable(module)?;
    out.check()?;
    let function = module.function(module.code.find(&symbol_name(&name)?)?)?;
    out.write(Launchable::load(function)?.function().handle)
}

pub fn function_count(_: &Call, count: Out<u32>, module: CUmodule) -> Result {
    count.write(MODULES.get(module)?.code.kernels().count() as u32)
}

pub fn enumerate_functions(_: &Call, out: Room<CUfunction>, module: CUmodule) -> Result {
    let module = MODULES.get(module)?;
    let functions = module.code.kernels().take(out.length()).map(|id| Ok(module.function(id)?.handle));
    out.fill(functions.collect::<Result<Vec<_>>>()?)
}

pub fn get_global(_: &Call, address: Out<CUdeviceptr>, size: Out<usize>, module: CUmodule, name: In<c_char>) -> Result {
    usable(module)?.variable(&symbol_name(&name)?)?.write(address, size)
}

pub fn loading_mode(_: &Call, mode: Out<CUmoduleLoadingMode>) -> Result {
    mode.write(if is_eager() { CU_MODULE_EAGER_LOADING } else { CU_MODULE_LAZY_LOADING })
}
