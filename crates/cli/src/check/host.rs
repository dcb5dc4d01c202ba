//! What a program or library asks of the driver and of NVIDIA's other libraries.

use memchr::memmem;

use super::{Finding, Kind};
use crate::elf;

const RUNTIME_ADVICE: &str = "NVIDIA's runtime library needs undocumented parts of NVIDIA's driver. \
                              cuhip covers the driver API only";
const LIBRARY_ADVICE: &str = "this NVIDIA library has no PTX for most kernels and is built on libcudart, \
                              so it cannot run on cuhip";

/// Each library's name, and the prefix of its functions.
const NVIDIA_LIBRARIES: [(&str, &str); 10] = [
    ("libcudart", "cuda"),
    ("libcublas", "cublas"),
    ("libcudnn", "cudnn"),
    ("libcufft", "cufft"),
    ("libcufile", "cuFile"),
    ("libcurand", "curand"),
    ("libcusolver", "cusolver"),
    ("libcusparse", "cusparse"),
    ("libcutensor", "cutensor"),
    ("libnpp", "nppi"),
];

/// Anything but a sound host ELF file gives no findings here.
pub fn check(file: &[u8]) -> Vec<Finding> {
    let (Ok(libraries), Ok(imports)) = (elf::libraries(file), elf::imports(file)) else { return Vec::new() };
    let mut findings: Vec<Finding> = imports.iter().filter_map(|name| refusal(name)).collect();
    for (library, prefix) in NVIDIA_LIBRARIES {
        let needed = libraries.iter().find(|name| name.starts_with(library)).map(String::as_str);
        let is_runtime = library == "libcudart";
        let is_used = imports.iter().any(|name| is_function_of(prefix, name)) || is_runtime && has_static_runtime(file);
        if let Some(name) = needed.or(is_used.then_some(library)) {
            let advice = if is_runtime { RUNTIME_ADVICE } else { LIBRARY_ADVICE };
            let finding = Finding::new(Kind::NvidiaLibrary, Some(name), advice);
            findings.push(if is_runtime { finding } else { finding.only_if_called() });
        }
    }
    findings
}

/// `cublasSgemm` is a function of `cublas`, and `cudaMalloc` is none of `cu`.
fn is_function_of(prefix: &str, name: &str) -> bool {
    name.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_uppercase()))
}

fn refusal(name: &str) -> Option<Finding> {
    let finding = |reason: &str| Finding::new(Kind::RefusedFunction, Some(name), reason);
    match cuhip_catalog::LIBRARIES.iter().find_map(|library| library.symbol(name)) {
        Some(symbol) => Some(finding(&format!("cuhip refuses this function. {}", symbol.refusal?)).only_if_called()),
        None if is_function_of("cu", name) && !is_function_of("cuFile", name) => {
            Some(finding("this is not a function of CUDA 13.0's driver, so cuhip does not export it"))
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
