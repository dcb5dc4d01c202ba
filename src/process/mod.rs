//! The life of the driver in a process: `cuInit`, `fork` and exit.

mod backends;
mod environment;
mod exit;
mod faults;
mod hooks;
mod teardown;

use cuhip_rocm::{Component, Origin};
use libloading::os::unix::Library;
use once_cell::sync::OnceCell;

use crate::device::{self, Visibility};
use crate::prelude::*;
use crate::readiness::{self, Stage};
use crate::{hip, stream};

const HSA_SUCCESS: u32 = 0;

static STARTED: OnceCell<Result> = OnceCell::new();

pub fn init(_: &Call, flags: u32) -> Result {
    require(flags == 0, "the flags must be 0")?;
    STARTED.get_or_init(start).clone()?;
    readiness::check()
}

pub fn version(_: &Call, version: Out<i32>) -> Result {
    version.write(CUDA_VERSION as i32)
}

fn no_device(reason: String) -> Error {
    Error::new(CUDA_ERROR_NO_DEVICE, reason).loud()
}

fn start() -> Result {
    cuhip_host::environment::start_logging();
    let started_by_program = cuhip_rocm::locate(Component::Hip).is_ok_and(|hip| matches!(hip.origin, Origin::Process));
    let visibility = Visibility::from_environment(started_by_program);
    if !started_by_program {
        teardown::mark_start_of_hip();
    }
    // HIP reads its variables when it starts, and never again.
    let version = environment::with_changes(visibility.hidden_from_hip(), stream::hip_settings(), start_hip)?;
    readiness::set_hip_version(version);
    hooks::connect();
    device::discover(&visibility)?;
    faults::listen();

    extern "C" fn forked() {
        readiness::enter(Stage::Forked);
    }
    extern "C" fn exiting() {
        // After a fork the other threads are gone, perhaps with a lock.
        if readiness::enter(Stage::Exiting) {
            exit::prepare();
        }
    }
    // SAFETY: neither handler can unwind, and the library is never unloaded. Exit handlers run last first, so
    // ours runs before those that HIP has just registered.
    unsafe {
        libc::pthread_atfork(None, None, Some(forked));
        libc::atexit(exiting);
    }
    readiness::enter(Stage::Ready);
    Ok(())
}

fn start_hip() -> Result<Version> {
    let opened = cuhip_rocm::open_hip().map_err(|error| no_device(error.to_string()))?;
    let path = opened.path.display();
    backends::load_early();
    hip::install(Functions::load(&opened.library));

    let (mut number, mut count) = (0, 0);
    // SAFETY: both outputs are valid to write.
    let started = unsafe {
        hipInit(0).and_then(|()| hipRuntimeGetVersion(&mut number)).and_then(|()| hipGetDeviceCount(&mut count))
    };
    if started.is_err() || count == 0 {
        return Err(no_device(format!(
            "{path} found no AMD GPU. It looks for one through /dev/kfd, which needs the amdgpu driver and membership of \
             the render group, and it heeds HIP_VISIBLE_DEVICES and ROCR_VISIBLE_DEVICES.\n\
             Run `cuhip doctor` to find the cause, or `cuhip run --mock -- PROGRAM` to run with no GPU."
        )));
    }
    let version = Version::from_number(number);
    if version < Version::OLDEST {
        let oldest = Version::OLDEST;
        return Err(no_device(format!(
            "{path} is HIP {version}. Install ROCm {oldest} or later, or run `cuhip setup`."
        )));
    }
    if version.major > Version::NEWEST_MAJOR {
        log::warn!("{path} is HIP {version}, which is newer than this cuhip knows. Update cuhip if anything fails.");
    }
    Ok(version)
}

/// The HSA runtime beneath HIP.
fn loaded_hsa() -> std::result::Result<Library, libloading::Error> {
    // SAFETY: RTLD_NOLOAD runs no initialiser.
    unsafe { Library::open(Some("libhsa-runtime64.so.1"), libc::RTLD_NOW | libc::RTLD_NOLOAD) }
}
