//! An image's kernels for one kind of GPU. This belongs to no context and calls no HIP.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ffi::CString;

use cuhip_host::environment;
use cuhip_host::guest::with_room;
use cuhip_image::amd::{self, CodeObject};
use cuhip_jit::ptx::{self, LaunchNeeds, Parameter, Variant};
use cuhip_jit::{CompiledKernel, ErrorKind, Native, Options, Part, Target};
use parking_lot::Mutex;

use super::image::Image;
use super::options::JitOptions;
use crate::device::Device;
use crate::prelude::*;

/// The compute capability that we report, as function attributes spell it.
pub const OUR_SM: u32 = 86;
const MOST_THREADS: u32 = 1024;

pub struct Code {
    pub units: Vec<Unit>,
    /// The kernels that eager loading could not compile.
    pub failed: HashSet<KernelId>,
    target: Target,
    options: Options,
    /// Why some source files of a host library have no code here.
    skipped: Vec<cuhip_jit::Error>,
}

/// The code of one source file.
pub enum Unit {
    Ptx(Arc<ptx::Module>),
    Native(CodeObject),
}

/// The bytes of each native unit, in order. A module needs them only while it loads.
pub type Objects<'a> = Vec<Cow<'a, [u8]>>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct KernelId {
    pub unit: usize,
    index: usize,
}

/// What launches and attributes need to know of a compiled kernel.
pub struct Description {
    pub name: CString,
    pub parameters: Box<[Parameter]>,
    pub parameter_bytes: u32,
    pub max_threads: u32,
    pub required_block: Option<[u32; 3]>,
    pub static_shared_bytes: u32,
    pub needs: LaunchNeeds,
    /// `None` unless it comes from PTX.
    pub variant: Option<Variant>,
    pub metadata: amd::Kernel,
    pub constant_bytes: u64,
    /// The PTX target.
    pub sm: u32,
}

pub fn is_eager() -> bool {
    environment::variable("CUDA_MODULE_LOADING").is_some_and(|mode| mode.eq_ignore_ascii_case("EAGER"))
}

impl cuhip_boundary::Converts<cuhip_jit::Error> for Api {
    fn convert(error: cuhip_jit::Error) -> Error {
        let code = match error.kind {
            ErrorKind::InvalidImage => CUDA_ERROR_INVALID_IMAGE,
            ErrorKind::NoCodeForGpu => CUDA_ERROR_NO_BINARY_FOR_GPU,
            ErrorKind::InvalidPtx => CUDA_ERROR_INVALID_PTX,
            ErrorKind::PtxTooNew => CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
            ErrorKind::Unsupported => CUDA_ERROR_NOT_SUPPORTED,
            ErrorKind::Rejected | ErrorKind::CompilerFailed => CUDA_ERROR_INVALID_SOURCE,
            ErrorKind::NoCompiler => CUDA_ERROR_JIT_COMPILER_NOT_FOUND,
        };
        Error::new(code, error.message).loud()
    }
}

impl Device {
    /// What kernels are compiled for.
    pub(super) fn target(&self) -> Result<Target> {
        self.architecture.parse().map_err(|reason: String| Error::new(CUDA_ERROR_NO_BINARY_FOR_GPU, reason).loud())
    }
}

impl Unit {
    fn kernel_count(&self) -> usize {
        match self {
            Self::Ptx(module) => module.kernels().len(),
            Self::Native(object) => object.kernels.len(),
        }
    }

    fn kernel_index(&self, name: &str) -> Option<usize> {
        match self {
            Self::Ptx(module) => module.kernel_index(name),
            Self::Native(object) => object.kernels.iter().position(|kernel| kernel.name == name),
        }
    }

    fn constant_bytes(&self) -> u64 {
        match self {
            Self::Ptx(module) => module.variables().iter().filter(|v| v.constant).map(|v| v.size).sum(),
            Self::Native(object) => object.variables.iter().filter(|v| v.is_constant).map(|v| v.size).sum(),
        }
    }
}

