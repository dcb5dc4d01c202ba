//! Decides whether ROCm's own C++ runtime must be preloaded.
//!
//! A process holds one `libstdc++.so.6`. If a C++ program brings in the system's, and that is older than the one ROCm
//! was built with, HIP cannot load afterwards.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use cuhip_rocm::{Component, loader};

use crate::elf::Linkage;

const RUNTIME: &str = "libstdc++.so.6";

/// The copy beside HIP, if the system's lacks a version that ROCm needs.
pub fn needed_by_rocm() -> Option<PathBuf> {
    let libraries = [Component::Hip, Component::Comgr].map(|part| Some(cuhip_rocm::locate(part).ok()?.path));
    let folder = libraries.iter().flatten().next()?.parent()?.to_owned();
    let own = Some(folder.join(RUNTIME)).filter(|own| own.is_file())?;
    let system = system_runtime()?;
    // An outer `cuhip run` has preloaded it, and the inner one must keep it.
    if system.canonicalize().ok()? == own.canonicalize().ok()? {
        return Some(own);
    }
    let defined = Linkage::read(&system).ok()?.defined_versions;
    let needed = needed_versions(libraries.into_iter().flatten().collect(), &folder);
    (!needed.is_subset(&defined)).then_some(own)
}

/// The copy that a C++ program would get in this environment.
fn system_runtime() -> Option<PathBuf> {
    // SAFETY: the C++ runtime's initialisers have no preconditions.
    let _loaded = unsafe { libloading::Library::new(RUNTIME) }.ok()?;
    loader::loaded_objects().into_iter().map(|object| object.path).find(|path| path.ends_with(RUNTIME))
}

/// What these libraries, and those in `folder` that they bring in, need of the C++ runtime.
fn needed_versions(mut pending: Vec<PathBuf>, folder: &Path) -> BTreeSet<String> {
    let (mut seen, mut versions) = (BTreeSet::new(), BTreeSet::new());
    while let Some(path) = pending.pop() {
        let Ok(mut linkage) = Linkage::read(&path) else { continue };
        versions.extend(linkage.needed_versions.remove(RUNTIME).unwrap_or_default());
        pending.extend(
            linkage.libraries.into_iter().filter(|name| seen.insert(name.clone())).map(|name| folder.join(name)),
        );
    }
    versions
}
