//! One PTX kernel to one code object.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use cuhip_image::amd::{self, CodeObject};
use cuhip_ptx::{Kernel, LaunchNeeds, Lowered, Module, SLOT_TABLE, Slot, Variant};
use cuhip_rocm::comgr::Action;

use crate::cache::{self, Entry, Origin};
use crate::codegen::generate;
use crate::process::cores;
use crate::{Error, ErrorKind, Target, ahead, worker};

const SLOT_BYTES: usize = size_of::<u64>();

/// The JIT options that change a PTX kernel's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// CUDA's level, 0 to 4.
    pub optimization: u32,
    /// The most registers for a thread, unless the kernel sets its own limit.
    pub max_registers: Option<u32>,
}

impl Default for Options {
    fn default() -> Self {
        Self { optimization: 4, max_registers: None }
    }
}

impl Options {
    /// Our IR keeps PTX's registers in memory and relies on LLVM to promote them, so `-O0` is not offered.
    pub(crate) fn level(self) -> &'static str {
        match self.optimization {
            0 | 1 => "-O1",
            2 => "-O2",
            _ => "-O3",
        }
    }

    fn max_registers(self, kernel: &Kernel) -> Option<u32> {
        kernel.bounds.max_registers.or(self.max_registers)
    }
}

/// A compiled PTX kernel. One serves every module and GPU that has the same kernel, through its slots.
#[derive(Clone, Debug)]
pub struct CompiledKernel {
    entry: Arc<Entry>,
    slot_table: Range<usize>,
    /// What AMD's compiler says of it.
    pub metadata: amd::Kernel,
    /// Whether it had to be compiled.
    pub origin: Origin,
}

impl CompiledKernel {
    /// What a launch must know.
    pub fn needs(&self) -> LaunchNeeds {
        self.entry.needs
    }

    /// The code object for HIP to load, with each slot set to `address(slot)`.
    pub fn code_object<E>(&self, mut address: impl FnMut(&Slot) -> Result<u64, E>) -> Result<Cow<'_, [u8]>, E> {
        let mut object = Cow::from(&self.entry.output.bytes);
        for (slot, at) in self.entry.slots.iter().zip(self.slot_table.clone().step_by(SLOT_BYTES)) {
            object.to_mut()[at..at + SLOT_BYTES].copy_from_slice(&address(slot)?.to_le_bytes());
        }
        Ok(object)
    }

    /// The kernel `name` in a cache entry. HIP crashes on a malformed object, so even one from the cache is checked.
    pub fn check(entry: Arc<Entry>, origin: Origin, name: &str) -> Result<Self, Error> {
        let CodeObject { kernels, variables } = CodeObject::parse(&entry.output.bytes)?;
        let lacks = |what| Error::new(ErrorKind::CompilerFailed, format!("its code object lacks {what}"));
        let metadata = kernels.into_iter().find(|kernel| kernel.name == name).ok_or_else(|| lacks("the kernel"))?;
        let table = variables.into_iter().find(|variable| variable.name == SLOT_TABLE);
        let slot_table = table.and_then(|table| table.in_file).unwrap_or_default();
        if slot_table.len() < entry.slots.len() * SLOT_BYTES {
            return Err(lacks("the slot table"));
        }
        Ok(Self { entry, slot_table, metadata, origin })
    }
}

/// Whether kernels are compiled to be debugged. The variable is read once.
pub fn debugs_kernels() -> bool {
    static IS_SET: LazyLock<bool> = LazyLock::new(|| cuhip_host::environment::flag("CUHIP_DEBUG_KERNELS"));
    *IS_SET
}

/// What `cuhip_ptx` needs to know of a GPU, given the major version of LLVM.
pub fn ptx_target(target: &Target, llvm: u32) -> cuhip_ptx::Target<'_> {
    let gfx = target.processor();
    // RDNA starts at gfx10, and is the only family with 32-lane waves.
    cuhip_ptx::Target { gfx, wave_size: if gfx.starts_with("gfx1") { 32 } else { 64 }, llvm }
}

