//! Checks the kernels in an image, taking it apart as the driver would.

use std::collections::HashSet;

use anyhow::Result;
use cuhip_image::{Code, Error, Preference, Target};
use cuhip_jit::ptx::{self, Diagnostic, LinkInput, Module};

use super::{Finding, Kind};

/// One GPU with each wave size.
const DEFAULT_TARGETS: [&str; 2] = ["gfx1100", "gfx942"];
/// That of the ROCm which `cuhip setup` fetches.
const LLVM_WITHOUT_ROCM: u32 = 19;

pub struct Checker {
    targets: Vec<Target>,
    /// AMD code is held to the targets only if the user chose them.
    targets_were_chosen: bool,
    llvm: u32,
}

/// What was found in one file.
#[derive(Default)]
struct Contents {
    ptx: Vec<Vec<u8>>,
    kernels: HashSet<String>,
    /// The kernels of each image that has only NVIDIA's machine code.
    without_ptx: Vec<(Vec<String>, Error)>,
    findings: Vec<Finding>,
}

impl Checker {
    pub fn new(chosen: &[Target]) -> Result<Self> {
        let defaults = || DEFAULT_TARGETS.iter().map(|name| name.parse().map_err(anyhow::Error::msg)).collect();
        let targets: Result<_> = if chosen.is_empty() { defaults() } else { Ok(chosen.to_vec()) };
        let llvm = cuhip_jit::llvm_version().unwrap_or(LLVM_WITHOUT_ROCM);
        Ok(Self { targets: targets?, targets_were_chosen: !chosen.is_empty(), llvm })
    }

    /// Returns how many kernels the file has, and the findings.
    pub fn check(&self, file: &[u8]) -> (usize, Vec<Finding>) {
        let mut contents = Contents::default();
        match cuhip_image::split(file) {
            Ok(images) => images.into_iter().for_each(|image| self.unpack(image, &mut contents)),
            Err(error) => contents.findings.push(Finding::new(Kind::Invalid, None, error)),
        }
        let Contents { ptx, mut kernels, without_ptx, mut findings } = contents;
        for module in load(&ptx, &mut findings) {
            for kernel in module.kernels() {
                kernels.insert(kernel.name.to_string());
                let targets = self.targets.iter().map(|target| cuhip_jit::ptx_target(target, self.llvm));
                findings.extend(targets.flat_map(|target| module.findings(kernel, target)).map(Finding::from));
            }
        }
        for (names, error) in without_ptx {
            if names.is_empty() && ptx.is_empty() {
                findings.push(Finding::new(Kind::NoPtx, None, &error));
            }
            // With separate compilation, a kernel's PTX and its machine code are in different images.
            let lacking = names.into_iter().filter(|name| kernels.insert(name.clone()));
            findings.extend(lacking.map(|name| Finding::new(Kind::NoPtx, Some(&name), &error)));
        }
        // Kernels share functions, and targets share most findings.
        let mut seen = HashSet::new();
        findings.retain(|finding| seen.insert(finding.clone()));
        (kernels.len(), findings)
    }

    fn unpack(&self, image: &[u8], contents: &mut Contents) {
        let built_for = cuhip_image::amd_targets(image).unwrap_or_default();
        let targets = match built_for.first() {
            Some(own) if !self.targets_were_chosen => std::slice::from_ref(own),
            Some(_) => &self.targets[..],
            None => &self.targets[..1],
        };
        for target in targets {
            match cuhip_image::select(image, target, Preference::Native) {
                Ok(selection) => selection.parts.into_iter().for_each(|code| contents.add(code)),
                Err(error @ Error::NoPtx { .. }) => {
                    contents.without_ptx.push((cuhip_image::nvidia_kernel_names(image).unwrap_or_default(), error));
                }
                Err(error) => {
                    let kind = if error.is_missing_code() { Kind::WrongGpu } else { Kind::Invalid };
                    contents.findings.push(Finding::new(kind, None, error));
                }
            }
        }
    }
}

impl Contents {
    fn add(&mut self, code: Code) {
        match code {
            Code::Ptx(text) => self.ptx.push(text.into_owned()),
            Code::Executable(bytes) => {
                let object = cuhip_image::amd::CodeObject::parse(&bytes);
                self.kernels.extend(object.into_iter().flat_map(|object| object.kernels).map(|kernel| kernel.name));
            }
            Code::Source(_) | Code::Relocatable(_) | Code::Bitcode(_) | Code::Spirv(_) => {
                let message = "only AMD's compiler can judge this code. Try `cuhip compile`";
                self.findings.push(Finding::new(Kind::NotChecked, None, message));
            }
        }
    }
}

/// Loads each text by itself, and links them if they need each other.
fn load(texts: &[Vec<u8>], findings: &mut Vec<Finding>) -> Vec<Module> {
    let apart: Vec<_> = texts.iter().map(|text| Module::load("", &**text)).collect();
    let link = || {
        let inputs = texts.iter().map(|text| LinkInput::load("", &**text)).collect::<Result<Vec<_>, _>>()?;
        Module::load("", ptx::link(&inputs, None)?)
    };
    if texts.len() > 1
        && apart.iter().any(Result::is_err)
        && let Ok(linked) = link()
    {
        return vec![linked];
    }
    apart.into_iter().filter_map(|module| module.map_err(|error| findings.push(error.into())).ok()).collect()
}

impl From<Diagnostic> for Finding {
    fn from(diagnostic: Diagnostic) -> Self {
        let kind = match diagnostic.kind {
            ptx::Kind::Invalid => Kind::Invalid,
            ptx::Kind::TooNew | ptx::Kind::Unsupported => Kind::Unsupported,
            ptx::Kind::Hazard => Kind::Lockstep,
        };
        Self {
            line: Some(diagnostic.line),
            column: Some(diagnostic.column),
            source: Some(diagnostic.source_line.into()),
            ..Self::new(kind, diagnostic.function.as_deref(), diagnostic.cause)
        }
    }
}
