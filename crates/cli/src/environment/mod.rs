//! The environment in which a program finds cuhip.

mod cxx_runtime;
mod installation;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use cuhip_rocm::Component;

pub use installation::Installation;

pub const DRIVER: &str = "lib/libcuda.so.1";
/// It lies among our libraries' names, and makes the loader take them.
const AUDITOR: &str = "libcuhip-audit.so";
const PTXAS: &str = "lib/cuhip/ptxas/ptxas";
const LINE_INFORMATION: &str = "-lineinfo";
const MOCK: &str = "lib/cuhip/mock/libhsa-runtime64.so.1";
const MOCK_ARCHES: [&str; 5] = ["gfx1100", "gfx942", "gfx1201", "gfx1030", "gfx90a"];

/// What a program runs on.
#[derive(clap::Args, Clone)]
pub struct Device {
    /// Use emulated GPUs, one for each ARCH: gfx1100 (the default), gfx942, gfx1201, gfx1030 or gfx90a
    #[arg(long, value_name = "ARCH", num_args = 0..=1, require_equals = true, value_delimiter = ',')]
    #[arg(default_missing_value = MOCK_ARCHES[0], value_parser = mock_device)]
    pub mock: Option<Vec<String>>,
}

impl Device {
    /// Stays on the mock when this command was itself started there, by `cuhip run --mock` or `cuhip env --mock`.
    pub fn or_inherited(&self) -> Self {
        let is_on_mock = preloaded_now().iter().any(|library| library.ends_with(MOCK));
        let devices = || vec![std::env::var("CUHIP_MOCK_DEVICES").unwrap_or_else(|_| MOCK_ARCHES[0].into())];
        Self { mock: self.mock.clone().or_else(|| is_on_mock.then(devices)) }
    }
}

/// The entries of this process's `LD_PRELOAD`.
pub fn preloaded_now() -> Vec<PathBuf> {
    entries(&std::env::var_os("LD_PRELOAD").unwrap_or_default(), b": ").map(Path::to_owned).collect()
}

fn mock_device(text: &str) -> Result<String, String> {
    let text = text.trim();
    if MOCK_ARCHES.contains(&text.strip_suffix(":integrated").unwrap_or(text)) {
        Ok(text.into())
    } else {
        Err(format!("the mock device can be {}", MOCK_ARCHES.join(" or ")))
    }
}

