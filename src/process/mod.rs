//! The life of the driver in a process: `cuInit`, `fork` and exit.

mod backends;
mod exit;
mod faults;
mod fork;
mod hooks;
mod waits;

use cuhip_host::guest;
use cuhip_rocm::{Component, Origin, resident};
use once_cell::sync::OnceCell;
use parking_lot::ReentrantMutex;

use crate::device::{self, Visibility};
use crate::prelude::*;
use crate::readiness::{self, Stage};
use crate::{environment, hip, stream};

static STARTED: OnceCell<Result> = OnceCell::new();
/// Held while the driver starts, which a signal's handler may interrupt to exit.
static STARTING: ReentrantMutex<()> = ReentrantMutex::new(());

pub fn init(_: &Call, flags: u32) -> Result {
    require(flags == 0, "the flags must be 0")?;
    if !readiness::is_forked() {
        fork::refuse_children();
        STARTED.get_or_try_init(start_unless_exiting)?.clone()?;
    }
    readiness::check()
}

pub fn version(_: &Call, version: Out<i32>) -> Result {
    version.write(CUDA_VERSION as i32)
}

fn no_device(reason: String) -> Error {
    Error::new(CUDA_ERROR_NO_DEVICE, reason).loud()
}

fn start_unless_exiting() -> Result<Result> {
    let _starting = STARTING.lock();
    if exit::has_begun_elsewhere() { Err(readiness::exiting()) } else { Ok(guest::with_room(start)) }
}

fn start() -> Result {
    cuhip_host::environment::start_logging();
    exit::watch_thread();
    exit::shut_down_at_exit();
    let started_by_program = cuhip_rocm::locate(Component::Hip).is_ok_and(|hip| matches!(hip.origin, Origin::Process));
    let visibility = Visibility::from_environment(started_by_program);
    // HIP reads its variables when it starts, and never again.
    let version = environment::with_changes(visibility.hidden_from_hip(), stream::hip_settings(), start_hip);
    // Some releases load comgr as they start.
    resident::spare_from_exit();
    let version = version?;
    readiness::set_hip_version(version);
    hooks::connect();
    device::discover(&visibility)?;
    faults::listen(version, started_by_program);
    readiness::enter(Stage::Ready);
    Ok(())
}

fn start_hip() -> Result<Version> {
    let opened = cuhip_rocm::open_hip().map_err(|error| no_device(error.to_string()))?;
    let path = opened.path.display();
    backends::load_early();
    resident::spare_from_exit();
    hip::install(Functions::load(&opened.library));

    let started = safe::init(0).and_then(|()| Ok((safe::version()?, safe::device_count()?)));
    let Ok((number, 1..)) = started else {
        return Err(no_device(format!(
            "{path} found no AMD GPU. It looks for one through /dev/kfd, which needs the amdgpu driver and membership of \
             the render group, and it heeds HIP_VISIBLE_DEVICES and ROCR_VISIBLE_DEVICES.\n\
             Run `cuhip doctor` to find the cause, or `cuhip run --mock -- PROGRAM` to run with no GPU."
        )));
    };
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
