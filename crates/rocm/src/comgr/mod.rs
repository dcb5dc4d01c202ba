//! AMD's compiler library, versions 2 and 3, behind one interface.
//!
//! comgr can abort or crash on bad input, so the driver runs actions only in worker processes.

mod ffi;
mod numbers;

use std::ffi::{CString, c_int};
use std::path::{Path, PathBuf};

use libloading::Library;
use once_cell::sync::OnceCell;

use crate::search::already_loaded;
use crate::{Component, Error, locate};
use ffi::{Functions, Handle};
pub use numbers::{Action, Kind, Language};

/// A loaded comgr.
pub struct Comgr {
    library: Library,
    path: PathBuf,
    version: (usize, usize),
    functions: Functions,
}

/// One input of an action.
#[derive(Clone, Copy, Debug)]
pub struct Input<'a> {
    /// What it is.
    pub kind: Kind,
    /// The file name that comgr gives it. Inputs of one action need different names.
    pub name: &'a str,
    /// Its contents.
    pub bytes: &'a [u8],
}

/// How to run an action.
#[derive(Clone, Copy, Debug, Default)]
pub struct Settings<'a> {
    /// The GPU, such as `gfx942:xnack-`.
    pub target: &'a str,
    /// The language of the sources, if there are any.
    pub language: Option<Language>,
    /// Options for clang or the linker.
    pub options: &'a [&'a str],
    /// Whether code generation links the device libraries. Only version 3 can.
    pub link_device_libraries: bool,
}

/// What an action produced.
#[derive(Clone, Debug)]
pub struct Output {
    /// The first result.
    pub bytes: Vec<u8>,
    /// Warnings and remarks.
    pub log: String,
}

/// Why an action failed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ActionError {
    /// This comgr does not know the GPU.
    #[error("this comgr cannot compile for {0}")]
    UnknownTarget(String),
    /// This comgr lacks the action or a setting.
    #[error("this comgr has no support for {0}")]
    Unsupported(String),
    /// The compiler refused its input. This holds its log.
    #[error("{0}")]
    Failed(String),
    /// A name or option cannot be passed to C.
    #[error("{0:?} contains a NUL")]
    Nul(String),
    /// A call around the action failed.
    #[error("amd_comgr_{0} returned status {1}")]
    Call(&'static str, c_int),
}

/// Calls a comgr function and turns its status into a result.
macro_rules! call {
    ($comgr:expr, $name:ident($($argument:expr),*)) => {
        // SAFETY: callers pass live handles, and pointers to values or buffers that outlive the call.
        match unsafe { ($comgr.functions.$name)($($argument),*) } {
            0 => Ok(()),
            status => Err(ActionError::Call(stringify!($name), status)),
        }
    };
}

/// A comgr object that is released on drop.
struct Owned(Handle, unsafe extern "C" fn(Handle) -> c_int);

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and this is the function that releases its type.
        unsafe { (self.1)(self.0) };
    }
}

