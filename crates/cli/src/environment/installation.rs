//! The files that came with this `cuhip`, under names that the dynamic loader can use.

use std::hash::BuildHasher;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::DRIVER;

const PROGRAMS: &str = "lib/cuhip/bin";
const NAMES: &str = "lib/cuhip/names";
/// A wheel cannot hold links, so it lists them here: a name and the file that it stands for, on each line.
const LINK_LIST: &str = "lib/cuhip/links.txt";

pub struct Installation {
    root: PathBuf,
}

impl Installation {
    pub fn find() -> Result<Self> {
        let program = std::env::current_exe().context("cannot tell where cuhip is installed")?;
        let prefix = program.ancestors().nth(2).unwrap_or(Path::new("/"));
        // A wheel shares its prefix with other software, so it keeps its libraries out of the way.
        let roots = [prefix.join("libexec/cuhip"), prefix.to_owned()];
        let root = roots.iter().find(|root| root.join(DRIVER).is_file()).with_context(|| {
            format!(
                "{} is missing. Keep bin/ and lib/ together; in a checkout, `cargo xtask dist` builds both into target/dist",
                prefix.join(DRIVER).display()
            )
        })?;
        Ok(Self { root: listable_folder(root)? })
    }

    /// The absolute path of an installed file.
    pub fn file(&self, relative: &str) -> Result<PathBuf> {
        let path = self.root.join(relative);
        ensure!(path.is_file(), "{} is missing. Install cuhip again", path.display());
        Ok(path)
    }

    /// The folder of the programs that stand for NVIDIA's.
    pub fn programs(&self) -> PathBuf {
        self.root.join(PROGRAMS)
    }

    /// The folder that has a link for every name of our libraries. It is made if this installation lacks it.
    pub fn names(&self) -> Result<PathBuf> {
        let Ok(list) = std::fs::read_to_string(self.root.join(LINK_LIST)) else { return Ok(self.root.join(NAMES)) };
        let folder = scratch_folder_for(&self.root)?;
        for (name, target) in list.lines().filter_map(|line| line.split_once(' ')) {
            link(&self.root.join(target), &folder.join(name))?;
        }
        Ok(folder)
    }
}

/// The loader's lists have no way to escape their separators, and it expands words that start with `$`.
fn is_listable(path: &Path) -> bool {
    !path.as_os_str().as_bytes().iter().any(|byte| b" :;$".contains(byte))
}

fn listable_folder(folder: &Path) -> Result<PathBuf> {
    if is_listable(folder) {
        return Ok(folder.to_owned());
    }
    let name = scratch_folder_for(folder)?.join("folder");
    link(folder, &name)?;
    Ok(name)
}

/// A folder of this user's for links to `subject`. It is the same each time, and is kept for programs that outlive us.
fn scratch_folder_for(subject: &Path) -> Result<PathBuf> {
    // SAFETY: `geteuid` has no preconditions.
    let user = unsafe { libc::geteuid() };
    let places = [
        cuhip_host::environment::user_cache().map(|cache| cache.join("links")),
        Some(std::env::temp_dir().join(format!("cuhip-links-{user}"))),
        Some(format!("/tmp/cuhip-links-{user}").into()),
    ];
    let name = format!("{:016x}", rustc_hash::FxBuildHasher.hash_one(subject));
    let create = |path: &Path| std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path).is_ok();
    // Libraries are loaded through these links, so nobody else may be able to change them.
    let is_ours =
        |path: &Path| path.symlink_metadata().is_ok_and(|it| it.is_dir() && it.uid() == user && it.mode() & 0o022 == 0);
    let mut usable = places.into_iter().flatten().filter(|place| place.is_absolute() && is_listable(place));
    let place = usable.find(|place| create(place) && is_ours(place) && create(&place.join(&name)));
    Ok(place.context("cannot create links to cuhip's libraries. Set XDG_CACHE_HOME to a writable folder")?.join(name))
}

/// Other `cuhip` processes may be making the same link.
fn link(target: &Path, name: &Path) -> Result<()> {
    match name.read_link() {
        Ok(current) if current == target => return Ok(()),
        Ok(_) => drop(std::fs::remove_file(name)),
        Err(_) => {}
    }
    match symlink(target, name) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        result => result.with_context(|| format!("cannot create {}", name.display())),
    }
}
