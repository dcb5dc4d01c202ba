//! For the libraries' build scripts.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs, io};

use crate::MAJORS;

/// Gives a library the newest soname, and the symbol versions that programs linked with NVIDIA's ask for.
pub fn name_library(stem: &str) -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,{stem}.so.{},-Bsymbolic,-z,nodelete", MAJORS[0]);
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    let (script, source) = (out.join("versions"), out.join("probe.rs"));
    fs::write(&script, MAJORS.map(|major| format!("{stem}.so.{major} {{}};\n")).concat())?;
    fs::write(&source, "")?;
    // GNU ld takes no second script beside Rust's own. Without one, the loader warns but goes on.
    let argument = format!("-Wl,--version-script={}", script.display());
    let mut probe = Command::new(env::var_os("RUSTC").ok_or(io::ErrorKind::NotFound)?);
    probe.args(env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default().split('\x1f').filter(|flag| !flag.is_empty()));
    probe.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    probe.args(["--crate-type=cdylib", &format!("-Clink-arg={argument}"), "--out-dir"]).arg(out).arg(source);
    if probe.output()?.status.success() {
        println!("cargo::rustc-cdylib-link-arg={argument}");
    }
    Ok(())
}
