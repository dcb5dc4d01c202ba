//! A module: code in one context, with its variables and the code objects that HIP has loaded for it.

#![expect(unsafe_code, reason = "it owns HIP's modules")]

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use cuhip_jit::CompiledKernel;
use cuhip_jit::ptx::{Opaque, Slot};
use parking_lot::Mutex;

use super::attributes::Settings;
use super::code::{Code, Description, KernelId, Unit, is_eager};
use super::function::{FUNCTIONS, Function, Launchable};
use super::library::Library;
use super::variables::{Managed, OnDevice};
use super::variants::{self, Form};
use crate::allocation::{self, Origin, Registration};
use crate::prelude::*;
use crate::{context, kernel_services, stream, thread};

pub static MODULES: Table<CUmodule, Module> = Table::new(Kind::Module);

pub struct Module {
    pub handle: CUmodule,
    pub context: Arc<Context>,
    pub code: Arc<Code>,
    pub library: Option<Arc<Library>>,
    /// Makes the variables known as memory that the program may copy.
    registered: Mutex<HashMap<u64, Registration>>,
    /// One for each unit of the code.
    units: Vec<Resident>,
    /// The code objects of the PTX kernels that have been looked up.
    kernels: Mutex<Vec<HipModule>>,
    /// `None` once the module is unloaded.
    functions: Mutex<Option<HashMap<KernelId, CUfunction>>>,
    /// Whether its kernels have ended, and none can be launched again.
    is_finished: AtomicBool,
}

enum Resident {
    Ptx { device: OnDevice, managed: Arc<Managed> },
    Native(HipModule),
}

struct HipModule(hipModule_t);

impl HipModule {
    /// Loads a checked code object on the selected device. HIP is done with the bytes when this returns.
    fn load(object: &[u8]) -> Result<Self> {
        let mut module = hipModule_t::default();
        // SAFETY: the output is valid to write, and every length in the object has been checked.
        let mut load = |bytes: &[u8]| unsafe { hipModuleLoadData(&mut module, bytes.as_ptr().cast()) };
        // HIP looks for the file behind the bytes, and fails if they are in a mapping whose file it cannot open.
        match load(object)
            .or_else(|error| if error.code == CUDA_ERROR_INVALID_VALUE { load(&Vec::from(object)) } else { Err(error) })
        {
            Ok(()) => Ok(Self(module)),
            Err(error) => {
                let why =
                    "HIP refused the code object. It may be for a newer ROCm, or use a symbol that it does not define";
                Err(Error::new(error.code, why).loud())
            }
        }
    }

    fn function(&self, description: &Description) -> Result<hipFunction_t> {
        let mut function = hipFunction_t::default();
        // SAFETY: the output is valid to write, the module is loaded, and the name is terminated.
        unsafe { hipModuleGetFunction(&mut function, self.0, description.name.as_ptr()) }.map(|()| function)
    }
}

impl Drop for HipModule {
    fn drop(&mut self) {
        // SAFETY: the module is ours, and none of its kernels is running.
        let _ = unsafe { hipModuleUnload(self.0) };
    }
}

impl Launchable {
    /// HIP's count of the blocks that one multiprocessor can hold at once.
    pub(super) fn blocks_in_hip(&self, threads: i32, shared_bytes: usize) -> Result<i32> {
        let mut blocks = 0;
        // SAFETY: the output is valid to write, and the function is loaded.
        let ask = || unsafe {
            hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(&mut blocks, self.hip, threads, shared_bytes)
        };
        on_device(self.device(), ask).map(|()| blocks)
    }
}

/// Runs `work` with the context's device selected, which HIP's module calls need on pain of an abort.
pub fn on_device<T>(device: &crate::device::Device, work: impl FnOnce() -> Result<T>) -> Result<T> {
    thread::with(|thread| {
        thread.select(device)?;
        let result = work();
        thread.current().map_or(Ok(()), |current| thread.select(current.device))?;
        result
    })
}

/// The managed variables of each PTX unit.
pub fn allocate_managed(code: &Code) -> Result<Vec<Arc<Managed>>> {
    code.ptx_modules().map(|module| Managed::new(module.variables()).map(Arc::new)).collect()
}

