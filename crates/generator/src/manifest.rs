//! `mapping/NAME/library.toml`. `mapping/README.md` describes each key.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::expression::Expression;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub title: String,
    #[serde(rename = "crate")]
    pub crate_folder: String,
    pub installed_in: Option<String>,
    pub symbols: String,
    pub needs: String,
    #[serde(default)]
    pub prefixes: Vec<String>,
    #[serde(default)]
    pub device_pointers: bool,
    #[serde(default)]
    pub watched: bool,
    pub spoils_capture: Option<Expression>,
    pub status: Status,
    /// Newest first.
    #[serde(rename = "major")]
    pub majors: Vec<Major>,
    #[serde(default, rename = "backend")]
    pub backends: Vec<Backend>,
    pub shared: Option<Shared>,
    pub stream: Option<Stream>,
    pub old_versions: Option<OldVersions>,
    #[serde(default)]
    pub paths: Paths,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Status {
    #[serde(rename = "type")]
    pub ty: String,
    pub invalid_value: String,
    pub invalid_handle: String,
    pub not_supported: String,
    pub out_of_memory: String,
    pub internal: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Major {
    pub number: u32,
    pub soname: String,
    #[serde(default)]
    pub unversioned: bool,
    /// For `mapping/extract.py`.
    #[serde(rename = "source")]
    _source: IgnoredAny,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Backend {
    pub name: String,
    pub status: String,
    #[serde(default)]
    pub sonames: Vec<String>,
    #[serde(default)]
    pub packages: Vec<String>,
    #[serde(default)]
    pub same_flags: bool,
    #[serde(rename = "source")]
    _source: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shared {
    pub library: String,
    #[serde(rename = "crate")]
    pub crate_name: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stream {
    #[serde(rename = "type")]
    pub ty: String,
    pub needs: String,
    pub default: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OldVersions {
    pub replaced_in: Option<u32>,
    pub reason: String,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Paths {
    pub types: Option<Elsewhere>,
    pub backend: Option<Elsewhere>,
    pub bindings: Option<String>,
    pub coverage: Option<String>,
    pub header: Option<String>,
}

/// A generated file in another crate, and the Rust path of what it declares.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Elsewhere {
    pub file: String,
    pub module: String,
}
