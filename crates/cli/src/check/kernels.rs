//! Checks the kernels in an image, taking it apart as the driver would.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;
use std::sync::Mutex;

use anyhow::Result;
use cuhip_image::{Code, Error, Preference, Target};
use cuhip_jit::ptx::{self, Kernel, LinkInput, Module, PublicNames};

use super::{Finding, Kind};
use crate::parallel::locked;

/// One GPU with each wave size.
const DEFAULT_TARGETS: [&str; 2] = ["gfx1100", "gfx942"];
/// Findings do not depend on LLVM's version, so no compiler is started to ask for it.
const LLVM: u32 = 19;

pub struct Checker {
    targets: Vec<Target>,
    /// AMD code is held to the targets only if the user chose them.
    targets_were_chosen: bool,
}

/// What can be judged only when all images of a file have been seen. Names are long, so most are kept as hashes.
#[derive(Default)]
pub struct Inventory {
    kernels: HashSet<u64>,
    has_ptx: bool,
    /// The image that defines each public name.
    providers: HashMap<u64, Range<usize>>,
    /// The images whose PTX needs that of others, and why it does not load alone.
    unlinked: Vec<(Range<usize>, Finding)>,
    /// The kernels of each image that has only NVIDIA's machine code.
    without_ptx: Vec<(usize, Vec<String>)>,
    /// The GPUs that those images are for.
    nvidia_targets: BTreeSet<String>,
    /// These name no place, so many images give the same.
    general: Vec<Finding>,
}

impl Inventory {
    /// One finding if nothing in the file can run, and otherwise one for each kernel that cannot.
    fn missing_ptx(&mut self) -> Vec<Finding> {
        // The verdict says once what to do.
        let targets = Vec::from_iter(self.nvidia_targets.iter().cloned()).join(", ");
        let error = format!("it holds only NVIDIA's own code ({targets}) and no PTX");
        let is_all = !self.without_ptx.is_empty() && !self.has_ptx && self.kernels.is_empty();
        // With separate compilation, a kernel's PTX and its machine code are in different images.
        let names = self.without_ptx.iter().flat_map(|(_, names)| names);
        let lacking: Vec<_> = names.filter(|name| self.kernels.insert(hash(name))).collect();
        if is_all {
            return vec![Finding::new(Kind::NoPtx, None, format!("none of its kernels can run: {error}"))];
        }
        lacking.into_iter().map(|name| Finding::new(Kind::NoPtx, Some(name), &error)).collect()
    }
}

fn hash(name: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(name)
}

impl Checker {
    pub fn new(chosen: &[Target]) -> Result<Self> {
        let defaults = || DEFAULT_TARGETS.iter().map(|name| name.parse().map_err(anyhow::Error::msg)).collect();
        let targets: Result<_> = if chosen.is_empty() { defaults() } else { Ok(chosen.to_vec()) };
        Ok(Self { targets: targets?, targets_were_chosen: !chosen.is_empty() })
    }

    /// Checks the image that lies at `at` in `file`.
    pub fn check(&self, file: &[u8], at: Range<usize>, inventory: &Mutex<Inventory>) -> Vec<Finding> {
        let (image, mut findings) = (&file[at.clone()], Vec::new());
        let general = |kind, message: &dyn ToString| {
            locked(inventory).general.push(Finding::new(kind, None, message.to_string()))
        };
        let built_for = cuhip_image::amd_targets(image).unwrap_or_default();
        let targets = match built_for.first() {
            Some(own) if !self.targets_were_chosen => std::slice::from_ref(own),
            Some(_) => &self.targets[..],
            None => &self.targets[..1],
        };
        for target in targets {
            let parts = match cuhip_image::select(image, target, Preference::Native) {
                Ok(selection) => selection.parts,
                Err(Error::NoPtx { found }) => {
                    let names = cuhip_image::nvidia_kernel_names(image).unwrap_or_default();
                    let mut inventory = locked(inventory);
                    inventory.without_ptx.push((at.start, names));
                    inventory.nvidia_targets.extend(found);
                    continue;
                }
                Err(error) => {
                    general(if error.is_missing_code() { Kind::WrongGpu } else { Kind::Invalid }, &error);
                    continue;
                }
            };
            for code in parts {
                match code {
                    Code::Ptx(text) => findings.extend(self.check_ptx(&text, &at, inventory)),
                    Code::Executable(bytes) => {
                        let kernels = cuhip_image::amd::CodeObject::parse(&bytes).into_iter().flat_map(|it| it.kernels);
                        locked(inventory).kernels.extend(kernels.map(|kernel| hash(&kernel.name)));
                    }
                    Code::Source(_) | Code::Relocatable(_) | Code::Bitcode(_) | Code::Spirv(_) => {
                        general(Kind::NotChecked, &"only AMD's compiler can judge this code. Try `cuhip compile`");
                    }
                }
            }
        }
        findings
    }