impl Module {
    /// `objects` has the bytes of each native unit of `code`.
    pub fn load(
        context: &Arc<Context>,
        code: Arc<Code>,
        objects: &[impl AsRef<[u8]>],
        library: Option<Arc<Library>>,
    ) -> Result<Arc<Self>> {
        let units = on_device(context.device, || {
            let managed = library.as_ref().map_or_else(|| allocate_managed(&code), |library| library.managed(&code))?;
            let (mut managed, mut objects) = (managed.into_iter(), objects.iter());
            let resident = |unit: &Unit| match unit {
                Unit::Ptx(module) => Some(Resident::ptx(context, module.variables(), managed.next()?)),
                Unit::Native(_) => Some(HipModule::load(objects.next()?.as_ref()).map(Resident::Native)),
            };
            code.units.iter().map_while(resident).collect::<Result<_>>()
        })?;
        let (context, kernels, functions) = (context.clone(), Mutex::default(), Mutex::new(Some(HashMap::new())));
        let module = MODULES.insert(|handle| Self {
            handle,
            context,
            code,
            library,
            registered: Mutex::default(),
            units,
            kernels,
            functions,
            is_finished: AtomicBool::new(false),
        })?;
        for (unit, code) in module.code.units.iter().enumerate() {
            let variables = if let Unit::Ptx(code) = code { code.variables() } else { &[] };
            for variable in variables.iter().filter(|variable| !variable.managed) {
                module.ptx_variable(unit, &variable.name).map(|found| module.register(found));
            }
        }
        if module.code.ptx_modules().any(|code| code.may_fault()) {
            variants::expect_faults(&module.context);
        }
        // A context that was destroyed meanwhile has not seen this module.
        module.context.check().inspect_err(|_| drop(module.unload()))?;
        Ok(module)
    }

    /// The one function for a kernel. This does not load it.
    pub fn function(self: &Arc<Self>, id: KernelId) -> Result<Pinned<Function>> {
        let mut functions = self.functions.lock();
        let functions = functions.as_mut().ok_or_else(|| MODULES.invalid(self.handle, CUDA_ERROR_INVALID_HANDLE))?;
        if let Some(&handle) = functions.get(&id) {
            return FUNCTIONS.get(handle);
        }
        let inherited = self.library.as_ref().map(|library| library.settings(self.code.name(id), self.context.device));
        let function = FUNCTIONS.insert(|handle| Function::new(handle, self.clone(), id, Settings::new(inherited)))?;
        functions.insert(id, function.handle);
        FUNCTIONS.get(function.handle)
    }

    /// A kernel that cannot be loaded fails only its own lookup.
    pub fn load_all_if_eager(self: &Arc<Self>) {
        if is_eager() {
            for id in self.code.kernels().filter(|id| !self.code.failed.contains(id)) {
                let _ = self.function(id).and_then(Launchable::load);
            }
        }
    }

    /// Compiles a kernel if need be, and has HIP load it. Nothing is copied and no stream is waited for.
    pub fn load_kernel(&self, id: KernelId, form: Form) -> Result<(hipFunction_t, Description)> {
        let (description, compiled) = self.code.compile(id, form.variant)?;
        let function = on_device(self.context.device, || match (&self.units[id.unit], compiled) {
            (Resident::Native(module), _) => module.function(&description),
            (_, Some(compiled)) => self.load_compiled(id, &compiled, &description, form),
            _ => Err(Error::new(CUDA_ERROR_UNKNOWN, "a PTX kernel has no code")),
        })?;
        Ok((function, description))
    }

    fn load_compiled(
        &self,
        id: KernelId,
        compiled: &CompiledKernel,
        description: &Description,
        form: Form,
    ) -> Result<hipFunction_t> {
        let mut object = compiled.code_object(|slot| match slot {
            Slot::FarShared => kernel_services::far_shared_address(&self.context),
            Slot::DynamicSharedBytes => Ok(form.shared_bytes.into()),
            Slot::RuntimeBlock => kernel_services::block_address(&self.context, description.needs.heap),
            Slot::Variable(name) => {
                let variable = self.ptx_variable(id.unit, name);
                variable.map(|found| found.address).ok_or_else(|| self.code.not_found("variable", name))
            }
        })?;
        if let Some(bytes) = form.stack_bytes {
            let bytes = (description.metadata.scratch_bytes + bytes)
                .next_multiple_of(16)
                .min(description.needs.most_private_bytes);
            cuhip_image::amd::fix_stack_size(object.to_mut(), bytes).map_err(cuhip_jit::Error::from)?;
        }
        let module = HipModule::load(&object)?;
        let function = module.function(description)?;
        self.kernels.lock().push(module);
        Ok(function)
    }

    fn ptx_variable(&self, unit: usize, name: &str) -> Option<Found> {
        let (Unit::Ptx(module), Resident::Ptx { device, managed }) = (&self.code.units[unit], &self.units[unit]) else {
            return None;
        };
        let index = module.variable_index(name)?;
        let variable = &module.variables()[index];
        let address = device.address(index).or(managed.address(index))?;
        Some(Found { address, size: variable.size as usize, reference: variable.reference })
    }

    fn register(&self, found: Found) -> Found {
        let register = || {
            allocation::register(Some(&self.context), self.context.device, found.address, found.size, Origin::Variable)
        };
        self.registered.lock().entry(found.address).or_insert_with(register);
        found
    }

