//! HIP compiles its own kernels for a device's first stream, through temporary files and on the caller's stack. Any call
//! may need the legacy stream, and crashes if that fails. So it is made here, with care, before a device is used.

use std::env;
use std::path::{Path, PathBuf};

use cuhip_host::guest;
use parking_lot::Mutex;

use super::Device;
use crate::environment;
use crate::prelude::*;
use crate::stream::HipStream;

/// Where LLVM looks, in order.
const TEMPORARY_VARIABLES: [&str; 4] = ["TMPDIR", "TMP", "TEMP", "TEMPDIR"];
const OTHER_FOLDERS: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];
/// LLVM ends the process when a write fails.
const TEMPORARY_MIB: u64 = 16;

/// HIP's ordinals. The lock also keeps two changes of the environment apart.
static PREPARED: Mutex<Vec<i32>> = Mutex::new(Vec::new());

impl Device {
    /// Selects the device, and gets it ready for work.
    pub fn prepare(&self, call: &Call) -> Result {
        call.thread.select(self)?;
        let mut prepared = PREPARED.lock();
        if !prepared.contains(&self.hip) {
            guest::with_room(|| match other_temporary_folder()? {
                None => self.make_first_streams(),
                Some(folder) => environment::with_changes(Some("TMPDIR"), Some(format!("TMPDIR={folder}")), || {
                    self.make_first_streams()
                }),
            })?;
            prepared.push(self.hip);
        }
        Ok(())
    }

    fn make_first_streams(&self) -> Result {
        // Unlike the legacy stream, this one can fail with an error.
        drop(HipStream::new(self, hipStreamNonBlocking)?);
        let queried = LiveStream::LEGACY.query();
        cuhip_rocm::resident::spare_from_exit();
        queried.or_else(|error| if error.code == CUDA_ERROR_NOT_READY { Ok(()) } else { Err(error) })
    }
}

fn has_room(folder: &Path) -> bool {
    let free = |disk: rustix::fs::StatVfs| disk.f_bavail.saturating_mul(disk.f_frsize);
    rustix::fs::statvfs(folder).is_ok_and(|disk| free(disk) >= TEMPORARY_MIB << 20)
        && tempfile::tempdir_in(folder).is_ok()
}

/// A folder to use in place of the usual one, if that will not do.
fn other_temporary_folder() -> Result<Option<&'static str>> {
    let usual = PathBuf::from(TEMPORARY_VARIABLES.iter().find_map(env::var_os).unwrap_or(OTHER_FOLDERS[0].into()));
    if has_room(&usual) {
        return Ok(None);
    }
    let none = || {
        let reason = format!(
            "HIP needs a temporary folder that it can write {TEMPORARY_MIB} MiB to, and {usual:?} is not one. Set TMPDIR."
        );
        Error::new(CUDA_ERROR_OPERATING_SYSTEM, reason).loud()
    };
    OTHER_FOLDERS.into_iter().find(|folder| has_room(folder.as_ref())).map(Some).ok_or_else(none)
}
