//! Libraries: code that belongs to no context. `cuLibrary*`.

use std::collections::HashMap;

use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use super::attributes::Settings;
use super::code::{Code, Objects, is_eager, symbol_name};
use super::image::{Image, Unread};
use super::kernel::{KERNELS, Kernel};
use super::loaded::{Found, MODULES, Module, allocate_managed, on_device};
use super::options::JitOptions;
use super::variables::Managed;
use crate::device::{self, Device};
use crate::prelude::*;

static LIBRARIES: Table<CUlibrary, Library> = Table::new(Kind::Library);

pub struct Library {
    pub(super) handle: CUlibrary,
    /// For each device. GPUs of one kind share theirs, and a GPU that the image has nothing for has the reason.
    code: Vec<Result<Arc<Prepared>>>,
    managed: OnceCell<Vec<Arc<Managed>>>,
    /// By kernel and device.
    settings: Mutex<HashMap<(String, CUdevice), Arc<Settings>>>,
    /// `None` once the library is unloaded.
    members: Mutex<Option<Members>>,
}

struct Prepared {
    code: Arc<Code>,
    objects: Objects<'static>,
}

#[derive(Default)]
struct Members {
    kernels: HashMap<String, CUkernel>,
    modules: Vec<CUmodule>,
}

impl Library {
    fn prepared(&self, device: &Device) -> Result<&Prepared> {
        self.code[device.ordinal as usize].as_deref().map_err(Error::clone)
    }

    pub(super) fn code(&self, device: &Device) -> Result<&Code> {
        Ok(&self.prepared(device)?.code)
    }

    /// The device to answer for when a call names none: the current one, or else the first that has code.
    pub(super) fn some_device(&self, call: &Call) -> &'static Device {
        let current = call.thread.current().map(|context| context.device);
        let mut candidates = current.into_iter().chain(device::all());
        candidates.find(|device| self.prepared(device).is_ok()).or(current).unwrap_or(&device::all()[0])
    }

    pub(super) fn managed(&self, code: &Code) -> Result<Vec<Arc<Managed>>> {
        self.managed.get_or_try_init(|| allocate_managed(code)).cloned()
    }

    pub(super) fn settings(&self, kernel: &str, device: &Device) -> Arc<Settings> {
        let mut settings = self.settings.lock();
        settings.entry((kernel.into(), device.ordinal)).or_insert_with(|| Arc::new(Settings::new(None))).clone()
    }

    fn with_members<T>(&self, work: impl FnOnce(&mut Members) -> Result<T>) -> Result<T> {
        work(self.members.lock().as_mut().ok_or_else(|| LIBRARIES.invalid(self.handle, CUDA_ERROR_INVALID_HANDLE))?)
    }

    /// The library's module in `context`, which is loaded at the first call.
    pub(super) fn module_in(self: &Arc<Self>, context: &Arc<Context>) -> Result<Arc<Module>> {
        self.with_members(|Members { modules, .. }| {
            // A context that is reset or destroyed takes its module with it.
            modules.retain(|&module| MODULES.find(module).is_some());
            let mut live = modules.iter().filter_map(|&module| MODULES.find(module));
            if let Some(module) = live.find(|module| Arc::ptr_eq(&module.context, context)) {
                return Ok(Arc::clone(&module));
            }
            let Prepared { code, objects } = self.prepared(context.device)?;
            let module = Module::load(context, code.clone(), objects, Some(self.clone()))?;
            modules.push(module.handle);
            module.load_all_if_eager();
            Ok(module)
        })
    }

    fn kernel(self: &Arc<Self>, name: &str) -> Result<Pinned<Kernel>> {
        self.with_members(|Members { kernels, .. }| {
            if !kernels.contains_key(name) {
                kernels.insert(name.into(), KERNELS.insert(|handle| Kernel::new(handle, self.clone(), name))?.handle);
            }
            KERNELS.get(kernels[name])
        })
    }

    fn unload(&self) -> Result {
        let Some(Members { kernels, modules }) = self.members.lock().take() else { return Ok(()) };
        for kernel in kernels.into_values() {
            KERNELS.remove(kernel);
        }
        let mut outcome = Ok(());
        for module in modules.into_iter().filter_map(|module| MODULES.find(module)) {
            // Its context may have just been destroyed, and taken the module along.
            outcome = outcome.and(module.unload().unwrap_or(Ok(())));
        }
        outcome
    }
}

/// The image's code for each device.
fn prepare(image: Result<Image>, jit: &mut JitOptions) -> Vec<Result<Arc<Prepared>>> {
    let mut all: Vec<Result<Arc<Prepared>>> = Vec::new();
    for device in device::all() {
        let twin = device::all().iter().zip(&all).find(|(earlier, _)| earlier.architecture == device.architecture);
        let prepared = twin.map(|(_, prepared)| prepared.clone()).unwrap_or_else(|| {
            jit.record(|jit| {
                let (code, objects) = Code::load(image.as_ref().map_err(Error::clone)?, &device.target()?, jit)?;
                let objects = objects.into_iter().map(|object| object.into_owned().into()).collect();
                Ok(Arc::new(Prepared { code: Arc::new(code), objects }))
            })
        });
        all.push(prepared);
    }
    all
}

