//! Finds and loads HIP and comgr.

pub mod comgr;
pub mod disassembler;
pub mod hip;
pub mod hiprtc;
pub mod resident;
mod search;

use std::path::{Path, PathBuf};

use libloading::Library;

pub use search::{Component, FOUND_BY_RUN, Located, Origin, locate, locate_in_prefix};

/// Why a ROCm library is not available. The text says what was tried and what to do.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// No place holds the library.
    #[error(
        "cannot find {component} ({}). Looked in:{}\n{}",
        component.file_name(), list(searched), if *pinned { CHECK_PREFIX } else { INSTALL }
    )]
    NotFound {
        /// What was looked for.
        component: Component,
        /// Where, in order.
        searched: Vec<(PathBuf, Origin)>,
        /// Whether `CUHIP_ROCM_PATH` limited the search.
        pinned: bool,
    },
    /// One of our variables holds a path that cannot be used.
    #[error("{name} is {value:?}, which {problem}. Correct it or unset it.")]
    BadVariable {
        /// The variable.
        name: &'static str,
        /// Its value.
        value: PathBuf,
        /// What is wrong with it.
        problem: &'static str,
    },
    /// The process already holds a C++ runtime that is older than the library needs.
    #[error(
        "{} needs a newer C++ runtime than the one this process has loaded: {reason}\n\
         Start the program with `cuhip run --`, or with LD_PRELOAD={}.",
        path.display(), path.with_file_name("libstdc++.so.6").display()
    )]
    OldCxxRuntime {
        /// The library.
        path: PathBuf,
        /// The loader's message.
        reason: String,
    },
    /// The file exists, but the loader refused it or it lacks something essential.
    #[error("cannot load {}: {reason}\nRun `cuhip doctor`, or set CUHIP_ROCM_PATH to another ROCm.", path.display())]
    Unusable {
        /// The library.
        path: PathBuf,
        /// The loader's message.
        reason: String,
    },
}

const INSTALL: &str = "Install ROCm 6.1 or later, or run `cuhip setup` to fetch a copy. \
                       If it is installed elsewhere, set CUHIP_ROCM_PATH to its prefix.";
const CHECK_PREFIX: &str = "Set CUHIP_ROCM_PATH to the folder that holds ROCm's lib/, or unset it to search.";

fn list(places: &[(PathBuf, Origin)]) -> String {
    places.iter().map(|(path, origin)| format!("\n  {} ({origin})", path.display())).collect()
}

/// An opened ROCm library.
#[derive(Debug)]
pub struct Opened {
    /// The loader's handle. The library stays in memory when this is dropped.
    pub library: Library,
    /// The file.
    pub path: PathBuf,
}

/// Finds HIP and loads it.
pub fn open_hip() -> Result<Opened, Error> {
    let Located { path, origin } = locate(Component::Hip)?;
    log::debug!("using {} ({origin})", path.display());
    Ok(Opened { library: open(&path)?, path })
}

/// Loads another library of the ROCm that HIP comes from.
pub fn open_beside_hip(soname: &str) -> Result<Library, Error> {
    let path = locate(Component::Hip)?.path.with_file_name(soname);
    let library = open(&path)?;
    if soname.starts_with(crate::resident::RCCL) {
        crate::resident::keep_rccl_to_itself().map_err(|error| load_error(&path, error.to_string()))?;
    }
    Ok(library)
}

fn open(path: &Path) -> Result<Library, Error> {
    // ROCm's libraries start threads and register exit handlers, so they must never be unloaded.
    let flags = libc::RTLD_NOW | libc::RTLD_LOCAL | libc::RTLD_NODELETE;
    // SAFETY: the path names a ROCm library that the user installed or chose; its initialisers have no preconditions.
    let opened = unsafe { libloading::os::unix::Library::open(Some(path), flags) };
    opened.map(Library::from).map_err(|error| load_error(path, error.to_string()))
}

fn load_error(path: &Path, reason: String) -> Error {
    let path = path.to_owned();
    if reason.contains("libstdc++") && (reason.contains("CXXABI_") || reason.contains("GLIBCXX_")) {
        Error::OldCxxRuntime { path, reason }
    } else {
        Error::Unusable { path, reason }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_cxx_runtime_comes_with_its_cure() {
        let reason = "/lib/libstdc++.so.6: version `CXXABI_1.3.15' not found (required by /env/lib/libamdhip64.so.6)";
        let message = load_error(Path::new("/env/lib/libamdhip64.so.6"), reason.into()).to_string();
        assert!(message.contains("LD_PRELOAD=/env/lib/libstdc++.so.6"), "{message}");
    }

    #[test]
    fn a_file_that_is_no_library_is_named() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let error = open(file.path()).unwrap_err();
        assert!(matches!(&error, Error::Unusable { path, .. } if path == file.path()), "{error}");
    }
}
