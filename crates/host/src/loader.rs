//! What the dynamic loader knows about this process.

use std::ffi::{CStr, OsStr, c_char, c_int, c_uint, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// A file that is mapped into this process as the program or as a library.
#[derive(Clone, Debug)]
pub struct LoadedObject {
    /// The file. For the main program this is empty.
    pub path: PathBuf,
    segments: Vec<std::ops::Range<usize>>,
}

impl LoadedObject {
    /// Whether `address` lies in this object's code or data.
    pub fn contains(&self, address: usize) -> bool {
        self.segments.iter().any(|segment| segment.contains(&address))
    }

    /// Whether this is the program, not a library.
    pub fn is_program(&self) -> bool {
        self.path.as_os_str().is_empty()
    }

    /// The file's absolute path as the kernel knows it, which survives a change of working directory.
    pub fn mapped_path(&self) -> Option<PathBuf> {
        let start = self.segments.first()?.start;
        let maps = std::fs::read("/proc/self/maps").ok()?;
        maps.split(|&byte| byte == b'\n').find_map(|line| {
            let range = str::from_utf8(line.split(|&byte| byte == b' ').next()?).ok()?;
            let (low, high) = range.split_once('-')?;
            let range = usize::from_str_radix(low, 16).ok()?..usize::from_str_radix(high, 16).ok()?;
            let path = &line[line.iter().position(|&byte| byte == b'/')?..];
            // The kernel writes a newline in a name as an escape, and nothing else.
            let lines = || OsStr::from_bytes(path).to_str().map(|path| path.replace("\\012", "\n"));
            range.contains(&start).then(|| lines().map_or_else(|| OsStr::from_bytes(path).into(), PathBuf::from))
        })
    }
}

/// The program and its libraries, in the order of loading.
pub fn loaded_objects() -> Vec<LoadedObject> {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, objects: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid record with `dlpi_phnum` headers, and the vector that we gave it.
        let (info, path, headers, objects) = unsafe {
            let info = &*info;
            let headers = std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            (info, path_from(info.dlpi_name), headers, &mut *objects.cast::<Vec<LoadedObject>>())
        };
        let segments = headers.iter().filter(|header| header.p_type == libc::PT_LOAD).map(|header| {
            let start = info.dlpi_addr.wrapping_add(header.p_vaddr) as usize;
            start..start + header.p_memsz as usize
        });
        objects.push(LoadedObject { path, segments: segments.collect() });
        0
    }
    let mut objects = Vec::<LoadedObject>::new();
    // SAFETY: `visit` gets the vector that it expects, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut objects).cast()) };
    objects
}

/// The program or library that holds `address`.
pub fn object_at(address: usize) -> Option<LoadedObject> {
    loaded_objects().into_iter().find(|object| object.contains(address))
}

/// The absolute folders that the loader searches: run paths, `LD_LIBRARY_PATH` and the system's own.
pub fn search_folders() -> Vec<PathBuf> {
    const RTLD_DI_SERINFO: c_int = 4;
    const RTLD_DI_SERINFOSIZE: c_int = 5;
    /// `Dl_serinfo` without its trailing array.
    #[repr(C)]
    #[derive(Clone, Copy, Default)]
    struct Header {
        bytes: usize,
        count: c_uint,
    }
    /// `Dl_serpath`.
    #[repr(C)]
    struct Entry {
        name: *const c_char,
        flags: c_uint,
    }
    let program = libloading::os::unix::Library::this().into_raw();
    let mut header = Header::default();
    // SAFETY: the first request fills a header. The second fills a buffer of the size that the first gave, which starts
    // with that header; the entries follow it and point into the same buffer.
    unsafe {
        if libc::dlinfo(program, RTLD_DI_SERINFOSIZE, (&raw mut header).cast()) != 0 {
            return Vec::new();
        }
        let mut buffer = vec![header; header.bytes / size_of::<Header>() + 2];
        if libc::dlinfo(program, RTLD_DI_SERINFO, buffer.as_mut_ptr().cast()) != 0 {
            return Vec::new();
        }
        let entries = std::slice::from_raw_parts(buffer.as_ptr().add(1).cast::<Entry>(), header.count as usize);
        entries.iter().map(|entry| path_from(entry.name)).filter(|path| path.is_absolute()).collect()
    }
}

/// The folders in which `ldconfig` has seen a library whose name starts with `name`.
pub fn cached_folders(name: &str) -> Vec<PathBuf> {
    // Every version of this file keeps its paths as C strings.
    let cache = std::fs::read("/etc/ld.so.cache").unwrap_or_default();
    let paths = cache.split(|&byte| byte == 0).map(|text| Path::new(OsStr::from_bytes(text)));
    let matching = paths.filter(|path| path.is_absolute() && is_named(path, name));
    matching.filter_map(Path::parent).map(Path::to_owned).collect()
}

/// Whether the file's name starts so.
pub fn is_named(path: &Path, start: &str) -> bool {
    path.file_name().is_some_and(|name| name.as_bytes().starts_with(start.as_bytes()))
}

/// Whether the process runs setuid, setgid or with added capabilities.
pub fn is_privileged() -> bool {
    // SAFETY: `getauxval` has no preconditions.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

/// The path that started this program, before links were followed.
pub fn started_as() -> PathBuf {
    // SAFETY: `AT_EXECFN` is null or a C string that lives as long as the process.
    unsafe { path_from(libc::getauxval(libc::AT_EXECFN) as *const c_char) }
}

/// # Safety
/// `text` is null or a C string.
unsafe fn path_from(text: *const c_char) -> PathBuf {
    if text.is_null() {
        return PathBuf::new();
    }
    // SAFETY: the caller's promise.
    OsStr::from_bytes(unsafe { CStr::from_ptr(text) }.to_bytes()).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_leads_to_its_file() {
        let program = object_at(an_address_leads_to_its_file as *const () as usize).unwrap();
        assert!(program.is_program());
        assert!(is_named(&program.mapped_path().unwrap(), "cuhip_host"));
        assert!(object_at(1).is_none());
    }

    #[test]
    fn the_c_library_is_on_the_search_path() {
        let mut folders = search_folders().into_iter().chain(cached_folders("libc.so"));
        assert!(folders.any(|folder| folder.join("libc.so.6").exists()));
    }
}
