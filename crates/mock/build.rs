//! Gives the library the soname and the symbol version that HIP asks for.

use std::path::PathBuf;
use std::process::Command;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-link-arg=-Wl,-soname,libhsa-runtime64.so.1");
    // Its threads outlive any `dlclose`.
    println!("cargo::rustc-link-arg=-Wl,-z,nodelete");

    // Unless the version exists, the loader warns in each program that links HIP. Unversioned exports then satisfy it.
    // Only Rust's own linker takes a second script.
    let libraries = Command::new(std::env::var("RUSTC")?).args(["--print", "target-libdir"]).output()?.stdout;
    let linker = PathBuf::from(String::from_utf8(libraries)?.trim_end()).with_file_name("bin").join("gcc-ld");
    if linker.is_dir() {
        let script = PathBuf::from(std::env::var("OUT_DIR")?).join("versions");
        std::fs::write(&script, "ROCR_1 {};\n")?;
        println!("cargo::rustc-link-arg=-B{}", linker.display());
        println!("cargo::rustc-link-arg=-fuse-ld=lld");
        println!("cargo::rustc-link-arg=-Wl,--version-script={}", script.display());
    }
    Ok(())
}