    fn check_ptx(&self, text: &[u8], at: &Range<usize>, inventory: &Mutex<Inventory>) -> Vec<Finding> {
        locked(inventory).has_ptx = true;
        let loaded = Module::load("", text);
        let names = match loaded.as_ref().map_or_else(|_| PublicNames::read(text), |module| Ok(PublicNames::of(module)))
        {
            Ok(names) => names,
            Err(error) => return vec![error.into()],
        };
        locked(inventory).providers.extend(names.defined.iter().map(|name| (hash(name), at.clone())));
        match loaded {
            Ok(module) => {
                locked(inventory).kernels.extend(module.kernels().iter().map(|kernel| hash(&kernel.name)));
                module.kernels().iter().flat_map(|kernel| self.findings(&module, kernel)).collect()
            }
            Err(error) => {
                locked(inventory).unlinked.push((at.clone(), error.into()));
                Vec::new()
            }
        }
    }

    fn findings(&self, module: &Module, kernel: &Kernel) -> Vec<Finding> {
        let targets: Vec<_> = self.targets.iter().map(|target| cuhip_jit::ptx_target(target, LLVM)).collect();
        without_repeats(module.findings_for_any(kernel, &targets).into_iter().map(Finding::from))
    }

    /// Returns how many kernels the file has, and the findings that had to wait.
    pub fn finish(&self, file: &[u8], inventory: &mut Inventory) -> (usize, Vec<Finding>) {
        inventory.unlinked.sort_by_key(|(at, _)| at.start);
        inventory.without_ptx.sort_by_key(|(start, ..)| *start);
        inventory.general.sort_by(|one, other| one.message.cmp(&other.message));
        let mut findings = std::mem::take(&mut inventory.general);
        match self.link(file, inventory) {
            Some(module) => {
                let unseen = module.kernels().iter().filter(|kernel| inventory.kernels.insert(hash(&kernel.name)));
                findings.extend(unseen.flat_map(|kernel| self.findings(&module, kernel)));
            }
            None => findings.extend(inventory.unlinked.drain(..).map(|(_, finding)| finding)),
        }
        findings.extend(inventory.missing_ptx());
        (inventory.kernels.len(), without_repeats(findings.into_iter()))
    }

    /// Links the modules that need others, and those others.
    fn link(&self, file: &[u8], inventory: &Inventory) -> Option<Module> {
        let mut pending: Vec<_> = inventory.unlinked.iter().rev().map(|(at, _)| at).collect();
        pending.first()?;
        let (mut inputs, mut taken) = (Vec::new(), HashSet::new());
        while let Some(at) = pending.pop() {
            if !taken.insert(at) {
                continue;
            }
            for code in cuhip_image::select(&file[at.clone()], &self.targets[0], Preference::Native).ok()?.parts {
                let Code::Ptx(text) = code else { continue };
                let needed = PublicNames::read(&text).ok()?.declared;
                pending.extend(needed.iter().filter_map(|name| inventory.providers.get(&hash(name))));
                inputs.push(LinkInput::load("", text).ok()?);
            }
        }
        Module::load("", ptx::link(&inputs, None).ok()?).ok()
    }
}

fn without_repeats(findings: impl Iterator<Item = Finding>) -> Vec<Finding> {
    let mut seen = HashSet::new();
    findings.filter(|finding| seen.insert(finding.clone())).collect()
}
