//! Gives the library NVIDIA's soname, and a file of that name beside `libcuda.so`.

use std::path::PathBuf;
use std::{env, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcuda.so.1");
    // cuGetProcAddress must hand out our own functions, whatever else the process has loaded.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic");
    // HIP's threads and our exit handlers point into the library, so dlclose must leave it in place.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");

    // OUT_DIR is PROFILE/build/PACKAGE/out.
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    let profile = out.ancestors().nth(3).ok_or(io::ErrorKind::NotFound)?;
    match std::os::unix::fs::symlink("libcuda.so", profile.join("libcuda.so.1")) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        result => result,
    }
}
