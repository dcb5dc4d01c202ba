//! The worker's side. A constructor takes the process over before its `main`, and runs jobs until the socket closes.

use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io, thread};

use cuhip_host::environment;
use cuhip_rocm::comgr::{self, ActionError, Comgr, Kind, Settings};

use super::dependencies::{self, Read};
use super::protocol::{self, Input, Job, Output, Reply, Start, Started};

/// A worker holds about 100 MB, and most programs compile only while they start.
const IDLE_LIMIT: Duration = Duration::from_secs(30);
/// LLVM recurses over long chains of instructions.
const STACK_BYTES: usize = 256 << 20;
/// comgr writes AMD's device libraries to files, which take about this much.
const SCRATCH_BYTES: libc::off_t = 4 << 20;

#[ctor::ctor]
fn become_worker_if_asked() {
    if environment::flag(protocol::VARIABLE) {
        // SAFETY: whoever set the variable made the socket our standard input, and nothing else reads it.
        let status = serve(unsafe { UnixStream::from_raw_fd(libc::STDIN_FILENO) });
        exit(status.is_err().into());
    }
}

fn exit(status: i32) -> ! {
    // SAFETY: `_exit` has no preconditions. It skips LLVM's destructors, which a running job may still need.
    unsafe { libc::_exit(status) }
}

fn serve(socket: UnixStream) -> io::Result<()> {
    adjust_process();
    let start: Start = protocol::receive(&socket)?;
    let (comgr, scratch) = match prepare(&start) {
        Ok(prepared) => prepared,
        Err(reason) => return protocol::send(&socket, &Started::Err(reason)),
    };
    let finish = || -> ! {
        let _ = fs::remove_dir_all(&scratch);
        exit(0)
    };
    thread::scope(|scope| {
        thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || {
            let _ = protocol::send(&socket, &Started::Ok(scratch.clone().into()));
            let _ = socket.set_read_timeout(Some(IDLE_LIMIT));
            while let Ok(job) = protocol::receive(&socket) {
                let reply = run(&comgr, job, &scratch);
                // A full or vanished folder is no fault of the input. A new worker gets the job, and a new folder.
                let lost_its_folder = matches!(reply, Reply::Rejected(_)) && check_space(&scratch).is_err();
                if lost_its_folder || protocol::send(&socket, &reply).is_err() {
                    break;
                }
            }
            finish()
        })?;
        // This thread ends the worker as soon as the program is gone, even in the middle of a job.
        let mut closed = libc::pollfd { fd: libc::STDIN_FILENO, events: libc::POLLRDHUP, revents: 0 };
        // SAFETY: the pointer is to one valid record.
        while unsafe { libc::poll(&mut closed, 1, -1) } < 1 {}
        finish()
    })
}

/// Names the process for `ps`. A crash is reported to the program, so it needs no core file.
fn adjust_process() {
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        exit(1)
    }));
    let mut file_size = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: every pointer is valid for its call.
    unsafe {
        libc::prctl(libc::PR_SET_NAME, c"cuhip-compiler".as_ptr());
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        libc::getrlimit(libc::RLIMIT_FSIZE, &mut file_size);
        libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: file_size.rlim_max, ..file_size });
    }
}

fn prepare(start: &Start) -> Result<(Comgr, PathBuf), String> {
    if start.build != crate::cache::BUILD {
        return Err("cuhip was replaced by another version while this program ran. Restart the program.".into());
    }
    let comgr = Comgr::open(Path::new(&start.comgr)).map_err(|error| error.to_string())?;
    let scratch = start.scratch_parents.iter().find_map(|parent| make_scratch(Path::new(parent)).ok());
    let scratch = scratch.ok_or_else(|| format!("none of {:?} can hold temporary files", start.scratch_parents))?;
    // SAFETY: this is still the only thread.
    unsafe { env::set_var("TMPDIR", &scratch) };
    Ok((comgr, scratch))
}

/// comgr leaves its files behind when it crashes, so they go in a folder that we can remove.
fn make_scratch(parent: &Path) -> io::Result<PathBuf> {
    use std::os::unix::fs::PermissionsExt;
    let private = fs::Permissions::from_mode(0o700);
    let folder = tempfile::Builder::new().prefix("cuhip-").permissions(private).tempdir_in(parent)?;
    check_space(folder.path()).map(|()| folder.keep())
}

fn check_space(folder: &Path) -> io::Result<()> {
    let file = tempfile::tempfile_in(folder)?;
    // SAFETY: the descriptor is open.
    match unsafe { libc::posix_fallocate(file.as_raw_fd(), 0, SCRATCH_BYTES) } {
        0 => Ok(()),
        error => Err(io::Error::from_raw_os_error(error)),
    }
}

fn run(comgr: &Comgr, job: Job, scratch: &Path) -> Reply {
    // A directory that has gone matters only if an option needs it, and then the compiler says so.
    let _ = env::set_current_dir(job.directory.as_deref().unwrap_or("/".as_ref()));
    let (mut files, mut log) = (job.inputs, String::new());
    let (list, mut read) = (scratch.join("dependencies"), Read::Nothing);
    let listing = dependencies::options(&list);
    for step in &job.steps {
        let is_source = files.iter().any(|file| file.kind == Kind::Source);
        if step.language.is_some() {
            for file in files.iter_mut().filter(|file| file.kind == Kind::Bitcode) {
                file.kind = Kind::Source;
            }
        }
        let options: Vec<_> =
            step.options.iter().chain(listing.iter().filter(|_| is_source)).map(String::as_str).collect();
        let (language, link_device_libraries) = (step.language, step.link_device_libraries);
        let settings = Settings { target: &job.target, language, options: &options, link_device_libraries };
        let inputs: Vec<_> =
            files.iter().map(|Input { kind, name, bytes }| comgr::Input { kind: *kind, name, bytes }).collect();
        let outcome = comgr.run(step.action, &settings, &inputs);
        if is_source {
            read = dependencies::take(&list, scratch);
        }
        match outcome {
            Ok(output) => {
                log += &output.log;
                files = vec![Input::unnamed(step.action.output(), 0, output.bytes)];
            }
            Err(error @ (ActionError::UnknownTarget(_) | ActionError::Unsupported(_))) => {
                return Reply::Unable(format!("{error} ({})", comgr.path().display()));
            }
            Err(error) => return Reply::Rejected(format!("{log}{error}")),
        }
    }
    Reply::Done(Output { bytes: files.pop().map(|file| file.bytes).unwrap_or_default(), log }, read)
}
