//! What the findings come to, and what to do about each kind.

use std::fmt;

use cuhip_image::HOW_TO_GET_PTX;
use serde::Serialize;

use super::finding::{Kind, Severity};
use crate::output::counted;

#[derive(Serialize)]
pub struct Verdict {
    summary: &'static str,
    /// One for each kind of finding, the gravest first.
    advice: Vec<String>,
}

impl Verdict {
    /// `kinds` says how many kernels, functions, libraries or files have each kind of finding. `stranded` of the
    /// kernels are in files with no PTX.
    pub fn new(kernels: usize, stranded: usize, kinds: impl Iterator<Item = (Severity, Kind, usize)> + Clone) -> Self {
        let has = |test: fn(Severity, Kind) -> bool| kinds.clone().any(|(severity, kind, _)| test(severity, kind));
        let cannot_start = has(|severity, kind| {
            severity == Severity::Error && matches!(kind, Kind::NvidiaLibrary | Kind::RefusedFunction)
        });
        let summary = if cannot_start || stranded > kernels / 2 {
            "This will not run on cuhip as it is."
        } else if has(|severity, kind| severity == Severity::Error && kind != Kind::Unreadable) {
            "Some of this will not run on cuhip. A program that does not use those parts is not affected."
        } else if has(|_, kind| matches!(kind, Kind::Unreadable | Kind::NotChecked)) {
            "Not all of this could be checked."
        } else if has(|_, _| true) {
            "This should run on cuhip, unless it uses what the warnings name. Try it with `cuhip run`."
        } else if kernels == 0 {
            "Nothing stands in the way, but there are no kernels here. For those that a program makes as it runs, \
             use `cuhip trace --save-modules DIR` and check that folder."
        } else {
            "Nothing stands in the way. Start the program with `cuhip run`."
        };
        Self { summary, advice: kinds.map(|(severity, kind, count)| advice(severity, kind, count)).collect() }
    }
}

fn advice(severity: Severity, kind: Kind, count: usize) -> String {
    let (noun, text) = match (kind, severity) {
        (Kind::Unreadable, _) => ("file", "could not be read. Mend the permissions and check again"),
        (Kind::Invalid, _) => ("module", "cannot be loaded. Install or build the file again"),
        (Kind::NvidiaLibrary, Severity::Error) => {
            ("NVIDIA component", "cannot start. Use a build for CUDA 12 or 13 that is not stripped")
        }
        (Kind::NvidiaLibrary, _) => ("NVIDIA component", "will fail if called. Turn off the features that need them"),
        (Kind::NoPtx, _) => {
            ("file", &*format!("cannot launch kernels that lack PTX, which AMD GPUs need. {HOW_TO_GET_PTX}"))
        }
        (Kind::WrongGpu, _) => {
            ("file", "with code for other GPUs cannot be loaded. Build with --offload-arch for yours")
        }
        (Kind::Unsupported, _) => (
            "kernel",
            "cannot be launched, for lack of an instruction or feature. A build for sm_86 avoids most of those",
        ),
        (Kind::RefusedFunction, Severity::Error) => {
            ("driver function", "cannot be linked. Use a build for CUDA 12 or 13")
        }
        (Kind::RefusedFunction, _) => {
            ("function", "will return an error if called. `cuhip trace` shows what is called")
        }
        (Kind::NotChecked, _) => ("file", "with source or bitcode can be judged only by `cuhip compile`"),
    };
    format!("{} {text}.", counted(count, noun))
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{}", self.summary)?;
        self.advice.iter().try_for_each(|advice| writeln!(out, "  - {advice}"))
    }
}