    pub fn variable(&self, name: &str) -> Result<Found> {
        for (index, units) in self.code.units.iter().zip(&self.units).enumerate() {
            if let Some(found) = self.ptx_variable(index, name).filter(|found| found.reference.is_none()) {
                return Ok(found);
            }
            if let (Unit::Native(object), Resident::Native(module)) = units
                && object.variables.iter().any(|variable| variable.name == name)
            {
                let (mut address, mut size) = (std::ptr::null_mut(), 0);
                let name = CString::new(name).unwrap_or_default();
                // SAFETY: the outputs are valid to write, the module is loaded, and the name is terminated.
                let ask = || unsafe { hipModuleGetGlobal(&mut address, &mut size, module.0, name.as_ptr()) };
                return on_device(self.context.device, ask)
                    .map(|()| self.register(Found { address: address as u64, size, reference: None }));
            }
        }
        require(self.code.find(name).is_err(), "that is a kernel, not a variable")?;
        Err(self.code.not_found("variable", name))
    }

    /// The address of the image that a texture or surface reference stands for.
    pub fn reference(&self, name: &str, kind: Opaque) -> Result<u64> {
        let mut found = (0..self.units.len()).filter_map(|unit| self.ptx_variable(unit, name));
        let address = found.find(|found| found.reference == Some(kind)).map(|found| found.address);
        address.ok_or_else(|| self.code.not_found("reference", name))
    }

    /// Changes a variable for later launches alone, by waiting for the earlier ones.
    pub fn rewrite(&self, address: u64, bytes: &[u8]) -> Result {
        on_device(self.context.device, || {
            self.wait_for_kernels()?;
            let (source, stream) = (bytes.as_ptr().cast(), stream::private(&self.context)?);
            // SAFETY: the source is valid to read, HIP checks the target, and the call returns when the copy is done.
            unsafe { hipMemcpyWithStream(address as _, source, bytes.len(), hipMemcpyHostToDevice, stream.raw()) }
        })
    }

    /// Makes the handles of the module and its functions stale. It is freed once no call or graph uses it.
    ///
    /// Gives the outcome of the wait for its kernels, or `None` if it was unloaded already.
    pub fn unload(&self) -> Option<Result> {
        MODULES.remove(self.handle)?;
        super::reference::forget(self);
        let functions = self.functions.lock().take().into_iter().flat_map(HashMap::into_values);
        let in_use =
            functions.filter(|&function| FUNCTIONS.remove(function).and_then(Arc::into_inner).is_none()).count();
        // Or the wait would fall to whichever thread lets go of the module last, in a call that should not block.
        let waited = context::unless_stopped(on_device(self.context.device, || self.wait_for_kernels()));
        self.is_finished.store(in_use == 0 && waited.is_ok(), Relaxed);
        Some(waited)
    }

    /// HIP would unload code from under a running kernel.
    fn wait_for_kernels(&self) -> Result {
        if !self.kernels.lock().is_empty() || self.units.iter().any(|unit| matches!(unit, Resident::Native(_))) {
            safe::synchronize_device()?;
        }
        Ok(())
    }
}

impl Resident {
    fn ptx(context: &Context, variables: &[cuhip_jit::ptx::Variable], managed: Arc<Managed>) -> Result<Self> {
        let device = OnDevice::allocate(variables)?;
        if !device.is_empty() {
            device.upload(variables, &managed, stream::private(context)?.live())?;
        }
        managed.point_into(&device, variables);
        Ok(Self::Ptx { device, managed })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        self.registered.get_mut().clear();
        let _ = on_device(self.context.device, || {
            // A graph may have launched its kernels since it was unloaded.
            if !self.is_finished.load(Relaxed)
                && let Err(error) = context::unless_stopped(self.wait_for_kernels())
            {
                log::warn!("a module stays loaded, since its kernels may be running: {error}");
                std::mem::forget((std::mem::take(&mut self.units), std::mem::take(self.kernels.get_mut())));
            }
            self.units.clear();
            self.kernels.get_mut().clear();
            Ok(())
        });
    }
}

/// A variable's place.
pub struct Found {
    pub address: u64,
    pub size: usize,
    pub reference: Option<Opaque>,
}

impl Found {
    pub fn write(&self, address: Out<CUdeviceptr>, size: Out<usize>) -> Result {
        require(!address.is_null() || !size.is_null(), "both outputs are null")?;
        address.write_if_given(self.address);
        size.write_if_given(self.size);
        Ok(())
    }
}

/// Frees what a context owns here. Its device is selected and idle.
pub fn release(_: &Call, context: &Context) {
    for module in MODULES.iter().filter(|module| std::ptr::eq(&*module.context, context)) {
        // The context's own wait has come first, and is the one that is reported.
        let _ = module.unload();
    }
}
