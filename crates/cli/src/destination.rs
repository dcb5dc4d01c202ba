//! Files that commands write. A failure leaves what was there before.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result};

/// Whether both names lead to one file, by links of either kind.
pub fn is_same_file(one: &Path, other: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|it| (it.dev(), it.ino()));
    identity(one).is_some_and(|one| Some(one) == identity(other))
}

pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> Result<()> {
        let (existing, file) = (path.metadata().ok(), path.canonicalize().unwrap_or_else(|_| path.into()));
        // A pipe or a device cannot be replaced, and nor can a file in a folder that is not ours.
        let is_plain =
            existing.as_ref().map_or(!path.is_symlink(), |it| it.is_file() && !path.starts_with("/dev/stdout"));
        let create = || {
            tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(file.with_file_name("."))
        };
        let Some(Ok(mut new)) = is_plain.then(create) else { return Ok(fs::write(path, bytes)?) };
        existing.map(|old| new.as_file().set_permissions(old.permissions())).transpose()?;
        new.write_all(bytes)?;
        Ok(new.into_temp_path().persist(file)?)
    };
    write().with_context(|| format!("cannot write {path:?}"))
}
