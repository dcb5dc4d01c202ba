//! The command line that makes a worker out of whichever file holds this crate.

use std::ffi::{CString, OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use cuhip_host::child::PASSED;
use cuhip_host::environment;
use cuhip_host::loader::{self, LoadedObject};

use super::protocol;

pub struct Command {
    /// The first is the dynamic loader.
    pub arguments: Vec<CString>,
    pub environment: Vec<CString>,
    /// Our library or program. It goes by descriptor, because `--preload` splits a path at spaces and colons.
    pub ourselves: File,
}

impl Command {
    pub fn new() -> io::Result<Self> {
        let objects = loader::loaded_objects();
        let find = |what, test: &dyn Fn(&LoadedObject) -> bool| {
            objects.iter().find(|object| test(object)).ok_or_else(|| io::Error::other(format!("cannot find {what}")))
        };
        let is_loader = |path: &Path| path.file_name().is_some_and(|name| name.as_bytes().starts_with(b"ld-"));
        let dynamic_loader = find("the dynamic loader", &|object| is_loader(&object.path))?;
        let ourselves = find("cuhip's own file", &|object| object.contains(Self::new as *const () as usize))?;
        // A program that was started through a loader of its own has its C library on that loader's path.
        let has_own_loader = std::env::current_exe().is_ok_and(|program| is_loader(&program));
        let folders = if has_own_loader { loader::search_folders() } else { library_path() };

        let mut arguments: Vec<OsString> = vec![file_of(dynamic_loader)?.into()];
        if !folders.is_empty() {
            arguments.extend(["--library-path".into(), std::env::join_paths(folders).map_err(io::Error::other)?]);
        }
        let by_descriptor = format!("/proc/self/fd/{PASSED}");
        if ourselves.is_program() {
            arguments.push(by_descriptor.into());
        } else {
            arguments.extend(["--preload", &by_descriptor, host_program(), "-c", "exit"].map(OsString::from));
        }
        let file =
            if ourselves.is_program() && !has_own_loader { "/proc/self/exe".into() } else { file_of(ourselves)? };
        // Nothing else is passed on: the user's `LD_PRELOAD` must stay out, and clang's variables would change the code.
        let environment = [format!("{}=1", protocol::VARIABLE), "AMD_COMGR_CACHE=0".into()];
        Ok(Self {
            arguments: arguments.into_iter().map(|text| CString::new(text.into_vec())).collect::<Result<_, _>>()?,
            environment: environment.into_iter().map(CString::new).collect::<Result<_, _>>()?,
            ourselves: File::open(file)?,
        })
    }
}

fn library_path() -> Vec<PathBuf> {
    let path = environment::variable("LD_LIBRARY_PATH").unwrap_or_default();
    std::env::split_paths(&path).filter(|folder| folder.is_absolute()).collect()
}

fn file_of(object: &LoadedObject) -> io::Result<PathBuf> {
    let path = object.mapped_path().ok_or_else(|| io::Error::other("cannot read /proc/self/maps"))?;
    let replaced = path.as_os_str().as_bytes().strip_suffix(b" (deleted)");
    Ok(replaced.map_or_else(|| path.clone(), |path| OsStr::from_bytes(path).into()))
}

/// A program to preload our library into. It never runs. Some containers have a script for `/bin/true`.
fn host_program() -> &'static str {
    let mut magic = [0; 4];
    let read = File::open("/bin/true").and_then(|mut file| file.read_exact(&mut magic));
    if read.is_ok() && magic == *b"\x7fELF" { "/bin/true" } else { "/bin/sh" }
}
