//! From what a program calls a kernel, a host stub or a handle, to the driver's handles and back.

use crate::prelude::*;
use crate::registry::{self, Kind};
use crate::{context, kernel_cache};

/// No address reaches this far, and all of the driver's handles do.
const FIRST_HANDLE: usize = 1 << 56;

/// What is not registered is left for the driver to judge.
#[inline]
pub fn kernel(_: &Call, given: *const c_void) -> Result<CUkernel> {
    if given as usize >= FIRST_HANDLE {
        return Ok(CUkernel(given as u64));
    }
    kernel_cache::get(given as usize).map_or_else(|| first_use(given), Ok)
}

#[cold]
fn first_use(stub: *const c_void) -> Result<CUkernel> {
    if stub.is_null() {
        return Err(Error::new(cudaErrorInvalidDeviceFunction, "the kernel is null"));
    }
    let Some(entry) = registry::find(stub, Kind::Kernel) else { return Ok(CUkernel(stub as u64)) };
    // SAFETY: the program registered this name.
    unsafe { entry.module.kernel(stub, entry.name()) }.inspect(|&kernel| kernel_cache::keep(stub as usize, kernel))
}

pub fn in_context(call: &Call, given: *const c_void) -> Result<CUfunction> {
    let kernel = kernel(call, given)?;
    // SAFETY: the output is valid to write.
    ask(|function| unsafe { cuKernelGetFunction(function, kernel) })
}

/// The stub of one of the driver's functions in `context`, if it has one.
pub fn stub_of(function: CUfunction, context: CUcontext) -> Result<Option<*mut c_void>> {
    // SAFETY: the outputs are valid to write, and the driver gives a terminated name.
    context::inside(context, || unsafe {
        let candidates = registry::used_kernels(CStr::from_ptr(ask(|name| cuFuncGetName(name, function))?));
        let is_it = |kernel| ask(|found| cuKernelGetFunction(found, kernel)).is_ok_and(|found| found == function);
        Ok(candidates.into_iter().find(|&(_, kernel)| is_it(kernel)).map(|(stub, _)| stub as _))
    })
}

fn registered(call: &Call, stub: *const c_void) -> Result<CUkernel> {
    registry::find(stub, Kind::Kernel).ok_or(Error::new(cudaErrorInvalidDeviceFunction, "no kernel has this stub"))?;
    kernel(call, stub)
}

pub fn get_kernel(call: &Call, out: Out<CUkernel>, stub: *const c_void) -> Result {
    out.check()?;
    out.write(registered(call, stub)?)
}

pub fn get(call: &Call, out: Out<CUfunction>, stub: *const c_void) -> Result {
    out.check()?;
    out.write(in_context(call, registered(call, stub)?.0 as _)?)
}

/// nvcc's code asks once and ignores a failure. Given the stub, each launch tries again and reports the true error.
pub fn handle_for_launches(call: &Call, out: Out<CUkernel>, stub: *const c_void) -> Result {
    out.write(context::bind(call).and_then(|()| kernel(call, stub)).unwrap_or(CUkernel(stub as u64)))
}

pub fn attributes(call: &Call, out: Out<cudaFuncAttributes>, given: *const c_void) -> Result {
    out.check()?;
    let function = in_context(call, given)?;
    // SAFETY: the output is valid to write.
    let get = |attribute| ask(|value| unsafe { cuFuncGetAttribute(value, attribute, function) });
    out.write(cudaFuncAttributes {
        sharedSizeBytes: get(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)? as usize,
        constSizeBytes: get(CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES)? as usize,
        localSizeBytes: get(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)? as usize,
        maxThreadsPerBlock: get(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        numRegs: get(CU_FUNC_ATTRIBUTE_NUM_REGS)?,
        ptxVersion: get(CU_FUNC_ATTRIBUTE_PTX_VERSION)?,
        binaryVersion: get(CU_FUNC_ATTRIBUTE_BINARY_VERSION)?,
        cacheModeCA: get(CU_FUNC_ATTRIBUTE_CACHE_MODE_CA)?,
        maxDynamicSharedSizeBytes: get(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)?,
        preferredShmemCarveout: get(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT)?,
        // The rest is about clusters, which compute capability 8.6 lacks.
        ..Default::default()
    })
}

pub fn parameter_count(call: &Call, given: *const c_void, out: Out<usize>) -> Result {
    let function = in_context(call, given)?;
    // SAFETY: both outputs are valid to write.
    out.write((0..).take_while(|&index| unsafe { cuFuncGetParamInfo(function, index, &mut 0, &mut 0) }.is_ok()).count())
}