/// As on NVIDIA's driver, lazy loading reports a bad image when the library is first used.
fn load(call: &Call, out: Out<CUlibrary>, image: Result<Image>, mut jit: JitOptions) -> Result {
    out.check()?;
    let code = prepare(image, &mut jit);
    if is_eager() && code.iter().all(Result::is_err) {
        code[0].clone()?;
    }
    let (managed, settings, members) = (OnceCell::new(), Mutex::default(), Mutex::new(Some(Members::default())));
    let library = LIBRARIES.insert(|handle| Library { handle, code, managed, settings, members })?;
    // Initialising variables takes a copy and a wait, which are better spent now than in the first launch.
    if let Ok(context) = call.context()
        && let Ok(code) = library.code(context.device)
        && (is_eager() || code.ptx_modules().any(|module| !module.variables().is_empty()))
        && let Err(error) = library.module_in(&context)
    {
        LIBRARIES.remove(library.handle);
        return Err(error);
    }
    out.write(library.handle)
}

fn check_options(keys: List<CUlibraryOption>) -> Result {
    keys.get()?.iter().try_for_each(|&key| match key {
        // This only permits the driver to keep the caller's pointer.
        CU_LIBRARY_BINARY_IS_PRESERVED => Ok(()),
        CU_LIBRARY_HOST_UNIVERSAL_FUNCTION_AND_DATA_TABLE => {
            Err(Error::unsupported("unified function pointers need compute capability 9.0"))
        }
        _ => Err(Error::invalid_value("a library option is unknown")),
    })
}

pub fn load_data(
    call: &Call,
    out: Out<CUlibrary>,
    image: Unread,
    jit: Result<JitOptions>,
    keys: List<CUlibraryOption>,
) -> Result {
    image.check().and_then(|()| check_options(keys))?;
    load(call, out, image.read(), jit?)
}

pub fn load_file(
    call: &Call,
    out: Out<CUlibrary>,
    path: In<c_char>,
    jit: Result<JitOptions>,
    keys: List<CUlibraryOption>,
) -> Result {
    let jit = check_options(keys).and(jit)?;
    load(call, out, Ok(Image::in_file(path)?), jit)
}

pub fn unload(_: &Call, library: CUlibrary) -> Result {
    LIBRARIES.remove(library).ok_or_else(|| LIBRARIES.invalid(library, CUDA_ERROR_INVALID_HANDLE))?.unload()
}

pub fn get_kernel(call: &Call, out: Out<CUkernel>, library: CUlibrary, name: In<c_char>) -> Result {
    let (library, name) = (LIBRARIES.get(library)?, symbol_name(&name)?);
    out.check()?;
    let device = library.some_device(call);
    library.code(device)?.find(&name)?;
    let kernel = library.kernel(&name)?;
    // A kernel that cannot be compiled fails its own lookup.
    kernel.description(device)?;
    out.write(kernel.handle)
}

pub fn kernel_count(call: &Call, count: Out<u32>, library: CUlibrary) -> Result {
    let library = LIBRARIES.get(library)?;
    count.write(library.code(library.some_device(call))?.kernels().count() as u32)
}

pub fn enumerate_kernels(call: &Call, out: Room<CUkernel>, library: CUlibrary) -> Result {
    let library = LIBRARIES.get(library)?;
    let code = library.code(library.some_device(call))?;
    let kernels = code.kernels().take(out.length()).map(|id| Ok(library.kernel(code.name(id))?.handle));
    out.fill(kernels.collect::<Result<Vec<_>>>()?)
}

pub fn get_module(call: &Call, out: Out<CUmodule>, library: CUlibrary) -> Result {
    out.write(LIBRARIES.get(library)?.module_in(&*call.context()?)?.handle)
}

pub fn get_global(
    call: &Call,
    address: Out<CUdeviceptr>,
    size: Out<usize>,
    library: CUlibrary,
    name: In<c_char>,
) -> Result {
    LIBRARIES.get(library)?.module_in(&*call.context()?)?.variable(&symbol_name(&name)?)?.write(address, size)
}

pub fn get_managed(
    call: &Call,
    address: Out<CUdeviceptr>,
    size: Out<usize>,
    library: CUlibrary,
    name: In<c_char>,
) -> Result {
    let (library, wanted) = (LIBRARIES.get(library)?, symbol_name(&name)?);
    let device = library.some_device(call);
    let code = library.code(device)?;
    for (module, managed) in code.ptx_modules().zip(on_device(device, || library.managed(code))?) {
        if let Some(index) = module.variable_index(&wanted)
            && let Some(found) = managed.address(index)
        {
            return Found { address: found, size: module.variables()[index].size as usize, reference: None }
                .write(address, size);
        }
    }
    Err(code.not_found("managed variable", &wanted))
}
