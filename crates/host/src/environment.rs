//! Environment variables and the user's folders. A setuid process sees none of them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::loader;

/// The value of a variable, unless it is empty or the process runs with more rights than its caller.
pub fn variable(name: &str) -> Option<OsString> {
    if loader::is_privileged() { None } else { std::env::var_os(name).filter(|value| !value.is_empty()) }
}

/// Whether a variable is set to something other than `0`.
pub fn flag(name: &str) -> bool {
    variable(name).is_some_and(|value| value != "0")
}

/// The path in a variable, unless it would depend on the working directory.
pub fn absolute_path(name: &str) -> Option<PathBuf> {
    variable(name).map(PathBuf::from).filter(|path| path.is_absolute())
}

/// cuhip's folder in the user's cache: `$XDG_CACHE_HOME/cuhip`, or `~/.cache/cuhip`.
pub fn user_cache() -> Option<PathBuf> {
    let root = absolute_path("XDG_CACHE_HOME").or_else(|| Some(absolute_path("HOME")?.join(".cache")))?;
    Some(root.join("cuhip"))
}

/// The prefix into which `cuhip setup` fetches ROCm.
pub fn fetched_rocm() -> Option<PathBuf> {
    Some(user_cache()?.join("rocm"))
}

/// Sets up `log`. Merely loading the library must do nothing, so this waits for the first need.
pub fn start_logging() {
    use std::io::Write;
    static STARTED: std::sync::Once = std::sync::Once::new();
    STARTED.call_once(|| {
        let filter = variable("CUHIP_LOG").unwrap_or_default();
        let mut builder = env_logger::Builder::new();
        builder.filter_level(log::LevelFilter::Warn).parse_filters(&filter.to_string_lossy());
        // The only logger in this library is this one.
        let _ = builder.format(|out, record| writeln!(out, "cuhip: {}", record.args())).try_init();
    });
}

/// The environments that the running program belongs to: the folders above `bin`, for each name that it was started by.
pub fn program_prefixes() -> Vec<PathBuf> {
    let program = std::env::current_exe().ok().filter(|_| !loader::is_privileged());
    // For a script, the first argument names the interpreter.
    let names = [loader::started_as(), std::env::args_os().next().unwrap_or_default().into()];
    // The working directory may have changed, so a relative name counts only where it leads to this program.
    let bases = [absolute_path("PWD"), std::env::current_dir().ok()];
    let absolute = |name: PathBuf| {
        let mut paths = bases.iter().flatten().map(|base| base.join(&name));
        if name.is_absolute() { Some(name) } else { paths.find(|path| path.canonicalize().ok() == program) }
    };
    let paths =
        program.iter().flat_map(|program| names.clone().into_iter().filter_map(absolute).chain([program.clone()]));
    paths.filter_map(|path| Some(path.parent()?.canonicalize().ok()?.parent()?.to_owned())).collect()
}

/// Folders that hold Python packages: the running interpreter's first, then the active environment's and the system's.
pub fn python_package_folders() -> Vec<PathBuf> {
    let prefixes = program_prefixes().into_iter().map(Some).chain([
        absolute_path("VIRTUAL_ENV"),
        absolute_path("CONDA_PREFIX"),
        absolute_path("HOME").map(|home| home.join(".local")),
        Some("/usr/local".into()),
        Some("/usr".into()),
    ]);
    let installed = prefixes
        .flatten()
        .filter(|_| !loader::is_privileged())
        .flat_map(|prefix| entries_starting_with(&prefix.join("lib"), "python3"))
        .flat_map(|python| [python.join("site-packages"), python.join("dist-packages")]);
    let listed = variable("PYTHONPATH").unwrap_or_default();
    let mut folders = Vec::new();
    for folder in std::env::split_paths(&listed).chain(installed) {
        if folder.is_absolute() && folder.is_dir() && !folders.contains(&folder) {
            folders.push(folder);
        }
    }
    folders
}

/// The entries of `folder` whose names start with `start`, highest version first.
pub fn entries_starting_with(folder: &Path, start: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<String> =
        entries.filter_map(|entry| entry.file_name().into_string().ok()).filter(|n| n.starts_with(start)).collect();
    names.sort_by_cached_key(|name| {
        let numbers = name[start.len()..].split(|c: char| !c.is_ascii_digit()).filter_map(|n| n.parse().ok());
        std::cmp::Reverse(numbers.collect::<Vec<u64>>())
    });
    names.iter().map(|name| folder.join(name)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_sort_as_numbers() {
        let root = tempfile::tempdir().unwrap();
        for name in ["rocm-6.4.3", "rocm-6.10.0", "other", "rocm-7.0"] {
            std::fs::create_dir(root.path().join(name)).unwrap();
        }
        let expected = ["rocm-7.0", "rocm-6.10.0", "rocm-6.4.3"].map(|name| root.path().join(name));
        assert_eq!(entries_starting_with(root.path(), "rocm-"), expected);
    }
}
