//! What the program and a worker say to each other: MessagePack, each message after its length.

use std::ffi::OsString;
use std::io::{self, Read as _, Write};
use std::time::Duration;

use cuhip_rocm::comgr::{Action, Kind, Language};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::dependencies::Read;

/// The variable that turns a process that holds this crate into a worker.
pub const VARIABLE: &str = "CUHIP_INTERNAL_WORKER";

/// The first message.
#[derive(Serialize, Deserialize)]
pub struct Start {
    /// Our library's file can be replaced while the program runs, so the worker checks that it is the same build.
    pub build: String,
    pub comgr: OsString,
    /// Where the worker may make its folder, best first.
    pub scratch_parents: Vec<OsString>,
}

/// The answer to [`Start`]: the worker's folder, or why it cannot work.
pub type Started = Result<OsString, String>;

/// A chain of comgr actions. Each takes the result of the one before.
#[derive(Hash, Serialize, Deserialize)]
pub struct Job {
    pub target: String,
    pub inputs: Vec<Input>,
    pub steps: Vec<Step>,
    /// What relative paths in options start from.
    pub directory: Option<OsString>,
    /// How long it may take, if less than the user's limit.
    pub limit: Option<Duration>,
}

#[derive(Hash, Serialize, Deserialize)]
pub struct Input {
    pub kind: Kind,
    pub name: String,
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

#[derive(Hash, Serialize, Deserialize)]
pub struct Step {
    pub action: Action,
    pub language: Option<Language>,
    pub options: Vec<String>,
    pub link_device_libraries: bool,
}

/// What the compiler produced.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    /// The code object, bitcode or text.
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    /// The compiler's warnings.
    pub log: String,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Done(Output, Read),
    /// The input is at fault. This holds the log.
    Rejected(String),
    /// This comgr lacks the GPU or an action.
    Unable(String),
}

impl Input {
    /// An input that nothing refers to by name. `index` keeps it apart from others of its kind.
    pub fn unnamed(kind: Kind, index: usize, bytes: impl Into<Vec<u8>>) -> Self {
        // Clang goes by the extension.
        let extension = match kind {
            Kind::Bitcode => "bc",
            Kind::Spirv => "spv",
            _ => "o",
        };
        Self { kind, name: format!("input{index}.{extension}"), bytes: bytes.into() }
    }
}

impl Step {
    pub fn new(action: Action, options: &[&str]) -> Self {
        let options = options.iter().map(|&option| option.into()).collect();
        Self { action, language: None, options, link_device_libraries: false }
    }

    pub fn in_language(self, language: Language) -> Self {
        Self { language: Some(language), ..self }
    }
}

pub fn send(mut socket: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut frame = vec![0; 8];
    rmp_serde::encode::write(&mut frame, message).map_err(io::Error::other)?;
    let length = frame.len() as u64 - 8;
    frame[..8].copy_from_slice(&length.to_le_bytes());
    socket.write_all(&frame)
}

pub fn receive<T: DeserializeOwned>(mut socket: impl io::Read) -> io::Result<T> {
    let mut length = [0; 8];
    socket.read_exact(&mut length)?;
    let mut message = Vec::new();
    socket.take(u64::from_le_bytes(length)).read_to_end(&mut message)?;
    rmp_serde::from_slice(&message).map_err(io::Error::other)
}
