//! Gives the library the soname that HIP asks for.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-link-arg=-Wl,-soname,libhsa-runtime64.so.1");
    // Its threads outlive any `dlclose`.
    println!("cargo::rustc-link-arg=-Wl,-z,nodelete");
}