/// The variables to set. Child processes inherit them, so they must be harmless to any program.
pub struct Environment(Vec<(&'static str, OsString)>);

impl Environment {
    pub fn new(device: &Device) -> Result<Self> {
        let installation = Installation::find()?;
        let names = installation.names()?;
        let auditor = names.join(AUDITOR);
        ensure!(auditor.is_file(), "{} is missing. Install cuhip again", auditor.display());
        let inherited = |name| std::env::var_os(name).unwrap_or_default();
        let mut variables = vec![
            ("LD_AUDIT", library_list(&inherited("LD_AUDIT"), b":", &[auditor])),
            // This serves programs that look through the list themselves, or keep only it for their children.
            ("LD_LIBRARY_PATH", search_list(&inherited("LD_LIBRARY_PATH"), &[names])),
        ];
        // Without the variable, each shell has a default of its own, which a new one would replace.
        if !inherited("PATH").is_empty() {
            variables.push(("PATH", search_list(&inherited("PATH"), &[installation.programs()])));
        }

        let mock = device.mock.as_ref().map(|_| installation.file(MOCK)).transpose()?;
        let preloaded = library_list(&inherited("LD_PRELOAD"), b": ", mock.as_slice());
        if !preloaded.is_empty() || !inherited("LD_PRELOAD").is_empty() {
            variables.push(("LD_PRELOAD", preloaded));
        }
        variables.extend(device.mock.as_ref().map(|devices| ("CUHIP_MOCK_DEVICES", devices.join(",").into())));

        if let Some(folder) = cuhip_rocm::locate(Component::Hip).ok().as_ref().and_then(|hip| hip.path.parent()) {
            // The program may change the variables that led here.
            variables.push((cuhip_rocm::FOUND_BY_RUN, folder.into()));
            variables.extend(cxx_runtime::needed_by_rocm(folder).map(|path| ("CUHIP_CXX_RUNTIME", path.into())));
        }
        // With line information, the cubins that nvcc makes while a program runs carry their PTX.
        let mut nvcc_flags = inherited("NVCC_APPEND_FLAGS");
        if !entries(&nvcc_flags, b" ").any(|flag| flag == LINE_INFORMATION) {
            nvcc_flags.extend([if nvcc_flags.is_empty() { "" } else { " " }, LINE_INFORMATION].map(OsStr::new));
            variables.push(("NVCC_APPEND_FLAGS", nvcc_flags));
        }
        // Without line information, Triton's cubins do not carry their PTX.
        if std::env::var_os("TRITON_DISABLE_LINE_INFO").is_some() && std::env::var_os("TRITON_PTXAS_PATH").is_none() {
            variables.push(("TRITON_PTXAS_PATH", installation.file(PTXAS)?.into()));
        }
        Ok(Self(variables))
    }

    /// nvcc's linker finds a script in place of NVIDIA's runtime, which names ours. It must come before the user's `-L`.
    pub fn for_linking(major: &str) -> Result<Self> {
        let script = Installation::find()?.file(&format!("lib/cuhip/cudart/link-{major}/libcudart_static.a"))?;
        let mut flags = OsString::from_iter(["-L".as_ref(), script.with_file_name("").as_os_str()]);
        flags.extend(std::env::var_os("NVCC_PREPEND_FLAGS").into_iter().flat_map(|others| [" ".into(), others]));
        Ok(Self(vec![("NVCC_PREPEND_FLAGS", flags)]))
    }

    pub fn variables(&self) -> impl Iterator<Item = (&'static str, &OsStr)> {
        self.0.iter().map(|(name, value)| (*name, value.as_os_str()))
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.envs(self.variables());
        command
    }
}

fn entries<'list>(list: &'list OsStr, separators: &[u8]) -> impl Iterator<Item = &'list Path> {
    list.as_bytes().split(|byte| separators.contains(byte)).map(|entry| Path::new(OsStr::from_bytes(entry)))
}

fn join<'path>(paths: impl Iterator<Item = &'path Path>) -> OsString {
    paths.map(Path::as_os_str).collect::<Vec<_>>().join(OsStr::new(":"))
}

/// `libcuda` for `/usr/lib/libcuda.so.1`.
fn library_name(path: &Path) -> Option<&OsStr> {
    path.file_prefix()
}

/// The user's libraries stay first, as sanitizers and interposers need. Rivals of ours go, and so does a mock that an
/// outer `cuhip run --mock` left.
fn library_list(inherited: &OsStr, separators: &[u8], ours: &[PathBuf]) -> OsString {
    let is_rival =
        |entry: &Path| entry.ends_with(MOCK) || ours.iter().any(|our| library_name(our) == library_name(entry));
    let kept = entries(inherited, separators).filter(|entry| !entry.as_os_str().is_empty() && !is_rival(entry));
    join(kept.chain(ours.iter().map(PathBuf::as_path)))
}

/// An empty entry means the working directory, so none is added.
fn search_list(inherited: &OsStr, ours: &[PathBuf]) -> OsString {
    let kept = entries(inherited, b":").filter(|entry| !inherited.is_empty() && !ours.iter().any(|our| our == entry));
    join(ours.iter().map(PathBuf::as_path).chain(kept))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_preloads_stay_but_for_rivals() {
        let inherited = format!("/u/libasan.so.8 /other/{AUDITOR}::/outer/{MOCK}");
        let list = library_list(inherited.as_ref(), b": ", &[Path::new("/our").join(AUDITOR)]);
        assert_eq!(list, "/u/libasan.so.8:/our/libcuhip-audit.so");
    }

    #[test]
    fn our_folders_are_searched_first_and_once() {
        let ours = ["/our".into()];
        assert_eq!(search_list("".as_ref(), &ours), "/our");
        assert_eq!(search_list("/a b:/our".as_ref(), &ours), "/our:/a b");
    }
}
