//! The folder with every name that `cuhip run` answers to. The auditor swaps a library if its name is there.

use std::path::{Path, PathBuf};

use super::parts::{AUDITOR, PARTS};

const FOLDER: &str = "lib/cuhip/names";
const TO_ROOT: &str = "../../..";

/// One link in the tree.
pub struct Link {
    pub path: PathBuf,
    /// What it holds.
    pub target: PathBuf,
    /// The path of its file.
    pub file: &'static str,
}

/// Each part's other names, which lie beside it.
pub fn beside_parts() -> impl Iterator<Item = Link> {
    PARTS.iter().flat_map(|part| {
        let path = Path::new(&part.path);
        let target = path.file_name().unwrap_or_default();
        part.link.iter().map(move |name| Link {
            path: path.with_file_name(name),
            target: target.into(),
            file: &part.path,
        })
    })
}

/// Every name of every library. The mock is left out, since it must never take the place of a GPU unasked.
pub fn in_one_folder() -> impl Iterator<Item = Link> {
    PARTS.iter().filter(|part| part.stands_for.is_some() || part.name == AUDITOR).flat_map(|part| {
        let names = part.path.rsplit('/').take(1).chain(part.link.as_deref());
        names.map(|name| Link {
            path: Path::new(FOLDER).join(name),
            target: Path::new(TO_ROOT).join(&part.path),
            file: &part.path,
        })
    })
}

pub fn all() -> impl Iterator<Item = Link> {
    beside_parts().chain(in_one_folder())
}