impl Code {
    /// Loads one of the program's images, in the way that `CUDA_MODULE_LOADING` asks.
    pub fn load<'a>(image: &'a Image, target: &Target, jit: &mut JitOptions) -> Result<(Self, Objects<'a>)> {
        let (mut code, objects) = Self::load_lazily(image, target, jit)?;
        if is_eager() {
            with_room(|| code.compile_all(jit));
        }
        Ok((code, objects))
    }

    pub fn load_lazily<'a>(image: &'a Image, target: &Target, jit: &mut JitOptions) -> Result<(Self, Objects<'a>)> {
        let program = with_room(|| cuhip_jit::load(&image.name, &image.bytes, target))?;
        let mut objects = Vec::new();
        let units = program.parts.into_iter().map(|part| match part {
            Part::Ptx(module) => Unit::Ptx(module.into()),
            Part::Native(Native { bytes, object }) => {
                objects.push(bytes);
                Unit::Native(object)
            }
        });
        let code = Self {
            units: units.collect(),
            failed: HashSet::new(),
            target: target.clone(),
            options: jit.options,
            skipped: program.skipped,
        };
        jit.inform(&program.log);
        if jit.is_verbose {
            for id in code.kernels() {
                jit.inform(&format!("{}: kernel `{}` for {target}", image.name, code.name(id)));
            }
        }
        jit.report_threads_per_block(|| code.kernels().map(|id| code.max_threads(id)).fold(MOST_THREADS, u32::min));
        Ok((code, objects))
    }

    /// Fills the cache. A kernel that fails still fails only its own lookup.
    fn compile_all(&mut self, jit: &mut JitOptions) {
        let failures = Mutex::new(Vec::new());
        for (unit, code) in self.units.iter().enumerate() {
            let Unit::Ptx(module) = code else { continue };
            cuhip_jit::compile_all(module, &self.target, self.options, |index, result| {
                failures.lock().extend(result.err().map(|error| (KernelId { unit, index }, error)));
            });
        }
        for (id, error) in failures.into_inner() {
            jit.inform(&error.message);
            self.failed.insert(id);
        }
    }

    pub fn ptx_modules(&self) -> impl Iterator<Item = &ptx::Module> {
        self.units.iter().filter_map(|unit| if let Unit::Ptx(module) = unit { Some(&**module) } else { None })
    }

    pub fn kernels(&self) -> impl Iterator<Item = KernelId> {
        let of_unit =
            |(unit, code): (usize, &Unit)| (0..code.kernel_count()).map(move |index| KernelId { unit, index });
        self.units.iter().enumerate().flat_map(of_unit)
    }

    pub fn find(&self, name: &str) -> Result<KernelId> {
        let in_unit = |(unit, code): (usize, &Unit)| Some(KernelId { unit, index: code.kernel_index(name)? });
        self.units.iter().enumerate().find_map(in_unit).ok_or_else(|| self.not_found("kernel", name))
    }

    pub fn not_found(&self, what: &str, name: &str) -> Error {
        match self.skipped.first() {
            None => Error::new(CUDA_ERROR_NOT_FOUND, format!("there is no {what} {name:?}")),
            Some(why) => {
                let reason = format!("there is no {what} {name:?}, but part of the image was left out. {why}");
                Error::new(CUDA_ERROR_NOT_FOUND, reason).loud()
            }
        }
    }

    pub fn name(&self, id: KernelId) -> &str {
        match &self.units[id.unit] {
            Unit::Ptx(module) => &module.kernels()[id.index].name,
            Unit::Native(object) => &object.kernels[id.index].name,
        }
    }

    pub fn c_name(&self, id: KernelId) -> CString {
        // Names come from PTX text or match an ELF symbol, so none holds a NUL.
        CString::new(self.name(id)).unwrap_or_default()
    }

    pub fn parameters(&self, id: KernelId) -> Box<[Parameter]> {
        match &self.units[id.unit] {
            Unit::Ptx(module) => module.kernels()[id.index].parameters.clone(),
            Unit::Native(object) => {
                let parameters = object.kernels[id.index].parameters();
                parameters.map(|amd::Parameter { offset, size }| Parameter { offset, size }).collect()
            }
        }
    }

    fn max_threads(&self, id: KernelId) -> u32 {
        match &self.units[id.unit] {
            Unit::Ptx(module) => module.kernels()[id.index].bounds.max_threads(),
            Unit::Native(object) => object.kernels[id.index].max_threads,
        }
    }

    /// Describes a kernel. A PTX kernel is compiled for that, and its code comes too.
    pub fn compile(&self, id: KernelId, mut variant: Variant) -> Result<(Description, Option<CompiledKernel>)> {
        let unit = &self.units[id.unit];
        let (compiled, metadata, needs, required_block, sm) = match unit {
            Unit::Ptx(module) => {
                let kernel = &module.kernels()[id.index];
                variant.heeds_faults |= module.may_fault();
                let compiled =
                    with_room(|| cuhip_jit::compile_for_launch(module, kernel, &self.target, self.options, variant))
                        .map_err(ptx_failure)?;
                let (metadata, needs) = (compiled.metadata.clone(), compiled.needs());
                (Some(compiled), metadata, needs, kernel.bounds.required_block, module.sm())
            }
            Unit::Native(object) => {
                let kernel = &object.kernels[id.index];
                let needs = LaunchNeeds {
                    static_shared_bytes: kernel.shared_bytes,
                    max_threads: kernel.max_threads,
                    dynamic_stack: kernel.uses_dynamic_stack,
                    ..LaunchNeeds::default()
                };
                (None, kernel.clone(), needs, kernel.required_block, OUR_SM)
            }
        };
        let parameters = self.parameters(id);
        let description = Description {
            name: self.c_name(id),
            parameter_bytes: parameters.iter().map(|parameter| parameter.offset + parameter.size).max().unwrap_or(0),
            parameters,
            max_threads: needs.max_threads.min(MOST_THREADS),
            required_block,
            static_shared_bytes: needs.static_shared_bytes,
            needs,
            variant: compiled.is_some().then_some(variant),
            metadata,
            constant_bytes: unit.constant_bytes(),
            sm,
        };
        Ok((description, compiled))
    }
}

/// CUDA has one code for any PTX that its compiler fails on.
fn ptx_failure(error: cuhip_jit::Error) -> Error {
    let error = Error::from(error);
    if error.code == CUDA_ERROR_INVALID_SOURCE { error.with_code(CUDA_ERROR_INVALID_PTX) } else { error }
}

/// Serves `cuFuncGetParamInfo` and `cuKernelGetParamInfo`.
pub fn write_parameter(parameters: &[Parameter], index: usize, offset: Out<usize>, size: Out<usize>) -> Result {
    let parameter = parameters.get(index).ok_or(Error::invalid_value("the kernel has fewer parameters"))?;
    offset.write(parameter.offset as usize)?;
    size.write_if_given(parameter.size as usize);
    Ok(())
}

/// The name of a kernel or variable to look up.
pub fn symbol_name(name: &In<c_char>) -> Result<Cow<'_, str>> {
    let name = name.text()?;
    require(!name.is_empty(), "the name is empty").map(|()| name.to_string_lossy())
}
