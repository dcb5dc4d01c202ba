//! The parent's side.

use std::collections::BTreeMap;
use std::ffi::{CString, OsString};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::time::Duration;

use cuhip_host::child::{Child, End};
use cuhip_host::{guest, loader};
use cuhip_rocm::Component;
use rustix::fs::{MemfdFlags, memfd_create};
use serde::de::DeserializeOwned;

use crate::{Gpu, Question, Result, Setting};

const PROGRAM: &str = "cuhip-survey";
/// A broken GPU can make HIP's start hang.
const TIME_LIMIT: Duration = Duration::from_secs(120);
const MOST_PRINTED_BYTES: u64 = 16 << 10;

impl Setting {
    /// The driver's GPUs, in its order.
    pub fn gpus(&self) -> Result<Vec<Gpu>> {
        self.ask(&Question::Gpus)
    }

    /// What a new process could allocate on one of them.
    pub fn free_bytes(&self, index: usize) -> Result<u64> {
        self.ask(&Question::FreeBytes(index as i32))
    }

    fn ask<T: DeserializeOwned>(&self, question: &Question) -> Result<T> {
        let answer = guest::with_room(|| self.run(question)).map_err(|error| error.to_string())?;
        serde_json::from_str(&answer).map_err(|error| format!("{PROGRAM} is not of this cuhip: {error}"))
    }

    fn run(&self, question: &Question) -> io::Result<String> {
        let program = program()?;
        let arguments = [terminated(program.clone().into())?, terminated(serde_json::to_string(question)?.into())?];
        let mut printed = File::from(memfd_create(PROGRAM, MemfdFlags::CLOEXEC)?);
        let (mut child, socket) = Child::spawn(&arguments, &self.environment()?, &printed, None)
            .map_err(|error| io::Error::other(format!("cannot start {}: {error}", program.display())))?;
        socket.set_read_timeout(Some(TIME_LIMIT))?;
        let mut answer = String::new();
        if let Err(error) = BufReader::new(socket).read_line(&mut answer) {
            return Err(io::Error::other(format!("HIP gave no answer in {} s: {error}", TIME_LIMIT.as_secs())));
        }
        if answer.ends_with('\n') {
            return Ok(answer);
        }
        let (end, mut words) = (child.wait(), Vec::new());
        printed.rewind()?;
        printed.take(MOST_PRINTED_BYTES).read_to_end(&mut words)?;
        if let End::Signal(signal) = end {
            words.extend(format!("{PROGRAM} died of signal {signal}").bytes());
        }
        Err(io::Error::other(String::from_utf8_lossy(&words).trim().trim_start_matches("cuhip: ")))
    }

    fn environment(&self) -> io::Result<Vec<CString>> {
        let mut variables: BTreeMap<_, _> = std::env::vars_os().collect();
        // The search for HIP depends on the program, such as on its Python's packages.
        let hip = cuhip_rocm::locate(Component::Hip).map_err(io::Error::other)?.path;
        // The child's calls are not the program's, so they stay out of its trace.
        let more = [("CUHIP_HIP_LIBRARY", Some(hip.into())), ("CUHIP_TRACE", None)];
        for (name, value) in self.0.iter().cloned().chain(more) {
            variables.remove(&OsString::from(name));
            variables.extend(value.map(|value| (name.into(), value)));
        }
        variables.into_iter().map(|(name, value)| terminated([name, value].join("=".as_ref()))).collect()
    }
}

/// It lies beside the library that holds this crate.
fn program() -> io::Result<PathBuf> {
    let ours = loader::object_at(program as *const () as usize).and_then(|object| object.mapped_path());
    Ok(ours.ok_or_else(|| io::Error::other("cannot read /proc/self/maps"))?.with_file_name(PROGRAM))
}

fn terminated(text: OsString) -> io::Result<CString> {
    Ok(CString::new(text.into_vec())?)
}