pub(crate) fn lower(
    module: &Module,
    kernel: &Kernel,
    target: &Target,
    options: Options,
    variant: Variant,
) -> Result<Lowered, Error> {
    let mut kernel = kernel.clone();
    kernel.bounds.max_registers = options.max_registers(&kernel);
    Ok(module.lower_variant(&kernel, ptx_target(target, worker::llvm_version()?), variant)?)
}

/// Compiles one kernel of `module`, unless the cache has it.
pub fn compile_kernel(
    module: &Module,
    kernel: &Kernel,
    target: &Target,
    options: Options,
) -> Result<CompiledKernel, Error> {
    compile(module, kernel, target, options, Variant { heeds_faults: module.may_fault(), ..Variant::default() }, || {})
}

/// The same, in the form that a launch needs. If the cache lacks it, idle cores start on the kernels that may come next.
pub fn compile_for_launch(
    module: &Arc<Module>,
    kernel: &Kernel,
    target: &Target,
    options: Options,
    variant: Variant,
) -> Result<CompiledKernel, Error> {
    let ordinary = Variant { heeds_faults: variant.heeds_faults, ..Variant::default() };
    compile(module, kernel, target, options, variant, || ahead::start(module, kernel, target, options, ordinary))
}

/// Only fills the cache.
pub(crate) fn compile_quietly(module: &Module, kernel: &Kernel, target: &Target, options: Options, variant: Variant) {
    log::debug!("guessed that kernel `{}` comes next", kernel.name);
    let _ = compile(module, kernel, target, options, variant, || {});
}

fn compile(
    module: &Module,
    kernel: &Kernel,
    target: &Target,
    options: Options,
    variant: Variant,
    on_miss: impl FnOnce(),
) -> Result<CompiledKernel, Error> {
    let subject = format!("kernel `{}` for {}", kernel.name, target.processor());
    let variant = Variant { is_debug: debugs_kernels(), has_lines: module.has_lines(), ..variant };
    let key = module.key(kernel) ^ if variant.is_debug || variant.has_lines { module.text_key() } else { 0 };
    let inputs = ("kernel", key, target.processor(), options.level(), options.max_registers(kernel), variant);
    let compiled = cache::get_or_compile(&subject, inputs, || {
        on_miss();
        let Lowered { ir, slots, needs } = lower(module, kernel, target, options, variant)?;
        let actions = [Action::BitcodeToRelocatable, Action::LinkExecutable];
        Ok(Entry { output: generate(&subject, &ir, &actions, target, options)?, slots, needs })
    });
    compiled.and_then(|(entry, origin)| CompiledKernel::check(entry, origin, &kernel.name)).map_err(|error| {
        let is_diagnostic = matches!(error.kind, ErrorKind::InvalidPtx | ErrorKind::Unsupported);
        if is_diagnostic { error } else { error.within(format_args!("cannot compile {subject}")) }
    })
}

/// Compiles every kernel of `module`, on all cores. `done` gets each kernel's index and result, on any thread.
pub fn compile_all(
    module: &Module,
    target: &Target,
    options: Options,
    done: impl Fn(usize, Result<CompiledKernel, Error>) + Sync,
) {
    let kernels = module.kernels();
    in_parallel(kernels.len(), |index| done(index, compile_kernel(module, &kernels[index], target, options)));
}

/// Calls `work` with each index below `count`, on all cores.
pub(crate) fn in_parallel(count: usize, work: impl Fn(usize) + Sync) {
    let next = AtomicUsize::new(0);
    let indices = || std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&index| index < count);
    let drain = || indices().for_each(&work);
    std::thread::scope(|scope| {
        for _ in 1..cores().min(count) {
            // If a thread cannot start, the others do its share.
            let _ = cuhip_host::with_signals_blocked(|| std::thread::Builder::new().spawn_scoped(scope, drain));
        }
        drain();
    });
}
