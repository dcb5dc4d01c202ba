//! What a program or library asks of the driver and of NVIDIA's other libraries.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use cuhip_catalog::{LIBRARIES, Symbol};
use cuhip_redirect::Obstacle;
use memchr::memmem;

use super::{Finding, Kind};
use crate::elf;

/// NVIDIA's libraries that need its own driver, with the prefix of their functions. Each stands for its relatives too,
/// such as `libcusparseLt`. The catalog says which of them cuhip has.
const NVIDIA_LIBRARIES: [(&str, &str); 11] = [
    ("libcublas", "cublas"),
    ("libcudnn", "cudnn"),
    ("libcufft", "cufft"),
    ("libcufile", "cuFile"),
    ("libcurand", "curand"),
    ("libcusolver", "cusolver"),
    ("libcusparse", "cusparse"),
    ("libcutensor", "cutensor"),
    ("libnccl", "nccl"),
    ("libnpp", "nppi"),
    ("libnvidia-ml", "nvml"),
];

/// Anything but a sound host ELF file gives no findings here.
pub fn check(file: &[u8], path: &Path) -> Vec<Finding> {
    let (Ok(libraries), Ok(imports)) = (elf::libraries(file), elf::imports(file)) else { return Vec::new() };
    let mut findings: Vec<Finding> = imports.iter().filter_map(|name| refusal(name)).collect();
    findings.extend(libraries.iter().filter_map(|name| other_major(name)));
    findings.extend(static_runtime(file, path));
    for (stem, prefix) in NVIDIA_LIBRARIES {
        let ours = LIBRARIES.iter().find(|library| library.stem() == stem);
        let is_unknown = |name: &&String| is_function_of(prefix, name) && exported(name).is_none();
        let mut unknown = imports.iter().filter(is_unknown).peekable();
        let mut lacking: Vec<&str> =
            libraries.iter().map(String::as_str).filter(|name| name.starts_with(stem) && !is_ours(name)).collect();
        match ours.filter(|_| lacking.is_empty()) {
            Some(ours) => findings.extend(unknown.map(|name| {
                let why = format!("this is not a function of {} in CUDA 12 or 13", ours.title);
                Finding::new(Kind::RefusedFunction, Some(name), why).only_if_called()
            })),
            None => lacking.extend((lacking.is_empty() && unknown.peek().is_some()).then_some(stem)),
        }
        let why = "cuhip has no counterpart of this NVIDIA library, which has no PTX for most kernels";
        findings.extend(lacking.iter().map(|name| Finding::new(Kind::NvidiaLibrary, Some(name), why).only_if_called()));
    }
    findings
}

/// Whether `cuhip run` puts one of our libraries in this file's place.
pub fn is_replaced(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut sonames = LIBRARIES.iter().flat_map(|library| library.majors).map(|major| major.soname);
    sonames.any(|soname| name.strip_prefix(soname).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')))
}

/// In any major, and under the name that a wheel gives its copy.
fn is_ours(soname: &str) -> bool {
    LIBRARIES.iter().any(|library| soname.strip_prefix(library.stem()).is_some_and(|rest| rest.starts_with(['.', '-'])))
}

fn exported(name: &str) -> Option<Symbol> {
    LIBRARIES.iter().find_map(|library| library.symbol(name))
}

fn other_major(soname: &str) -> Option<Finding> {
    let library = LIBRARIES
        .iter()
        .find(|library| soname.strip_prefix(library.stem()).is_some_and(|rest| rest.starts_with(".so.")))?;
    let ours: Vec<_> = library.majors.iter().map(|major| major.soname).collect();
    let why = format!("cuhip has only {}", ours.join(" and "));
    (!is_replaced(soname.as_ref())).then(|| Finding::new(Kind::NvidiaLibrary, Some(soname), why))
}

/// A runtime that `cuhip run` can redirect is no finding. A library may never start one that it cannot.
fn static_runtime(file: &[u8], path: &Path) -> Option<Finding> {
    let obstacle = if cuhip_redirect::may_have_runtime(file) {
        cuhip_redirect::find(file, &CString::new(path.as_os_str().as_bytes()).ok()?).err()?
    } else {
        Obstacle::TooOld
    };
    let why = match obstacle {
        Obstacle::Stripped => {
            "its statically linked CUDA runtime cannot be redirected, since the file is stripped. Install the \
             libcudart_static.a that it was linked with, or link it again after `eval \"$(cuhip env --link)\"`"
        }
        Obstacle::TooOld => "its statically linked CUDA runtime cannot be redirected. Only those of CUDA 12 and 13 can",
    };
    let finding = has_static_runtime(file).then(|| Finding::new(Kind::NvidiaLibrary, Some("libcudart"), why))?;
    Some(if elf::is_program(file) { finding } else { finding.only_if_called() })
}

/// `cublasSgemm` is a function of `cublas`, and `cudaMalloc` is none of `cu`.
fn is_function_of(prefix: &str, name: &str) -> bool {
    name.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_uppercase()))
}

fn refusal(name: &str) -> Option<Finding> {
    let finding = |reason: &str| Finding::new(Kind::RefusedFunction, Some(name), reason);
    match exported(name) {
        Some(symbol) => Some(finding(&format!("cuhip refuses this function. {}", symbol.refusal?)).only_if_called()),
        None if is_function_of("cu", name) && !is_function_of("cuFile", name) => {
            Some(finding("this is not a function of CUDA 13.0's driver, so cuhip does not export it"))
        }
        None if is_function_of("cuda", name) => {
            Some(finding("this is not a function of the runtime of CUDA 12 or 13").only_if_called())
        }
        None => None,
    }
}

/// nvcc links libcudart statically by default. Even in a stripped file, its error names and lookups remain as text.
fn has_static_runtime(file: &[u8]) -> bool {
    let constants = elf::constants(file).unwrap_or_default();
    let has = |name: &str| constants.iter().any(|text| memmem::find(text, format!("\0{name}\0").as_bytes()).is_some());
    has("cudaErrorInsufficientDriver") && has("cuGetExportTable")
}
