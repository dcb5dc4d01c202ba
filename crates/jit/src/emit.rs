//! A whole image as one file, for `cuhip compile`.

use std::fmt::Write;
use std::sync::OnceLock;

use cuhip_image::{Code, bundle};
use cuhip_ptx::{Kernel, Lowered, Module, SLOT_TABLE, Variant};
use cuhip_rocm::comgr::Action;

use crate::kernel::{in_parallel, lower};
use crate::{Error, ErrorKind, Options, SourceOutput, Target, cache, codegen, cuda_c, finalize, program};

/// The variable in which a code object carries the PTX that it came from. The driver then loads that PTX instead.
///
/// This is for modules that need the driver's help, whose details may change from one version of cuhip to the next.
pub(crate) const EMBEDDED_PTX: &str = "__cuhip_ptx";

/// What [`emit`] writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Emit {
    /// An image that the driver loads: a code object, or a bundle of them for a host library with several sources.
    CodeObject,
    /// LLVM IR text. Each PTX kernel is a module of its own, and they follow one another.
    Ir,
    /// Assembly text, arranged in the same way.
    Assembly,
}

/// Compiles `image` for `target`. With `only`, PTX kernels of other names are left out.
pub fn emit(name: &str, image: &[u8], target: &Target, form: Emit, only: Option<&str>) -> Result<Vec<u8>, Error> {
    let mut outputs = Vec::new();
    let selection = program::select(name, image, target)?;
    selection.skipped.iter().for_each(|error| log::warn!("{name}: a part of it is left out: {error}"));
    for code in selection.parts {
        outputs.extend(match program::with_cuda_c_as_ptx(name, code, &mut String::new())? {
            Code::Ptx(text) => ptx(name, &text, target, form, only)?,
            code => Some(other(code, target, form).map_err(|error| error.within(name))?),
        });
    }
    match (form, outputs.len()) {
        (_, 0) => {
            let which = only.map(|only| format!(" `{only}`")).unwrap_or_default();
            Err(Error::new(ErrorKind::NoCodeForGpu, format!("{name}: it has no kernel{which}")))
        }
        (Emit::CodeObject, 2..) => Ok(bundle::of_parts(&outputs.iter().map(Vec::as_slice).collect::<Vec<_>>())),
        _ => Ok(outputs.join(&b'\n')),
    }
}

fn other(code: Code<'_>, target: &Target, form: Emit) -> Result<Vec<u8>, Error> {
    let ir = |bitcode: &[u8]| finalize::bitcode_text(bitcode, target).map(String::into_bytes);
    match (form, code) {
        (Emit::CodeObject, code) => Ok(program::native(code, target)?.0.bytes.into_owned()),
        (Emit::Ir, Code::Bitcode(bitcode)) => ir(&bitcode),
        (Emit::Ir, Code::Source(text)) => {
            ir(&cuda_c::image::as_hip(&text).compile(target, SourceOutput::Bitcode)?.bytes)
        }
        (_, Code::Source(text)) => Ok(cuda_c::image::as_hip(&text).compile(target, SourceOutput::Assembly)?.bytes),
        _ => Err(Error::new(ErrorKind::InvalidImage, "it is already compiled; llvm-objdump can show its code")),
    }
}

fn ptx(name: &str, text: &[u8], target: &Target, form: Emit, only: Option<&str>) -> Result<Option<Vec<u8>>, Error> {
    let module = Module::load(name, text)?;
    let is_wanted = |kernel: &&Kernel| only.is_none_or(|only| *kernel.name == *only);
    let kernels = module.kernels().iter().filter(is_wanted);
    let lowered = kernels.map(|kernel| lower(&module, kernel, target, Options::default(), Variant::default()));
    let lowered = lowered.collect::<Result<Vec<_>, _>>()?;
    if lowered.is_empty() {
        return Ok(None);
    }
    let needs_driver = !module.variables().is_empty() || lowered.iter().any(needs_driver);
    let mut modules: Vec<_> = lowered.into_iter().map(|lowered| lowered.ir).collect();
    Ok(Some(match form {
        Emit::Ir => modules.join("\n").into_bytes(),
        Emit::Assembly => generate(&modules, Action::BitcodeToAssembly, target)?.join(&b'\n'),
        Emit::CodeObject => {
            for (index, ir) in modules.iter_mut().enumerate() {
                *ir = ir.replace(&format!("@{SLOT_TABLE}"), &format!("@{SLOT_TABLE}.{index}"));
            }
            if needs_driver {
                modules[0] += &embedded(text);
            }
            let objects = generate(&modules, Action::BitcodeToRelocatable, target)?;
            finalize::link(&objects.iter().map(Vec::as_slice).collect::<Vec<_>>(), target)?.bytes
        }
    }))
}

fn needs_driver(lowered: &Lowered) -> bool {
    !lowered.slots.is_empty() || lowered.needs.dynamic_stack || lowered.needs.whole_wave != 0
}

fn embedded(ptx: &[u8]) -> String {
    let escaped = ptx.iter().fold(String::new(), |mut out, byte| {
        let _ = write!(out, "\\{byte:02X}");
        out
    });
    // Nothing refers to it, so it must be marked.
    let used = format!(
        "@llvm.used = appending addrspace(1) global [1 x ptr] [ptr addrspacecast (ptr addrspace(4) @{EMBEDDED_PTX} to ptr)], section \"llvm.metadata\""
    );
    format!("\n{used}\n@{EMBEDDED_PTX} = protected addrspace(4) constant [{} x i8] c\"{escaped}\"\n", ptx.len())
}

fn generate(modules: &[String], action: Action, target: &Target) -> Result<Vec<Vec<u8>>, Error> {
    let subject = format!("IR for {}", target.processor());
    let results: Vec<_> = modules.iter().map(|_| OnceLock::new()).collect();
    in_parallel(modules.len(), |index| {
        let compile = || codegen::generate(&subject, &modules[index], &[action], target, Options::default());
        results[index]
            .get_or_init(|| cache::output(&subject, ("IR", &modules[index], action, target.processor()), compile));
    });
    results.into_iter().filter_map(OnceLock::into_inner).map(|result| Ok(result?.bytes)).collect()
}
