//! Steers `client.c`, for tests that need several processes or that watch one from outside.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::LazyLock;

use super::*;

/// The built client. Test runs on other ROCm versions may be using the last one, so it is replaced by a rename.
pub static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("module-client");
    let (new, lib) = (path.with_extension(std::process::id().to_string()), dist().join("lib"));
    let (include, run_path) = (dist().join("include"), format!("-Wl,-rpath,{}", lib.display()));
    cc(include_str!("client.c"), &new, &[&"-I", &include, &"-L", &lib, &run_path, &"-lcuda", &"-pthread"]);
    fs::rename(new, &path).unwrap();
    path
});

/// A folder with an empty cache, in which clients run.
pub struct Home(pub TempDir);

impl Home {
    pub fn new() -> Self {
        Self(tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self) -> Command {
        let mut command = program(&*PROGRAM);
        command.env("CUHIP_CACHE_DIR", self.path("cache")).env("CUHIP_LOG", "info").current_dir(self.0.path());
        command
    }

    pub fn client(&self) -> Client {
        Client::start(&mut self.command())
    }

    /// The complete entries of the cache.
    pub fn entries(&self) -> Vec<PathBuf> {
        let files = fs::read_dir(self.path("cache/v1")).unwrap().map(|file| file.unwrap().path());
        files.filter(|file| file.extension().is_none()).collect()
    }
}

pub struct Client {
    child: Child,
    answers: BufReader<ChildStdout>,
    files: TempDir,
    compiles_seen: usize,
}

impl Client {
    pub fn start(command: &mut Command) -> Self {
        let files = tempdir().unwrap();
        let messages = File::create(files.path().join("messages")).unwrap();
        Self::spawn(command.stderr(messages), files)
    }

    pub fn on_terminal(command: &mut Command, terminal: File) -> Self {
        Self::spawn(command.stderr(terminal), tempdir().unwrap())
    }

    fn spawn(command: &mut Command, files: TempDir) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { answers: BufReader::new(child.stdout.take().unwrap()), child, files, compiles_seen: 0 }
    }

    pub fn send(&mut self, command: &str) {
        self.child.stdin.as_ref().unwrap().write_all(format!("{command}\n").as_bytes()).unwrap();
    }

    /// The next answer, which is empty if the client has ended.
    pub fn answer(&mut self) -> String {
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        line.trim_end().into()
    }

    pub fn ask(&mut self, command: &str) -> String {
        self.send(command);
        self.answer()
    }

    #[track_caller]
    pub fn expect(&mut self, command: &str, answer: impl ToString) -> &mut Self {
        assert_eq!(self.ask(command), answer.to_string(), "{command}\n{}", self.messages());
        self
    }

    /// The command that loads this image.
    pub fn loading(&self, image: impl AsRef<[u8]>) -> String {
        format!("load {}", write(&self.files, "image", image).display())
    }

    #[track_caller]
    pub fn load(&mut self, image: impl AsRef<[u8]>) -> &mut Self {
        self.expect(&self.loading(image), "ok")
    }

    /// Loads and runs a module that stores `value`.
    #[track_caller]
    pub fn run_answer(&mut self, value: u32) -> &mut Self {
        self.load(answer(value)).expect("run answer", value)
    }

    pub fn messages(&self) -> String {
        fs::read_to_string(self.files.path().join("messages")).unwrap_or_default()
    }

    /// How many compiles there have been since the last call.
    pub fn compiles(&mut self) -> usize {
        let all = self.messages().lines().filter(|line| line.starts_with("cuhip: compiled ")).count();
        all - std::mem::replace(&mut self.compiles_seen, all)
    }

    /// The client's compiler processes.
    pub fn workers(&self) -> Vec<Process> {
        Process(self.child.id()).children().into_iter().flat_map(Process::children).collect()
    }

    pub fn process(&self) -> Process {
        Process(self.child.id())
    }

    /// Lets `main` return.
    pub fn finish(&mut self) -> ExitStatus {
        self.child.wait().unwrap()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// A client, or a process that descends from one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process(pub u32);

impl Process {
    pub fn read(self, file: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{file}", self.0)).unwrap_or_default()
    }

    /// The state and the parent.
    fn status(self) -> Option<(String, Self)> {
        let line = self.read("stat");
        let mut fields = line.rsplit_once(") ")?.1.split(' ');
        Some((fields.next()?.into(), Self(fields.next()?.parse().ok()?)))
    }

    pub fn is_running(self) -> bool {
        self.status().is_some_and(|(state, _)| state != "Z")
    }

    pub fn children(self) -> Vec<Self> {
        let all = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        all.map(Self).filter(|process| process.status().is_some_and(|(_, parent)| parent == self)).collect()
    }

    /// What its descriptors lead to.
    pub fn open_files(self) -> Vec<PathBuf> {
        let descriptors = fs::read_dir(format!("/proc/{}/fd", self.0)).unwrap();
        descriptors.filter_map(|descriptor| descriptor.ok()?.path().read_link().ok()).collect()
    }

    pub fn signal(self, signal: i32) {
        // SAFETY: `kill` has no preconditions.
        assert_eq!(unsafe { libc::kill(self.0 as i32, signal) }, 0);
    }
}
