//! Pinned packages and the `.conda` format.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, bail};

pub struct Package {
    /// In lowercase hexadecimal.
    pub sha256: String,
    pub size: u64,
    /// Its path within the channel.
    pub file: String,
}

impl Package {
    /// Each line that is not a comment holds a SHA-256, a size and a path.
    pub fn parse_list(list: &str) -> Result<Vec<Self>> {
        let parse = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [sha256, size, file] => Ok(Self { sha256: sha256.into(), size: size.parse()?, file: file.into() }),
            _ => bail!("{line:?} does not describe a package"),
        };
        list.lines().filter(|line| !line.starts_with('#')).map(parse).collect()
    }
}

/// Unpacks the libraries, headers and data. They find each other by relative paths, so none needs conda's patching.
pub fn unpack(archive: File, folder: &Path) -> Result<()> {
    let mut zip = zip::ZipArchive::new(archive)?;
    let payload = zip.file_names().find(|name| name.starts_with("pkg-")).context("it has no payload")?.to_owned();
    let mut tar = tar::Archive::new(zstd::Decoder::new(zip.by_name(&payload)?)?);
    for entry in tar.entries()? {
        let mut entry = entry?;
        if is_wanted(&entry.path()?) {
            entry.unpack_in(folder)?;
        }
    }
    Ok(())
}

fn is_wanted(path: &Path) -> bool {
    let is_static_library = path.extension().is_some_and(|extension| extension == "a");
    ["lib", "include", "share"].iter().any(|top| path.starts_with(top)) && !is_static_library
}
