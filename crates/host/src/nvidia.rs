//! Finds NVIDIA's copy of a library.

use std::ffi::{CStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::environment::{absolute_path, program_prefixes, python_package_folders, variable};
use crate::loader;
use libloading::os::unix::Library;

/// The major versions that are looked for, newest first.
const MAJORS: [u32; 2] = [13, 12];
/// A symbol that only our own libraries have.
const OURS: &[u8] = b"cuhip_major\0";

/// What to look for.
pub struct Search {
    /// The file name up to `.so`.
    pub stem: &'static str,
    /// The folder of NVIDIA's wheel for CUDA 12, within `nvidia`.
    pub wheel: &'static str,
    /// The variable that names one exact file, or says `none`.
    pub variable: &'static str,
    /// The start of the name of a library beside it, which it opens by that name alone.
    pub companion: Option<&'static str>,
}

/// NVIDIA's library, which stays loaded.
pub struct Nvidia(Library);

impl Search {
    /// Loads the newest copy in the first folder that has one.
    pub fn run(&self) -> Option<Nvidia> {
        // The loader gives a name to the first library that it knows by it, so all of ours are claimed beforehand.
        let ours = loader::object_at(Self::run as *const () as usize).map(|object| object.path).unwrap_or_default();
        for name in MAJORS.map(|major| format!("{}.so.{major}", self.stem)) {
            // SAFETY: the file is ours, which does nothing when it is loaded, and is never unloaded.
            drop(unsafe { Library::new(ours.with_file_name(name)) });
        }
        match variable(self.variable) {
            Some(choice) if choice == "none" => None,
            Some(path) => self.open(Path::new(&path)).or_else(|| {
                log::warn!("{} is {path:?}, which is not the absolute path of NVIDIA's {}", self.variable, self.stem);
                None
            }),
            None => self.folders().iter().find_map(|folder| {
                MAJORS.iter().find_map(|major| self.open(&folder.join(format!("{}.so.{major}", self.stem))))
            }),
        }
    }

    /// The running Python's wheels come first, as they do for NVIDIA's own packages.
    fn folders(&self) -> Vec<PathBuf> {
        let wheels =
            |packages: PathBuf| ["cu13", self.wheel].map(|wheel| packages.join("nvidia").join(wheel).join("lib"));
        let mut folders: Vec<_> = python_package_folders().into_iter().flat_map(wheels).collect();
        folders.extend(std::env::split_paths(&variable("LD_LIBRARY_PATH").unwrap_or_default()));
        let toolkits = ["CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(absolute_path);
        // A conda environment has its own copy, even when it is not activated. `/usr` keeps its place at the end.
        let toolkits = program_prefixes().into_iter().filter(|prefix| prefix != Path::new("/usr")).chain(toolkits);
        let toolkits = toolkits.chain(["/usr/local/cuda", "/opt/cuda", "/usr"].map(PathBuf::from));
        let multiarch = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
        folders.extend(toolkits.flat_map(|root| ["lib64", "lib", &multiarch].map(|folder| root.join(folder))));
        folders
    }

    fn open(&self, path: &Path) -> Option<Nvidia> {
        // SAFETY: the file is NVIDIA's library or ours, whose initialisers need nothing of the caller.
        let open = |path: &Path| unsafe { Library::new(path) }.inspect_err(|error| log::warn!("{error}")).ok();
        let folder = path.parent().filter(|_| path.is_absolute() && path.is_file())?;
        // The auditor of `cuhip run` lets a path through that is spelled so.
        let library = Nvidia(open(&folder.join("./.").join(path.file_name()?))?);
        // SAFETY: the symbol is only looked for.
        if unsafe { library.0.get::<*const u8>(OURS) }.is_ok() {
            return None;
        }
        for entry in folder.read_dir().ok()?.flatten() {
            if self.companion.is_some_and(|start| entry.file_name().as_bytes().starts_with(start.as_bytes())) {
                std::mem::forget(open(&entry.path()));
            }
        }
        log::info!("{}: using NVIDIA's {}", self.stem, path.display());
        Some(library)
    }
}

impl Nvidia {
    /// One of its functions.
    ///
    /// # Safety
    /// `F` must be the function's type.
    pub unsafe fn function<F: Copy>(&'static self, name: &CStr) -> Option<F> {
        // SAFETY: the caller's promise. The library is never dropped.
        unsafe { self.0.get::<F>(name.to_bytes_with_nul()) }.ok().map(|symbol| *symbol)
    }

    /// A result of one of its objects.
    ///
    /// # Safety
    /// The object must be live, and the two functions a pair that gives a size and then fills a buffer.
    pub unsafe fn bytes(&'static self, object: *mut c_void, size: &CStr, fill: &CStr) -> Option<Vec<u8>> {
        // SAFETY: the caller's promise.
        let call = |name, out: *mut c_void| unsafe {
            (self.function::<unsafe extern "C" fn(*mut c_void, *mut c_void) -> u32>(name)?(object, out) == 0)
                .then_some(())
        };
        let mut length = 0_usize;
        call(size, (&raw mut length).cast())?;
        let mut bytes = vec![0; length];
        (length != 0).then(|| call(fill, bytes.as_mut_ptr().cast()))?.map(|()| bytes)
    }
}

/// Calls a function of NVIDIA's library, and gives a `Result`. `$missing` is the code if the library lacks it.
#[macro_export]
macro_rules! nvidia {
    ($library:expr, $missing:expr, $name:literal($($argument:expr => $ty:ty),*)) => {{
        let found = $library.function::<unsafe extern "C" fn($($ty),*) -> u32>($name);
        match found.map(|function| function($($argument),*)) {
            Some(0) => Ok(()),
            status => Err(status.unwrap_or($missing)),
        }
    }};
}
