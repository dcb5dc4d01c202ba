//! Whether calls may use HIP. `process` moves this on.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, Ordering};

use crate::prelude::*;

#[derive(Clone, Copy)]
pub enum Stage {
    New,
    Ready,
    Forked,
    Exiting,
}

static STAGE: AtomicU8 = AtomicU8::new(Stage::New as u8);
static HIP_VERSION: OnceLock<Version> = OnceLock::new();

#[inline]
pub fn check() -> Result {
    let stage = STAGE.load(Ordering::Acquire);
    if stage == Stage::Ready as u8 { Ok(()) } else { Err(not_ready(stage)) }
}

#[cold]
fn not_ready(stage: u8) -> Error {
    if stage == Stage::Exiting as u8 {
        exiting()
    } else if stage == Stage::Forked as u8 {
        Error::new(CUDA_ERROR_NOT_INITIALIZED, "a child that was forked after cuInit cannot use the GPU").loud()
    } else {
        Error::new(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not succeeded")
    }
}

pub fn exiting() -> Error {
    Error::new(CUDA_ERROR_DEINITIALIZED, "the process is exiting")
}

pub fn is_forked() -> bool {
    STAGE.load(Ordering::Acquire) == Stage::Forked as u8
}

pub fn enter(stage: Stage) {
    STAGE.store(stage as u8, Ordering::SeqCst);
}

pub fn set_hip_version(version: Version) {
    HIP_VERSION.get_or_init(|| version);
}

/// The release of the HIP in use.
pub fn hip_version() -> Version {
    HIP_VERSION.get().copied().unwrap_or(Version::OLDEST)
}
