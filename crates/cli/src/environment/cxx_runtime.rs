//! Decides whether programs must get ROCm's own C++ runtime.
//!
//! A process holds one `libstdc++.so.6`. If a C++ program brings in the system's, and that is older than the one ROCm
//! was built with, HIP cannot load afterwards.

use std::path::{Path, PathBuf};

use cuhip_host::loader;

const RUNTIME: &str = "libstdc++.so.6";

/// The copy in HIP's folder, unless the one that a C++ program would get is at least as new.
pub fn needed_by_rocm(folder: &Path) -> Option<PathBuf> {
    let own = Some(folder.join(RUNTIME)).filter(|own| own.is_file())?;
    let cached = std::iter::once(RUNTIME).flat_map(loader::cached_folders);
    let mut copies = loader::search_folders().into_iter().chain(cached).map(|folder| folder.join(RUNTIME));
    let usual = copies.find(|path| path.is_file());
    let usual_will_do =
        usual.and_then(|usual| release(&usual)).zip(release(&own)).is_some_and(|(usual, own)| usual >= own);
    (!usual_will_do).then_some(own)
}

/// 30 for a link to `libstdc++.so.6.0.30`. Each release has all that the earlier ones had.
fn release(path: &Path) -> Option<u32> {
    path.canonicalize().ok()?.file_name()?.to_str()?.strip_prefix(RUNTIME)?.strip_prefix(".0.")?.parse().ok()
}
