//! The disk cache: one file for each entry, named by its key. Any failure here costs only time.
//!
//! A process that misses locks `KEY.part`, compiles, writes that file and renames it. Others wait for the lock, so each
//! entry is compiled once, and a process that is killed leaves neither a lock nor half an entry.

use std::fs::{self, DirBuilder, Metadata, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::Once;
use std::time::SystemTime;

use cuhip_host::environment;

use super::lock::Locked;
use super::{Entry, eviction};
use crate::process;

/// The entries have a folder of their own, so that we never restrict or empty one that the user named.
const FORMAT_FOLDER: &str = "v1";
const DEFAULT_LIMIT_BYTES: u64 = 1 << 30;

/// The state of the disk cache.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Info {
    /// Its folder, unless the user has no home.
    pub folder: Option<PathBuf>,
    /// False under `CUDA_CACHE_DISABLE`.
    pub enabled: bool,
    /// Why it cannot be used, if it cannot.
    pub problem: Option<String>,
    /// How many entries it has.
    pub entries: usize,
    /// Their total size.
    pub bytes: u64,
    /// The size at which the least recently used are removed.
    pub limit_bytes: u64,
}

/// The cache folder: `CUHIP_CACHE_DIR`, or `kernels` in cuhip's part of the user's cache.
pub fn folder() -> Option<PathBuf> {
    match environment::variable("CUHIP_CACHE_DIR") {
        Some(folder) => std::path::absolute(folder).ok(),
        None => Some(environment::user_cache()?.join("kernels")),
    }
}

/// Describes the disk cache, and makes its folder if that is missing.
pub fn info() -> Info {
    let disk = Disk::prepare();
    let entries = disk.as_ref().ok().and_then(|disk| eviction::files(&disk.folder).ok()).unwrap_or_default();
    let entries: Vec<_> = entries.into_iter().filter(|file| file.is_complete).collect();
    Info {
        folder: folder(),
        enabled: is_enabled(),
        problem: disk.and_then(|disk| tempfile::tempfile_in(disk.folder)).err().map(|error| error.to_string()),
        entries: entries.len(),
        bytes: entries.iter().map(|file| file.bytes).sum(),
        limit_bytes: limit_bytes(),
    }
}

/// Removes every entry.
pub fn clear() -> io::Result<()> {
    eviction::clear(&Disk::prepare()?.folder)
}

fn is_enabled() -> bool {
    !environment::flag("CUDA_CACHE_DISABLE")
}

pub(super) fn limit_bytes() -> u64 {
    static WARNED: Once = Once::new();
    let Some(text) = environment::variable("CUDA_CACHE_MAXSIZE") else { return DEFAULT_LIMIT_BYTES };
    parse_size::Config::new().with_binary().parse_size(text.as_encoded_bytes().trim_ascii()).unwrap_or_else(|_| {
        WARNED.call_once(|| log::warn!("CUDA_CACHE_MAXSIZE is {text:?}, which is not a size such as 4G. Using 1G"));
        DEFAULT_LIMIT_BYTES
    })
}

/// Entries hold code that will run, so nobody else may have written them.
fn is_ours_alone(metadata: &Metadata) -> bool {
    metadata.uid() == process::user() && metadata.mode() & 0o022 == 0
}

pub(super) struct Disk {
    folder: PathBuf,
}

pub(super) enum Lookup<'a> {
    Found(Entry),
    /// The caller must compile. In place of the claim may be the reason why the result could not be stored.
    Missing(io::Result<Claim<'a>>),
}

impl Disk {
    pub fn open() -> Option<Self> {
        is_enabled().then(Self::prepare)?.inspect_err(|error| log::info!("not using the disk cache: {error}")).ok()
    }

    fn prepare() -> io::Result<Self> {
        let folder = folder().ok_or_else(|| io::Error::other("neither HOME nor CUHIP_CACHE_DIR is set"))?;
        let folder = folder.join(FORMAT_FOLDER);
        let named = |problem: &dyn std::fmt::Display| io::Error::other(format!("{}: {problem}", folder.display()));
        let create = |_| DirBuilder::new().recursive(true).mode(0o700).create(&folder).and_then(|()| folder.metadata());
        if !is_ours_alone(&folder.metadata().or_else(create).map_err(|error| named(&error))?) {
            return Err(named(&"other users can write there"));
        }
        Ok(Self { folder })
    }

    pub fn path(&self, key: u128) -> PathBuf {
        self.folder.join(format!("{key:032x}"))
    }

    pub fn look_up(&self, key: u128) -> Lookup<'_> {
        loop {
            if let Some(entry) = self.read(key) {
                return Lookup::Found(entry);
            }
            match self.claim(key) {
                // The entry may have arrived between the read and the claim.
                Ok(Some(claim)) => return self.read(key).map_or(Lookup::Missing(Ok(claim)), Lookup::Found),
                Ok(None) => {}
                Err(error) => return Lookup::Missing(Err(error)),
            }
        }
    }

    pub fn read(&self, key: u128) -> Option<Entry> {
        let path = self.path(key);
        let mut file =
            OpenOptions::new().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(&path).ok()?;
        let size = file.metadata().ok().filter(is_ours_alone)?.len();
        let mut bytes = Vec::new();
        if size <= limit_bytes().max(DEFAULT_LIMIT_BYTES) {
            file.read_to_end(&mut bytes).ok()?;
        }
        let entry = Entry::decode(&bytes, key);
        match entry {
            // Eviction goes by this time.
            Some(_) => drop(file.set_modified(SystemTime::now())),
            None => log::debug!("the cache entry {} is damaged", path.display()),
        }
        entry
    }

    /// Waits for the right to compile `key`. Gives `None` if another process had it and has finished.
    pub fn claim(&self, key: u128) -> io::Result<Option<Claim<'_>>> {
        let partial = Locked::take(self.path(key).with_extension(eviction::PARTIAL))?;
        Ok(partial.map(|partial| Claim { disk: self, key, partial }))
    }
}

/// The right to write an entry.
pub(super) struct Claim<'a> {
    disk: &'a Disk,
    key: u128,
    pub partial: Locked,
}

impl Claim<'_> {
    pub fn store(self, entry: &Entry) -> io::Result<()> {
        let (bytes, limit) = (entry.encode(self.key)?, limit_bytes());
        let size = bytes.len() as u64;
        if size > limit {
            return Err(io::Error::other(format!("it has {size} bytes, and CUDA_CACHE_MAXSIZE allows {limit}")));
        }
        if size > process::file_size_limit() {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let _room = eviction::make_room(&self.disk.folder, size, limit)?;
        let Locked { path, file } = &self.partial;
        file.set_len(0)?;
        (&**file).write_all(&bytes)?;
        file.set_modified(SystemTime::now())?;
        // Another process has taken over while this one was suspended, or has cleared the cache.
        if !self.partial.has_its_name() {
            return Ok(());
        }
        fs::rename(path, self.disk.path(self.key))
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let _ = self.partial.remove();
    }
}
