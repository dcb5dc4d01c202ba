//! Where a `libcudart_static.a` may be installed.

use alloc::ffi::CString;
use alloc::vec::Vec;
use core::ffi::CStr;

/// Lists archives to try first.
pub const ARCHIVE_VARIABLE: &CStr = c"CUHIP_CUDART_ARCHIVE";
const NAME: &[u8] = b"/libcudart_static.a";

/// The folders below a prefix, or below a folder of Python packages. A `*` ends a name.
const BELOW: [&str; 7] = [
    "",
    "lib",
    "lib64",
    "lib/x86_64-linux-gnu",
    "targets/x86_64-linux/lib",
    "nvidia/cu*/lib",
    "lib/python3*/site-packages/nvidia/cu*/lib",
];

fn variable(name: &CStr) -> impl Iterator<Item = &'static [u8]> {
    // SAFETY: the result is null or a C string, which stays while nobody changes the variable.
    let value = unsafe { libc::getenv(name.as_ptr()).as_ref().map(|text| CStr::from_ptr(text)) };
    value.unwrap_or_default().to_bytes().split(|&byte| byte == b':').filter(|entry| !entry.is_empty())
}

fn entries(folder: &[u8], start: &str) -> Vec<Vec<u8>> {
    let (path, mut names) = (CString::new(folder).unwrap_or_default(), Vec::new());
    // SAFETY: each entry is read before the next is asked for, and the folder is closed last.
    unsafe {
        let listing = libc::opendir(path.as_ptr());
        if !listing.is_null() {
            while let Some(entry) = core::ptr::NonNull::new(libc::readdir(listing)) {
                names.push(CStr::from_ptr((&raw const (*entry.as_ptr()).d_name).cast()).to_bytes().to_vec());
            }
            libc::closedir(listing);
        }
    }
    names.retain(|name| name.starts_with(start.as_bytes()));
    names
}

fn expand(prefix: &[u8], pattern: &str) -> Vec<Vec<u8>> {
    pattern.split_terminator('/').fold(Vec::from([prefix.to_vec()]), |folders, part| {
        let inside = |folder: &Vec<u8>| {
            let names = part.strip_suffix('*').map_or_else(|| Vec::from([part.into()]), |start| entries(folder, start));
            names.iter().map(|name| [folder, &b"/"[..], name].concat()).collect::<Vec<_>>()
        };
        folders.iter().flat_map(inside).collect()
    })
}

/// The file that a path leads to, if there is one.
fn resolve(path: &[u8]) -> Option<CString> {
    let (path, mut resolved) = (CString::new(path).ok()?, alloc::vec![0_u8; libc::PATH_MAX as usize]);
    // SAFETY: `realpath` writes at most `PATH_MAX` bytes.
    let exists = !unsafe { libc::realpath(path.as_ptr(), resolved.as_mut_ptr().cast()) }.is_null();
    CStr::from_bytes_until_nul(&resolved).ok().filter(|_| exists).map(CString::from)
}

/// The archives beside the file at `path` or in any folder above it, in the user's environment, and in the system.
pub fn archives(path: &CStr) -> Vec<CString> {
    let file = resolve(path.to_bytes()).unwrap_or_default().into_bytes();
    let above = (0..file.len()).rev().filter(|&at| file[at] == b'/').map(|at| file[..at].to_vec());
    let named = [c"VIRTUAL_ENV", c"CONDA_PREFIX", c"CUDA_HOME", c"CUDA_PATH", c"LD_LIBRARY_PATH"]
        .into_iter()
        .flat_map(variable);
    let of_commands = variable(c"PATH").map(|folder| [folder, b"/.."].concat());
    let system = ["usr/local/cuda*", "opt/cuda", "usr"].into_iter().flat_map(|pattern| expand(b"", pattern));
    let prefixes = above.chain(named.map(<[u8]>::to_vec)).chain(of_commands).chain(system);
    let installed = prefixes.flat_map(|prefix| BELOW.map(|pattern| expand(&prefix, pattern))).flatten();

    let mut found = Vec::new();
    for candidate in
        variable(ARCHIVE_VARIABLE).map(<[u8]>::to_vec).chain(installed.map(|folder| [&folder, NAME].concat()))
    {
        found.extend(resolve(&candidate).filter(|archive| !found.contains(archive)));
    }
    found
}
