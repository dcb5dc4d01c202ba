//! The tarball and the Python wheel.

use std::env::consts::ARCH;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::{Tree, install, names, notices};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Writes both packages into `folder` and returns them.
pub fn write(tree: &Tree, folder: &Path) -> Result<[PathBuf; 2]> {
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    install(&tree.root.join(notices::FILE), notices::text()?.as_bytes(), 0o644)?;
    let name = format!("cuhip-{VERSION}-{ARCH}-linux");
    let tarball = folder.join(format!("{name}.tar.gz"));
    write_tarball(tree, &name, File::create(&tarball)?)?;
    let tag = format!("py3-none-linux_{ARCH}");
    let wheel = folder.join(format!("cuhip-{VERSION}-{tag}.whl"));
    write_wheel(tree, &tag, File::create(&wheel)?)?;
    Ok([tarball, wheel])
}

fn write_tarball(tree: &Tree, top: &str, file: File) -> Result<()> {
    // Compressing the large files of a dev tree would take longer than the tests that install them.
    let level = if tree.dev { flate2::Compression::none() } else { flate2::Compression::fast() };
    let mut tar = tar::Builder::new(GzEncoder::new(file, level));
    tar.follow_symlinks(false);
    tar.mode(tar::HeaderMode::Deterministic);
    for path in tree.files()?.iter().map(PathBuf::from).chain(names::all().map(|link| link.path)) {
        tar.append_path_with_name(tree.root.join(&path), Path::new(top).join(&path))?;
    }
    tar.into_inner()?.finish()?;
    Ok(())
}

/// The command goes among the environment's scripts and the rest under `libexec/cuhip`, so no Python code is needed
/// and nothing lands on a library search path.
fn write_wheel(tree: &Tree, tag: &str, file: File) -> Result<()> {
    let (data, info) = (format!("cuhip-{VERSION}.data"), format!("cuhip-{VERSION}.dist-info"));
    let method = if tree.dev { CompressionMethod::Stored } else { CompressionMethod::Deflated };
    let options = SimpleFileOptions::default().compression_method(method).compression_level((!tree.dev).then_some(1));
    let mut wheel = Wheel { zip: ZipWriter::new(file), options, record: String::new() };

    for path in &tree.files()? {
        let name = match path.strip_prefix("bin/") {
            Some(command) => format!("{data}/scripts/{command}"),
            None => format!("{data}/data/libexec/cuhip/{path}"),
        };
        let path = tree.root.join(path);
        wheel.add(&name, &fs::read(&path)?, path.metadata()?.permissions().mode())?;
    }
    // A copy in place of a link would be a second driver with its own state, so `cuhip run` makes the links.
    let line = |link: names::Link| Some(format!("{} {}\n", link.path.file_name()?.display(), link.file));
    let list: String = names::in_one_folder().filter_map(line).collect();
    wheel.add(&format!("{data}/data/libexec/cuhip/lib/cuhip/links.txt"), list.as_bytes(), 0o644)?;

    let metadata = format!(
        "Metadata-Version: 2.4\nName: cuhip\nVersion: {VERSION}\n\
         Summary: Runs CUDA programs on AMD GPUs\nLicense-Expression: {}\n",
        env!("CARGO_PKG_LICENSE")
    );
    wheel.add(&format!("{info}/METADATA"), metadata.as_bytes(), 0o644)?;
    let description = format!("Wheel-Version: 1.0\nGenerator: xtask\nRoot-Is-Purelib: false\nTag: {tag}\n");
    wheel.add(&format!("{info}/WHEEL"), description.as_bytes(), 0o644)?;
    let record = format!("{}{info}/RECORD,,\n", wheel.record);
    wheel.add(&format!("{info}/RECORD"), record.as_bytes(), 0o644)?;
    wheel.zip.finish()?;
    Ok(())
}

struct Wheel {
    zip: ZipWriter<File>,
    options: SimpleFileOptions,
    record: String,
}

impl Wheel {
    fn add(&mut self, name: &str, content: &[u8], mode: u32) -> Result<()> {
        let digest = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(content));
        self.record += &format!("{name},sha256={digest},{}\n", content.len());
        self.zip.start_file(name, self.options.unix_permissions(mode))?;
        Ok(self.zip.write_all(content)?)
    }
}
