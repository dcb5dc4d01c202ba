//! What a program or library asks of the driver and of NVIDIA's other libraries.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use cuhip_catalog::LIBRARIES;
use cuhip_redirect::Obstacle;
use memchr::memmem;

use super::{Finding, Kind};
use crate::elf;

/// NVIDIA's libraries that need its own driver, with the prefix of their functions. Those of ours are in the catalog.
const NVIDIA_LIBRARIES: [(&str, &str); 10] = [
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
];

/// Anything but a sound host ELF file gives no findings here.
pub fn check(file: &[u8], path: &Path) -> Vec<Finding> {
    let (Ok(libraries), Ok(imports)) = (elf::libraries(file), elf::imports(file)) else { return Vec::new() };
    let mut findings: Vec<Finding> = imports.iter().filter_map(|name| refusal(name)).collect();
    findings.extend(libraries.iter().filter_map(|name| other_major(name)));
    findings.extend(static_runtime(file, path));
    for (library, prefix) in
        NVIDIA_LIBRARIES.iter().filter(|(stem, _)| LIBRARIES.iter().all(|ours| ours.stem() != *stem))
    {
        let needed = libraries.iter().find(|name| name.starts_with(library)).map(String::as_str);
        if let Some(name) = needed.or(imports.iter().any(|name| is_function_of(prefix, name)).then_some(library)) {
            let why = "cuhip has no counterpart of this NVIDIA library, which has no PTX for most kernels";
            findings.push(Finding::new(Kind::NvidiaLibrary, Some(name), why).only_if_called());
        }
    }
    findings
}

/// Whether `cuhip run` puts one of our libraries in this file's place.
pub fn is_replaced(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut sonames = LIBRARIES.iter().flat_map(|library| library.majors).map(|major| major.soname);
    sonames.any(|soname| name.strip_prefix(soname).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')))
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
    match LIBRARIES.iter().find_map(|library| library.symbol(name)) {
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
