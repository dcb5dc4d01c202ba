//! What the tree is made of.

use std::sync::LazyLock;

use cuhip_catalog::{LIBRARIES, Library, Major};

/// One file that comes from Cargo.
pub struct Part {
    /// The name that `--only` takes.
    pub name: &'static str,
    pub package: &'static str,
    /// The file's name in Cargo's folder.
    pub artifact: &'static str,
    /// Its place in the tree. Every library but the driver has its own folder, so that `lib/` on a search path never
    /// swaps a GPU for the mock.
    pub path: String,
    /// Its name for a linker's `-l`, which is a link beside it.
    pub link: Option<String>,
    /// Which of NVIDIA's libraries it stands for.
    pub stands_for: Option<(&'static Library, &'static Major)>,
}

/// The part that `cuhip setup` downloads with. It takes longer to build than all the others.
pub const FETCHER: &str = "fetch";

/// The part that has a profile of its own.
pub const AUDITOR: &str = "audit";

/// The name, package, artifact and path of each part that is not in the catalog. One with a library's name goes with it.
const OUR_OWN: [[&str; 4]; 6] = [
    ["cli", "cuhip-cli", "cuhip", "bin/cuhip"],
    [AUDITOR, "cuhip-audit", "libcuhip_audit.so", "lib/cuhip/audit/libcuhip-audit.so"],
    ["mock", "cuhip-mock", "libhsa_runtime64.so", "lib/cuhip/mock/libhsa-runtime64.so.1"],
    [FETCHER, "cuhip-fetch", "cuhip-fetch", "lib/cuhip/fetch/cuhip-fetch"],
    ["nvml", "cuhip-survey", "cuhip-survey", "lib/cuhip/nvml/cuhip-survey"],
    ["nvml", "cuhip-smi", "nvidia-smi", "lib/cuhip/bin/nvidia-smi"],
];

pub static PARTS: LazyLock<Vec<Part>> = LazyLock::new(|| {
    let own = |[name, package, artifact, path]: [&'static str; 4]| Part {
        name,
        package,
        artifact,
        path: path.into(),
        link: None,
        stands_for: None,
    };
    let files = |&library: &&'static Library| {
        library.majors.iter().enumerate().map(move |(age, major)| Part {
            name: library.name,
            package: library.package,
            artifact: library.artifact,
            path: format!("{}/{}", library.folder, major.soname),
            link: (age == 0).then(|| format!("{}.so", library.stem())),
            stands_for: Some((library, major)),
        })
    };
    OUR_OWN.map(own).into_iter().chain(LIBRARIES.iter().flat_map(files)).collect()
});
