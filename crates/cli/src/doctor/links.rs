//! The links that `cuhip doctor` checks, each with its cure.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use cuhip_host::loader;
use cuhip_rocm::Component;
use cuhip_rocm::comgr::Comgr;
use cuhip_rocm::hip::Version;
use indicatif::HumanBytes;

use super::Link;
use crate::environment::{self, DRIVER, Device, Installation};
use crate::output::counted;
use crate::{cache, probe};

const GET_ROCM: &str = "Install ROCm 6.1 or later, run `cuhip setup` to fetch a copy, or set CUHIP_ROCM_PATH to one.";

fn driver() -> anyhow::Result<PathBuf> {
    Installation::find()?.file(DRIVER)
}

pub fn installation() -> Link {
    match driver() {
        Ok(path) => Link::ok("cuhip", format!("{}, {}", env!("CARGO_PKG_VERSION"), path.display())),
        Err(error) => Link::failed("cuhip", error, "Install cuhip again."),
    }
}

pub fn kernel_driver(device: &Device) -> Link {
    if device.mock.is_some() {
        Link::skipped("amdgpu", "the mock device needs none")
    } else {
        device_files(Path::new("/dev"))
    }
}

/// ROCm needs the compute interface and a render node.
fn device_files(dev: &Path) -> Link {
    const PERMIT: &str = "Run `sudo usermod -aG render,video $USER`, then log in again.";
    const PROVIDE: &str = "With an AMD GPU, load the amdgpu kernel module, or give the container \
                           `--device /dev/kfd --device /dev/dri`. With none, use the mock device: `cuhip doctor --mock`.";
    let open = |path: &Path| File::options().read(true).write(true).open(path).map(drop);
    let failure = |what: &Path, error: std::io::Error| {
        let fix = if error.kind() == ErrorKind::PermissionDenied { PERMIT } else { PROVIDE };
        Link::failed("amdgpu", format!("cannot open {}: {error}", what.display()), fix)
    };
    let compute = dev.join("kfd");
    if let Err(error) = open(&compute) {
        return failure(&compute, error);
    }
    let nodes = dev.join("dri").read_dir().into_iter().flatten().flatten();
    let render_nodes = nodes.filter(|node| node.file_name().to_string_lossy().starts_with("renderD"));
    match render_nodes.map(|node| open(&node.path())).reduce(Result::or).unwrap_or(Err(ErrorKind::NotFound.into())) {
        Ok(()) => Link::ok("amdgpu", format!("{} and a render node can be read and written", compute.display())),
        Err(error) => failure(&dev.join("dri/renderD*"), error),
    }
}

pub fn hip() -> Link {
    match cuhip_rocm::locate(Component::Hip) {
        Ok(found) => Link::ok("rocm", format!("{} ({})", found.path.display(), found.origin)),
        Err(error) => Link::failed("rocm", error, GET_ROCM),
    }
}

/// Most programs need none of these, so a missing one is no fault.
pub fn maths() -> Link {
    let Ok(hip) = cuhip_rocm::locate(Component::Hip) else { return Link::skipped("maths", "there is no ROCm") };
    let (mut lines, mut has_all) = (Vec::new(), true);
    for library in cuhip_catalog::LIBRARIES {
        for backend in library.backends {
            let found = backend.sonames.iter().find(|soname| hip.path.with_file_name(soname).is_file());
            let missing = || format!("no {} (package {})", backend.sonames.join(" or "), backend.packages.join(" or "));
            has_all &= found.is_some();
            lines.push(format!("{}: {}", library.title, found.map_or_else(missing, ToString::to_string)));
        }
    }
    if has_all { Link::ok("maths", lines.join("\n")) } else { Link::skipped("maths", &lines.join("\n")) }
}

