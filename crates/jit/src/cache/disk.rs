//! The disk cache: one file for each entry, named by its key. Any failure here costs only time.
//!
//! A process that misses locks `KEY.part`, compiles, writes that file and renames it. Others wait for the lock, so each
//! entry is compiled once, and a process that is killed leaves neither a lock nor half an entry.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use cuhip_host::environment;

use super::{Entry, eviction};
use crate::process::{self, NotInherited};
use crate::worker;

/// The entries have a folder of their own, so that we never restrict or empty one that the user named.
const FORMAT_FOLDER: &str = "v1";
const DEFAULT_LIMIT_BYTES: u64 = 1 << 30;
const RETRY: Duration = Duration::from_millis(10);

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

fn limit_bytes() -> u64 {
    let limit = environment::variable("CUDA_CACHE_MAXSIZE").and_then(|text| text.to_str()?.parse().ok());
    limit.unwrap_or(DEFAULT_LIMIT_BYTES)
}

/// Entries hold code that will run, so nobody else may have written them.
fn is_ours_alone(metadata: &Metadata) -> bool {
    metadata.uid() == process::user() && metadata.mode() & 0o022 == 0
}

pub(super) fn open_private(path: &Path) -> io::Result<NotInherited<File>> {
    let mut options = OpenOptions::new();
    options.read(true).write(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW);
    options.open(path).map(NotInherited::new)
}

/// Waits for the lock on `file`. Some network file systems have no locks, and the checksums make do without.
pub(super) fn lock_within(file: &File, patience: Duration) -> io::Result<()> {
    let start = Instant::now();
    while matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
        if start.elapsed() > patience {
            return Err(io::ErrorKind::TimedOut.into());
        }
        std::thread::sleep(RETRY);
    }
    Ok(())
}

pub(super) struct Disk {
    folder: PathBuf,
}

pub(super) enum Lookup<'a> {
    Found(Entry),
    /// The caller must compile. There is no claim if the result could not be stored.
    Missing(Option<Claim<'a>>),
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

    fn path(&self, key: u128) -> PathBuf {
        self.folder.join(format!("{key:032x}"))
    }

    pub fn look_up(&self, key: u128) -> Lookup<'_> {
        loop {
            if let Some(entry) = self.read(key) {
                return Lookup::Found(entry);
            }
            match self.claim(key) {
                // The entry may have arrived between the read and the claim.
                Ok(Some(claim)) => return self.read(key).map_or(Lookup::Missing(Some(claim)), Lookup::Found),
                Ok(None) => {}
                Err(error) => {
                    log::info!("cannot write to the cache in {}: {error}", self.folder.display());
                    return Lookup::Missing(None);
                }
            }
        }
    }

    fn read(&self, key: u128) -> Option<Entry> {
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
    fn claim(&self, key: u128) -> io::Result<Option<Claim<'_>>> {
        let path = self.path(key).with_extension(eviction::PARTIAL);
        let file = open_private(&path)?;
        lock_within(&file, worker::time_limit())?;
        Ok(is_at(&file, &path).then(|| Claim { disk: self, key, path, file }))
    }
}

fn is_at(file: &File, path: &Path) -> bool {
    matches!((file.metadata(), path.metadata()), (Ok(open), Ok(named)) if open.ino() == named.ino())
}

/// The locked partial file of an entry.
pub(super) struct Claim<'a> {
    disk: &'a Disk,
    key: u128,
    path: PathBuf,
    file: NotInherited<File>,
}

impl Claim<'_> {
    pub fn store(self, entry: &Entry) -> io::Result<()> {
        let (bytes, limit) = (entry.encode(self.key)?, limit_bytes());
        if bytes.len() as u64 > limit.min(process::file_size_limit()) {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let _room = eviction::make_room(&self.disk.folder, bytes.len() as u64, limit)?;
        self.file.set_len(0)?;
        (&*self.file).write_all(&bytes)?;
        self.file.set_modified(SystemTime::now())?;
        fs::rename(&self.path, self.disk.path(self.key))
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        if is_at(&self.file, &self.path) {
            let _ = fs::remove_file(&self.path);
        }
        // A child that is between fork and exec shares the lock, so closing would not release it.
        let _ = self.file.unlock();
    }
}
