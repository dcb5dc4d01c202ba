//! Carries the kernels that rocFFT compiles from one run to the next, as one entry of the disk cache.
//!
//! rocFFT could keep a file itself, but only if a variable in the program's environment named it.

use std::ffi::CStr;
use std::time::{Duration, Instant};

use parking_lot::RwLock;

use crate::prelude::*;

/// Each process reads all of it, so a store that has grown beyond this is started anew.
const LIMIT_BYTES: usize = 64 << 20;
/// Planning that took less has compiled nothing, which saves copying the store to find that out.
const QUICKEST_COMPILE: Duration = Duration::from_millis(20);

struct Store {
    name: String,
    /// Its size when it last agreed with the disk. It only grows.
    bytes: usize,
}

/// Planning holds it for reading, since rocFFT cannot merge stores meanwhile.
static STORE: RwLock<Option<Store>> = RwLock::new(None);

fn with_contents<T>(body: impl FnOnce(&[u8]) -> T) -> Result<T> {
    let (mut start, mut bytes) = (std::ptr::null_mut(), 0);
    // SAFETY: the outputs are valid to write, and then describe a buffer that is ours until it is freed.
    unsafe {
        rocfft_cache_serialize(&mut start, &mut bytes)?;
        let result = body(std::slice::from_raw_parts(start.cast(), bytes));
        rocfft_cache_buffer_free(start).map(|()| result)
    }
}

impl Store {
    fn start() -> Result<Self> {
        let mut version = [0_u8; 256];
        // SAFETY: the buffer has that size.
        unsafe {
            rocfft_setup()?;
            rocfft_get_version_string(version.as_mut_ptr().cast(), version.len())?;
        }
        let version = CStr::from_bytes_until_nul(&version).unwrap_or_default().to_string_lossy();
        let name = format!("the kernels of rocFFT {version}");
        let bytes = Self::merge(&name).and_then(|()| with_contents(<[u8]>::len));
        Ok(Self { bytes: bytes.inspect_err(|error| log::info!("cannot read {name}: {error}")).unwrap_or(0), name })
    }

    fn merge(name: &str) -> Result {
        let kept = cuhip_bridge::recall(name);
        if kept.is_empty() || kept.len() > LIMIT_BYTES {
            return Ok(());
        }
        // SAFETY: the buffer has that size, and rocFFT copies from it.
        unsafe { rocfft_cache_deserialize(kept.as_ptr().cast(), kept.len()) }
    }

    fn save(&mut self) -> Result {
        if with_contents(<[u8]>::len)? == self.bytes {
            return Ok(());
        }
        log::info!("rocFFT compiled kernels for a plan");
        // Other processes may have added theirs.
        Self::merge(&self.name)?;
        with_contents(|contents| {
            cuhip_bridge::keep(&self.name, contents);
            self.bytes = contents.len();
        })
    }
}

/// Starts rocFFT if need be, and runs `planning`. A GPU must be selected.
pub fn cached(planning: &mut dyn FnMut() -> Result) -> Result {
    if STORE.read().is_none()
        && let store @ None = &mut *STORE.write()
    {
        *store = Some(Store::start()?);
    }
    let (shared, start) = (STORE.read(), Instant::now());
    planning()?;
    drop(shared);
    if start.elapsed() > QUICKEST_COMPILE
        && let Some(Err(error)) = STORE.write().as_mut().map(Store::save)
    {
        log::info!("cannot cache rocFFT's kernels: {error}");
    }
    Ok(())
}