impl Comgr {
    /// The comgr that this process holds, which is loaded first if there is none.
    pub fn get() -> Result<&'static Self, Error> {
        static LOADED: OnceCell<Comgr> = OnceCell::new();
        LOADED.get_or_try_init(|| match already_loaded(Component::Comgr) {
            Some(path) => Self::open(&path),
            None => Self::open(&locate(Component::Comgr)?.path),
        })
    }

    /// Loads the comgr at `path`.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let unusable = |reason| Error::Unusable { path: path.to_owned(), reason };
        let library = crate::open(path)?;
        let functions = Functions::load(&library).map_err(|error| unusable(error.to_string()))?;
        let (mut major, mut minor) = (0, 0);
        // SAFETY: both pointers are valid.
        unsafe { (functions.get_version)(&raw mut major, &raw mut minor) };
        if !(2..=3).contains(&major) {
            // Action numbers have changed with the major version before, so a guess could run the wrong one.
            return Err(unusable(format!("it is comgr {major}.{minor}, and this cuhip knows versions 2 and 3")));
        }
        Ok(Self { library, path: path.to_owned(), version: (major, minor), functions })
    }

    /// The library, for functions that this type does not wrap.
    pub fn library(&self) -> &Library {
        &self.library
    }

    /// The library's file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The major and minor version.
    pub fn version(&self) -> (usize, usize) {
        self.version
    }

    /// Runs one action.
    pub fn run(&self, action: Action, settings: &Settings<'_>, inputs: &[Input<'_>]) -> Result<Output, ActionError> {
        // This comes first, since a comgr that lacks an action also refuses the kind of its inputs.
        self.number_of(action)?;
        let given = self.data_set()?;
        for input in inputs {
            self.add(&given, input)?;
        }
        let (results, log) = match action {
            Action::SourceWithLibrariesToBitcode | Action::SourceToExecutable if self.version < (2, 8) => {
                self.in_separate_actions(action, settings, &given)?
            }
            _ => self.perform(action, settings, &given)?,
        };
        match self.first(&results, action.output())? {
            Some(bytes) => Ok(Output { bytes, log }),
            None => Err(ActionError::Failed(log)),
        }
    }

    fn number_of(&self, action: Action) -> Result<c_int, ActionError> {
        action.number(self.version.0).ok_or_else(|| ActionError::Unsupported(format!("{action:?}")))
    }

    /// Gives the results and the log.
    fn perform(&self, action: Action, settings: &Settings<'_>, given: &Owned) -> Result<(Owned, String), ActionError> {
        let number = self.number_of(action)?;
        let (info, results) = (self.action_info(settings, action.safeguards())?, self.data_set()?);
        let outcome = call!(self, do_action(number, info.0, given.0, results.0));
        let log = String::from_utf8_lossy(&self.first(&results, Kind::Log)?.unwrap_or_default()).into_owned();
        match outcome {
            Ok(()) => Ok((results, log)),
            Err(error) if log.trim().is_empty() => Err(error),
            Err(_) => Err(ActionError::Failed(log)),
        }
    }

    /// comgr 2.7's actions that link the device libraries pass an option that only AMD's own build of LLVM 17 has.
    fn in_separate_actions(
        &self,
        action: Action,
        settings: &Settings<'_>,
        given: &Owned,
    ) -> Result<(Owned, String), ActionError> {
        let with = |options| Settings { options, ..*settings };
        let options = [settings.options, &["-nogpulib"]].concat();
        let (compiled, log) = self.perform(Action::SourceToBitcode, &with(&options), given)?;
        let has = |option| settings.options.contains(&option);
        let variants = [
            ("code_object_v5", true),
            ("correctly_rounded_sqrt", true),
            ("daz_opt", has("-fgpu-flush-denormals-to-zero")),
            ("wavefrontsize64", !settings.target.starts_with("gfx1") || has("-mwavefrontsize64")),
        ];
        let variants: Vec<_> = variants.into_iter().filter_map(|(name, applies)| applies.then_some(name)).collect();
        let (with_libraries, _) = self.perform(
            Action::AddLibraries,
            &Settings { language: Some(Language::Hip), ..with(&variants) },
            &compiled,
        )?;
        let (mut results, _) = self.perform(Action::LinkBitcode, &with(&[]), &with_libraries)?;
        if action == Action::SourceToExecutable {
            let (object, _) = self.perform(Action::BitcodeToRelocatable, settings, &results)?;
            (results, _) = self.perform(Action::LinkExecutable, &with(&[]), &object)?;
        }
        Ok((results, log))
    }

    fn action_info(&self, settings: &Settings<'_>, safeguards: &[&str]) -> Result<Owned, ActionError> {
        let mut handle = Handle::default();
        call!(self, create_action_info(&raw mut handle))?;
        let info = Owned(handle, self.functions.destroy_action_info);
        let isa = c_string(&format!("amdgcn-amd-amdhsa--{}", settings.target))?;
        call!(self, action_info_set_isa_name(handle, isa.as_ptr()))
            .map_err(|_| ActionError::UnknownTarget(settings.target.into()))?;
        call!(self, action_info_set_logging(handle, true))?;
        if let Some(language) = settings.language {
            let number = language.number(self.version.0);
            call!(self, action_info_set_language(handle, number))
                .map_err(|_| ActionError::Unsupported(format!("the language {language:?}")))?;
        }
        let options =
            settings.options.iter().chain(safeguards).map(|option| c_string(option)).collect::<Result<Vec<_>, _>>()?;
        let pointers: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        call!(self, action_info_set_option_list(handle, pointers.as_ptr(), pointers.len()))?;
        if settings.link_device_libraries {
            const NAME: &[u8] = b"amd_comgr_action_info_set_device_lib_linking\0";
            // SAFETY: the type is the one that `amd_comgr.h` declares, and the handle is live.
            let status = unsafe { self.library.get::<ffi::SetDeviceLibLinking>(NAME).map(|set| set(handle, true)) };
            if !matches!(status, Ok(0)) {
                return Err(ActionError::Unsupported("linking device libraries during code generation".into()));
            }
        }
        Ok(info)
    }

    fn data_set(&self) -> Result<Owned, ActionError> {
        let mut handle = Handle::default();
        call!(self, create_data_set(&raw mut handle))?;
        Ok(Owned(handle, self.functions.destroy_data_set))
    }

    fn add(&self, set: &Owned, input: &Input<'_>) -> Result<(), ActionError> {
        let mut handle = Handle::default();
        call!(self, create_data(input.kind as c_int, &raw mut handle))?;
        let data = Owned(handle, self.functions.release_data);
        let name = c_string(input.name)?;
        // comgr refuses empty data, but an empty header is legal.
        let bytes = if input.bytes.is_empty() { b"\n" } else { input.bytes };
        call!(self, set_data(data.0, bytes.len(), bytes.as_ptr()))?;
        call!(self, set_data_name(data.0, name.as_ptr()))?;
        call!(self, data_set_add(set.0, data.0))
    }

    fn first(&self, set: &Owned, kind: Kind) -> Result<Option<Vec<u8>>, ActionError> {
        let (mut count, mut size, mut handle) = (0, 0, Handle::default());
        call!(self, action_data_count(set.0, kind as c_int, &raw mut count))?;
        if count == 0 {
            return Ok(None);
        }
        call!(self, action_data_get_data(set.0, kind as c_int, 0, &raw mut handle))?;
        let data = Owned(handle, self.functions.release_data);
        // comgr refuses to read empty data, as a quiet action's log is.
        if call!(self, get_data(data.0, &raw mut size, std::ptr::null_mut())).is_err() {
            return Ok(None);
        }
        let mut bytes = vec![0; size];
        call!(self, get_data(data.0, &raw mut size, bytes.as_mut_ptr()))?;
        Ok(Some(bytes))
    }
}

fn c_string(text: &str) -> Result<CString, ActionError> {
    CString::new(text).map_err(|_| ActionError::Nul(text.into()))
}
