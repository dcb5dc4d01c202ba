//! Takes conda-forge's address from conda's default configuration. Doing it here keeps rattler out of the program.

use rattler_conda_types::{Channel, ChannelConfig};

fn main() {
    let channel = Channel::from_name("conda-forge", &ChannelConfig::default_with_root_dir("/".into()));
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-env=DEFAULT_CHANNEL={}", channel.base_url);
}
