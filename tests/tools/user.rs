//! A user with a shell that knows nothing of cuhip, and an empty working directory.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

/// A name that is dangerous to shells, to JSON, to the loader's lists and to terminals.
pub const AWKWARD: &str = "it's \"a\" $(b) c:d;\n\u{1b}[31m\u{e9}";

/// Two kernels. `first` stores 1 and `second` stores 2.
pub const TWO_KERNELS: &str = "\
.version 7.0
.target sm_75
.address_size 64
.visible .entry first(.param .u64 out) {
    .reg .u64 %out;
    ld.param.u64 %out, [out];
    st.u32 [%out], 1;
    ret;
}
.visible .entry second(.param .u64 out) {
    .reg .u64 %out;
    ld.param.u64 %out, [out];
    st.u32 [%out], 2;
    ret;
}
";

const SET_BY_RUNNER: [&str; 9] = [
    "LD_AUDIT",
    "LD_PRELOAD",
    "LD_LIBRARY_PATH",
    "NVCC_APPEND_FLAGS",
    "CUHIP_CXX_RUNTIME",
    "CUHIP_FOUND_HIP",
    "CUHIP_MOCK_DEVICES",
    "CUHIP_CACHE_DIR",
    "CUHIP_LOG",
];

/// A path that the test runner provides.
pub fn provided(variable: &str) -> PathBuf {
    std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set: run `cargo xtask test`")).into()
}

pub fn dist(path: &str) -> PathBuf {
    cuhip_testkit::dist().join(path)
}

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The flag that selects the device under test: none for a real GPU.
pub fn device() -> Option<String> {
    let devices = std::env::var("CUHIP_MOCK_DEVICES").ok()?;
    Some(format!("--mock={}", devices.split(',').next()?))
}

pub struct User {
    home: TempDir,
    pub cuhip: PathBuf,
}

impl User {
    pub fn new() -> Self {
        Self { home: tempfile::tempdir().unwrap(), cuhip: dist("bin/cuhip") }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&std::fs::read(self.path(name)).unwrap()).into_owned()
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for set_by_runner in SET_BY_RUNNER {
            command.env_remove(set_by_runner);
        }
        let path = std::env::var_os("PATH").unwrap();
        let own_entries = std::env::split_paths(&path).filter(|entry| !entry.ends_with("lib/cuhip/bin"));
        command.env("PATH", std::env::join_paths(own_entries).unwrap());
        command.env("XDG_CACHE_HOME", self.path("cache")).current_dir(self.path("")).stdin(Stdio::null());
        command
    }

    pub fn cuhip(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(&self.cuhip);
        command.args(arguments);
        command
    }

    /// `cuhip ARGUMENTS -- PROGRAM`, on the device under test.
    pub fn start(&self, arguments: &[&str], program: impl AsRef<OsStr>) -> Command {
        let mut command = self.cuhip(arguments);
        command.args(device()).arg("--").arg(program);
        command
    }

    /// `cuhip ARGUMENTS -- python3 examples/squares.py`.
    pub fn squares(&self, arguments: &[&str]) -> Command {
        let mut command = self.start(arguments, "python3");
        command.arg(repository("examples/squares.py"));
        command
    }

    /// The C compiler, with our headers.
    pub fn cc(&self) -> Command {
        let mut command = self.command("cc");
        command.args(["-Wall", "-Wextra", "-Werror", "-I"]).arg(dist("include"));
        command
    }

    /// Builds a C file into `program`, linked with `-lcuda`.
    pub fn link(&self, source: &Path) -> PathBuf {
        self.cc().arg(source).arg("-L").arg(dist("lib")).args(["-lcuda", "-o", "program"]).succeeds();
        self.path("program")
    }
}

#[derive(Debug)]
pub struct Printed {
    pub out: String,
    pub err: String,
}

impl Printed {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error} in {self:?}"))
    }
}

pub trait Expect {
    fn exits_with(&mut self, status: i32) -> Printed;

    #[track_caller]
    fn succeeds(&mut self) -> Printed {
        self.exits_with(0)
    }

    /// For a program that checks its own result.
    #[track_caller]
    fn says_ok(&mut self) -> Printed {
        let printed = self.succeeds();
        assert_eq!(printed.out.lines().last(), Some("ok"), "{printed:?}");
        printed
    }
}

impl Expect for Command {
    #[track_caller]
    fn exits_with(&mut self, status: i32) -> Printed {
        let output = self.output().unwrap_or_else(|error| panic!("cannot start {self:?}: {error}"));
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        assert_eq!(output.status.code(), Some(status), "{self:?} ended with {}\n{out}\n{err}", output.status);
        Printed { out, err }
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in:\n{text}"));
}
