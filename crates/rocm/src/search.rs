//! Locates ROCm's libraries without loading them.

use std::fmt;
use std::path::{Path, PathBuf};

use cuhip_host::environment::{self, absolute_path, entries_starting_with};
use cuhip_host::loader;

use crate::Error;

/// A library of ROCm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Component {
    /// The runtime.
    Hip,
    /// The compiler.
    Comgr,
}

impl Component {
    /// The library's file name, without a version.
    pub fn file_name(self) -> &'static str {
        match self {
            Self::Hip => "libamdhip64.so",
            Self::Comgr => "libamd_comgr.so",
        }
    }

    /// The major versions that we know, best first.
    fn known_versions(self) -> [u32; 2] {
        match self {
            Self::Hip => [7, 6],
            Self::Comgr => [3, 2],
        }
    }

    /// Any other version comes last, so that loading it can say what is wrong with it.
    fn in_folder(self, folder: &Path) -> Option<PathBuf> {
        let name = self.file_name();
        let known = self.known_versions().map(|major| folder.join(format!("{name}.{major}")));
        let file = |path: &PathBuf| path.is_file();
        known.into_iter().find(file).or_else(|| entries_starting_with(folder, name).into_iter().find(file))
    }
}

impl fmt::Display for Component {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Hip => "AMD's HIP runtime",
            Self::Comgr => "AMD's compiler library comgr",
        })
    }
}

/// Why a place was searched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The process has loaded the library already.
    Process,
    /// An environment variable names it.
    Variable(&'static str),
    /// The HIP in use lies there.
    BesideHip,
    /// The dynamic loader searches it.
    LoaderPath,
    /// AMD's installer or a distribution uses it.
    System,
    /// A Python package installs there.
    Wheel,
    /// `cuhip setup` fetches ROCm there.
    Fetched,
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Process => "already loaded",
            Self::Variable(name) => name,
            Self::BesideHip => "beside HIP",
            Self::LoaderPath => "the loader's path",
            Self::System => "a system folder",
            Self::Wheel => "a Python package",
            Self::Fetched => "where `cuhip setup` puts it",
        })
    }
}

/// A library's file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Located {
    /// Its absolute path.
    pub path: PathBuf,
    /// How it was found.
    pub origin: Origin,
}

type Place = (PathBuf, Origin);

/// Finds the file that this process would use for `component`. Nothing is loaded.
pub fn locate(component: Component) -> Result<Located, Error> {
    // Two HIPs cannot share a process, but comgr runs in processes of its own, so there the user's choice comes first.
    if component == Component::Comgr
        && let Some(path) = own_variable(ROCM_PATH)?.and_then(|prefix| locate_in_prefix(component, &prefix))
    {
        return Ok(Located { path, origin: Origin::Variable(ROCM_PATH) });
    }
    if let Some(path) = already_loaded(component) {
        return Ok(Located { path, origin: Origin::Process });
    }
    if component == Component::Hip
        && let Some(path) = own_variable(HIP_LIBRARY)?
    {
        if !path.is_file() {
            return Err(Error::BadVariable { name: HIP_LIBRARY, value: path, problem: "is not a file" });
        }
        return Ok(Located { path, origin: Origin::Variable(HIP_LIBRARY) });
    }
    let hip = (component == Component::Comgr).then(|| locate(Component::Hip).ok()).flatten();
    let beside_hip = hip.and_then(|hip| Some((hip.path.parent()?.to_owned(), Origin::BesideHip))).into_iter();
    match own_variable(ROCM_PATH)? {
        Some(prefix) => first(component, beside_hip.chain(under(&prefix, Origin::Variable(ROCM_PATH))), true),
        None => first(component, beside_hip.chain(usual_places(component)), false),
    }
}

/// Finds `component` under one ROCm prefix.
pub fn locate_in_prefix(component: Component, prefix: &Path) -> Option<PathBuf> {
    under(prefix, Origin::System).iter().find_map(|(folder, _)| component.in_folder(folder))
}

/// The variable in which `cuhip run` names the folder where it found HIP. That is searched last.
pub const FOUND_BY_RUN: &str = "CUHIP_FOUND_HIP";
const HIP_LIBRARY: &str = "CUHIP_HIP_LIBRARY";
const ROCM_PATH: &str = "CUHIP_ROCM_PATH";

