//! `cuhip-fetch FOLDER [CHANNEL]` unpacks into FOLDER the conda packages that standard input lists.
//!
//! It is the part of `cuhip setup` that needs the network, and a program of its own so that nothing else waits for a
//! TLS stack to compile.
#![forbid(unsafe_code)]

mod download;
mod package;

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};

use download::Channel;
use package::Package;

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    eprintln!("cuhip: {error:#}");
    ExitCode::FAILURE
}

fn run() -> Result<()> {
    let mut arguments = std::env::args_os().skip(1);
    let folder = arguments.next().context("this program is run by `cuhip setup`")?;
    let url = arguments.next().unwrap_or_else(|| env!("DEFAULT_CHANNEL").into());
    let channel = Channel::new(url.to_str().context("the channel's address is not valid text")?);
    fetch(&channel, &Package::parse_list(&std::io::read_to_string(std::io::stdin())?)?, folder.as_ref())
}

fn fetch(channel: &Channel, packages: &[Package], folder: &Path) -> Result<()> {
    let style = ProgressStyle::with_template("{bar:30} {bytes}/{total_bytes} {wide_msg}")?;
    let progress = ProgressBar::new(packages.iter().map(|package| package.size).sum()).with_style(style);
    for (number, package) in (1..).zip(packages) {
        if progress.is_hidden() {
            eprintln!("[{number}/{}] {} ({})", packages.len(), package.file, HumanBytes(package.size));
        }
        progress.set_message(package.file.clone());
        let archive = channel.download(package, folder, &progress)?;
        package::unpack(archive, folder).with_context(|| format!("cannot unpack {}", package.file))?;
    }
    progress.finish_and_clear();
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::{BufRead, BufReader, Cursor, Write};
    use std::net::TcpListener;

    fn conda_package(files: &[&str]) -> Vec<u8> {
        let mut tar = tar::Builder::new(Vec::new());
        for file in files {
            let mut header = tar::Header::new_gnu();
            header.set_size(file.len() as u64);
            header.set_mode(0o644);
            tar.append_data(&mut header, file, file.as_bytes()).unwrap();
        }
        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        zip.start_file("pkg-demo.tar.zst", zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(&zstd::encode_all(&tar.into_inner().unwrap()[..], 0).unwrap()).unwrap();
        zip.finish().unwrap().into_inner()
    }

    /// Fetches `pinned` from a server on this machine that answers with each of `bodies` in turn.
    fn fetch_from(bodies: Vec<Vec<u8>>, pinned: &[u8]) -> (Result<()>, tempfile::TempDir) {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let channel = Channel::direct(&format!("http://{}", server.local_addr().unwrap()));
        std::thread::spawn(move || {
            for body in bodies {
                let (mut stream, _) = server.accept().unwrap();
                BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
                write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n").unwrap();
                stream.write_all(&body).unwrap();
            }
        });
        let sha256 = download::hex(ring::digest::digest(&ring::digest::SHA256, pinned));
        let packages = Package::parse_list(&format!("# comment\n{sha256} {} linux-64/demo.conda\n", pinned.len()));
        let folder = tempfile::tempdir().unwrap();
        (fetch(&channel, &packages.unwrap(), folder.path()), folder)
    }

    #[test]
    fn a_download_that_breaks_off_is_tried_again() {
        let package = conda_package(&["lib/libdemo.so", "lib/libdemo.a", "bin/demo"]);
        let (result, folder) = fetch_from(vec![package[..20].to_vec(), package.clone()], &package);
        result.unwrap();
        assert_eq!(std::fs::read(folder.path().join("lib/libdemo.so")).unwrap(), b"lib/libdemo.so");
        assert!(!folder.path().join("bin").exists() && !folder.path().join("lib/libdemo.a").exists());
    }

    #[test]
    fn other_bytes_than_the_pinned_ones_are_never_unpacked() {
        let (result, folder) = fetch_from(vec![conda_package(&["lib/other"]); 3], &conda_package(&["lib/ours"]));
        assert!(format!("{:#}", result.unwrap_err()).contains("SHA-256"));
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}
