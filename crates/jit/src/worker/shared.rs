//! One pool of compilers in a process: a library that holds another copy of this crate sends its jobs to the driver's.

use std::sync::OnceLock;

use super::{Done, Job};
use crate::{Error, ErrorKind};

/// Takes a job to [`serve_job`] in the driver, and gives the reply.
pub type Messenger = fn(&[u8]) -> Result<Vec<u8>, &'static str>;

static MESSENGER: OnceLock<Messenger> = OnceLock::new();

/// Makes this copy of the crate start no compiler of its own.
pub fn send_jobs_through(messenger: Messenger) {
    MESSENGER.get_or_init(|| messenger);
}

/// The result from the other pool, if this copy uses one.
pub(super) fn run_elsewhere(job: &Job, subject: &str) -> Option<Result<Done, Error>> {
    let ask = |messenger: &Messenger| {
        let request = rmp_serde::to_vec(&(env!("SOURCE_HASH"), job, subject)).map_err(no_compiler)?;
        rmp_serde::from_slice(&messenger(&request).map_err(no_compiler)?).map_err(no_compiler)?
    };
    MESSENGER.get().map(ask)
}

/// Runs a job for another copy of this crate.
pub fn serve_job(request: &[u8]) -> Vec<u8> {
    let result = match rmp_serde::from_slice::<(String, Job, String)>(request) {
        Ok((build, job, subject)) if build == env!("SOURCE_HASH") => job.run_here(&subject),
        _ => Err(no_compiler("this library and libcuda.so.1 come from different builds of cuhip")),
    };
    rmp_serde::to_vec(&result).unwrap_or_default()
}

fn no_compiler(why: impl ToString) -> Error {
    Error::new(ErrorKind::NoCompiler, why)
}