fn own_variable(name: &'static str) -> Result<Option<PathBuf>, Error> {
    match environment::variable(name).map(PathBuf::from) {
        Some(value) if value.is_relative() => {
            Err(Error::BadVariable { name, value, problem: "is not an absolute path" })
        }
        value => Ok(value),
    }
}

pub(crate) fn already_loaded(component: Component) -> Option<PathBuf> {
    let mut objects = loader::loaded_objects().into_iter();
    let object = objects.find(|object| loader::is_named(&object.path, component.file_name()))?;
    if object.path.is_absolute() { Some(object.path) } else { object.mapped_path() }
}

fn under(prefix: &Path, origin: Origin) -> Vec<Place> {
    let multiarch = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    ["lib", "lib64", &multiarch].iter().map(|folder| (prefix.join(folder), origin)).collect()
}

/// Each group is listed only when those before it have failed.
fn usual_places(component: Component) -> impl Iterator<Item = Place> {
    fn variable(name: &'static str) -> Vec<Place> {
        absolute_path(name).map(|prefix| under(&prefix, Origin::Variable(name))).unwrap_or_default()
    }
    fn loader_path(folders: Vec<PathBuf>) -> Vec<Place> {
        folders.into_iter().map(|folder| (folder, Origin::LoaderPath)).collect()
    }
    let groups: [fn(Component) -> Vec<Place>; 9] = [
        |_| variable("ROCM_PATH"),
        |_| variable("HIP_PATH"),
        |_| loader_path(loader::search_folders()),
        |component| loader_path(loader::cached_folders(component.file_name())),
        |_| {
            let versioned = entries_starting_with(Path::new("/opt"), "rocm-");
            let prefixes = [PathBuf::from("/opt/rocm")].into_iter().chain(versioned);
            let prefixes = prefixes.chain(["/usr".into(), "/usr/local".into()]);
            prefixes.flat_map(|prefix| under(&prefix, Origin::System)).collect()
        },
        |_| variable("CONDA_PREFIX"),
        |_| {
            let packages = environment::python_package_folders().into_iter();
            packages.map(|folder| (folder.join("_rocm_sdk_core/lib"), Origin::Wheel)).collect()
        },
        |_| environment::fetched_rocm().map(|prefix| (prefix.join("lib"), Origin::Fetched)).into_iter().collect(),
        |_| absolute_path(FOUND_BY_RUN).map(|folder| (folder, Origin::Variable(FOUND_BY_RUN))).into_iter().collect(),
    ];
    groups.into_iter().flat_map(move |group| group(component))
}

fn first(component: Component, places: impl Iterator<Item = Place>, pinned: bool) -> Result<Located, Error> {
    let mut searched = Vec::<Place>::new();
    for (folder, origin) in places {
        if searched.iter().any(|(seen, _)| *seen == folder) {
            continue;
        }
        if let Some(path) = component.in_folder(&folder) {
            return Ok(Located { path, origin });
        }
        // The rarer layouts would only lengthen the message.
        if folder.ends_with("lib") || folder.is_dir() {
            searched.push((folder, origin));
        }
    }
    Err(Error::NotFound { component, searched, pinned })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prefix_with(files: &[&str]) -> tempfile::TempDir {
        let prefix = tempfile::tempdir().unwrap();
        for file in files.iter().map(|file| prefix.path().join(file)) {
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, "").unwrap();
        }
        prefix
    }

    #[test]
    fn known_versions_come_before_others() {
        let prefix = prefix_with(&["lib64/libamdhip64.so.9", "lib64/libamdhip64.so.6", "lib/libamd_comgr.so.4"]);
        let found = |component| locate_in_prefix(component, prefix.path()).unwrap();
        assert!(found(Component::Hip).ends_with("lib64/libamdhip64.so.6"));
        assert!(found(Component::Comgr).ends_with("lib/libamd_comgr.so.4"));
    }

    #[test]
    fn a_failure_says_what_where_and_what_to_do() {
        let prefix = prefix_with(&[]);
        let places = under(prefix.path(), Origin::Variable("ROCM_PATH")).into_iter();
        let message = first(Component::Hip, places, false).unwrap_err().to_string();
        for part in ["libamdhip64.so", &format!("{}/lib (ROCM_PATH)", prefix.path().display()), "cuhip setup"] {
            assert!(message.contains(part), "{message}");
        }
    }

    #[test]
    fn no_place_depends_on_the_working_directory() {
        assert!(usual_places(Component::Hip).all(|(folder, _)| folder.is_absolute()));
    }
}