pub fn compiler() -> Link {
    let describe = || {
        let (comgr, llvm) = (Comgr::get()?, cuhip_jit::llvm_version()?);
        let (major, minor) = comgr.version();
        anyhow::Ok(format!("comgr {major}.{minor} with LLVM {llvm}, {}", comgr.path().display()))
    };
    match describe() {
        Ok(description) => Link::ok("compiler", description),
        Err(_) if cuhip_rocm::locate(Component::Hip).is_err() => Link::skipped("compiler", "there is no ROCm"),
        Err(error) => Link::failed("compiler", error, GET_ROCM),
    }
}

pub fn gpus(device: &Device) -> Vec<Link> {
    const FIX: &str = "Check that this ROCm supports the GPU, and that CUDA_VISIBLE_DEVICES, HIP_VISIBLE_DEVICES and \
                       ROCR_VISIBLE_DEVICES do not hide it.";
    let hip = match probe::hip(device) {
        Ok(hip) => hip,
        Err(error) => return vec![Link::failed("gpu", error, FIX)],
    };
    let version = Version::from_number(hip.version);
    let runtime = if version < Version::OLDEST {
        Link::failed("hip", format!("version {version} is too old"), GET_ROCM)
    } else if version.major > Version::NEWEST_MAJOR {
        Link::warning("hip", format!("version {version} is newer than cuhip knows"), "Update cuhip if anything fails.")
    } else {
        Link::ok("hip", format!("version {version}"))
    };
    let describe =
        |gpu: probe::Gpu| Link::ok("gpu", format!("{}, {}, {}", gpu.name, gpu.arch, HumanBytes(gpu.memory_bytes)));
    [runtime].into_iter().chain(hip.gpus.into_iter().map(describe)).collect()
}

pub fn cache() -> Link {
    let info = cache::Info::read();
    match &info.problem {
        _ if !info.enabled => Link::warning("cache", "turned off", "Unset CUDA_CACHE_DISABLE, or every run compiles."),
        Some(problem) => Link::warning(
            "cache",
            format!("cannot use {}: {problem}", info.folder()),
            "Set CUHIP_CACHE_DIR to a writable folder, or every run compiles.",
        ),
        None => Link::ok("cache", format!("{}, {}", info.folder(), info.usage())),
    }
}

/// Looks for the libcuda that a program would get without `cuhip run`.
pub fn other_libcuda() -> Link {
    let is_libcuda = |path: &PathBuf| path.file_prefix().is_some_and(|name| name == "libcuda");
    let folders = [loader::search_folders(), loader::cached_folders("libcuda.so")].concat();
    let first_named = |name| {
        let preloaded = environment::preloaded_now().into_iter().filter(is_libcuda);
        preloaded.chain(folders.iter().map(|folder| folder.join(name))).find(|path| path.is_file())
    };
    let ours = driver().ok().and_then(|path| path.canonicalize().ok());
    let mut winners = ["libcuda.so.1", "libcuda.so"].into_iter().filter_map(first_named);
    match winners.find(|path| path.canonicalize().ok() != ours) {
        Some(other) => Link::warning(
            "libcuda",
            format!("{} would be loaded in place of cuhip's", other.display()),
            "Start programs with `cuhip run --`, which puts cuhip's first.",
        ),
        None => Link::ok("libcuda", "no other libcuda would win"),
    }
}

pub fn kernel(device: &Device) -> Link {
    match probe::run_kernel(device) {
        Ok(count) => {
            Link::ok("kernel", format!("compiled from PTX, and gave the right result on {}", counted(count, "GPU")))
        }
        Err(error) => {
            Link::failed("kernel", error, "Run `CUHIP_LOG=debug cuhip doctor`, and report a bug with its output.")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::doctor::Status;

    #[test]
    fn both_device_files_are_needed() {
        let dev = tempfile::tempdir().unwrap();
        assert!(device_files(dev.path()).detail.contains("kfd: No such file"));
        std::fs::write(dev.path().join("kfd"), "").unwrap();
        assert!(device_files(dev.path()).detail.contains("renderD*"));
        std::fs::create_dir(dev.path().join("dri")).unwrap();
        std::fs::write(dev.path().join("dri/renderD128"), "").unwrap();
        assert_eq!(device_files(dev.path()).status, Status::Ok);
    }
}
