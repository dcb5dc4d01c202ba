//! Keeps the disk cache within its limit by removing the entries that were used longest ago.
//!
//! A running total in one small file saves listing the folder at each write. It is added to before the write, so a
//! crash can only make it too high, and the next listing corrects it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::entry::MAGIC;
use super::lock::Locked;

/// The extension of an entry that is being compiled or written.
pub const PARTIAL: &str = "part";
const TOTAL: &str = "cuhip.total";
/// A partial file this old was left by a process that was killed.
const ABANDONED: Duration = Duration::from_secs(24 * 60 * 60);

pub struct Stored {
    path: PathBuf,
    used: SystemTime,
    pub bytes: u64,
    pub is_complete: bool,
}

/// The entries and partial files in `folder`, which may hold the user's files too.
pub fn files(folder: &Path) -> io::Result<Vec<Stored>> {
    Ok(fs::read_dir(folder)?.flatten().filter_map(stored).collect())
}

/// Others name files by a hash as well, so ours are known by their first bytes.
fn stored(entry: fs::DirEntry) -> Option<Stored> {
    let (name, path) = (entry.file_name().into_string().ok()?, entry.path());
    let (key, extension) = name.split_once('.').map_or((&*name, None), |(key, extension)| (key, Some(extension)));
    let is_key = u128::from_str_radix(key, 16).is_ok_and(|number| format!("{number:032x}") == key);
    let metadata = entry.metadata().ok().filter(|metadata| is_key && metadata.is_file())?;
    let mut start = Vec::new();
    File::open(&path).ok()?.take(MAGIC.len() as u64).read_to_end(&mut start).ok()?;
    let is_ours = extension.map_or(start == MAGIC, |extension| extension == PARTIAL && MAGIC.starts_with(&start));
    is_ours.then_some(Stored {
        used: metadata.modified().ok()?,
        bytes: metadata.len(),
        is_complete: extension.is_none(),
        path,
    })
}

/// The running total, locked.
pub struct Total(Locked);

impl Total {
    fn lock(folder: &Path) -> io::Result<Self> {
        loop {
            if let Some(locked) = Locked::take(folder.join(TOTAL))? {
                return Ok(Self(locked));
            }
        }
    }

    fn read(&self) -> Option<u64> {
        let mut bytes = [0; 8];
        self.0.file.read_exact_at(&mut bytes, 0).ok().map(|()| u64::from_le_bytes(bytes))
    }
}

/// Counts `bytes` more, after evicting if they would not fit. Hold the result until they are written.
pub fn make_room(folder: &Path, bytes: u64, limit: u64) -> io::Result<Total> {
    let total = Total::lock(folder)?;
    let others = match total.read() {
        Some(others) if others.saturating_add(bytes) <= limit => others,
        // Going well below the limit keeps the listings rare.
        _ => total.0.keep_during(|| evict(folder, limit - bytes, (limit - limit / 8).saturating_sub(bytes)))?,
    };
    total.0.file.write_all_at(&(others + bytes).to_le_bytes(), 0)?;
    Ok(total)
}

/// If the entries take more than `limit`, shrinks them to `goal`. Returns their size.
fn evict(folder: &Path, limit: u64, goal: u64) -> io::Result<u64> {
    let (mut entries, partial): (Vec<_>, Vec<_>) = files(folder)?.into_iter().partition(|file| file.is_complete);
    for file in partial.iter().filter(|file| file.used.elapsed().is_ok_and(|age| age > ABANDONED)) {
        let _ = fs::remove_file(&file.path);
    }
    let mut total = entries.iter().map(|entry| entry.bytes).sum();
    if total > limit {
        entries.sort_by_key(|entry| entry.used);
        for entry in entries {
            if total > goal && fs::remove_file(&entry.path).is_ok() {
                total -= entry.bytes;
            }
        }
    }
    Ok(total)
}

pub fn clear(folder: &Path) -> io::Result<()> {
    let total = Total::lock(folder)?;
    total.0.file.set_len(0)?;
    files(folder)?.iter().try_for_each(|file| match fs::remove_file(&file.path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    })
}
