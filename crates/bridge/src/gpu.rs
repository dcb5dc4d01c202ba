//! Gives AMD's libraries the device and the stream that the program means.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use cuhip_abi::{CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, CUDA_SUCCESS, CUcontext, CUresult, CUstream};
use cuhip_boundary::{Converts, Error};

use crate::client::driver;
use crate::table::{Reply, Table, Work};

/// The bits of a `hipStream_t`.
pub type HipStream = u64;

/// Why the driver would not serve a library. Each turns it into its own code.
#[derive(Debug)]
pub struct Failure {
    /// The driver's code.
    pub code: CUresult,
    /// In words.
    pub reason: String,
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.reason)
    }
}

impl std::error::Error for Failure {}

#[inline]
fn ask(question: impl FnOnce(&Table, Reply) -> CUresult) -> Result<(), Failure> {
    let driver = driver().map_err(|why| Failure { code: CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, reason: why.into() })?;
    let mut why = Vec::new();
    match question(driver.table, Reply::to(&mut why)) {
        CUDA_SUCCESS => Ok(()),
        code => Err(Failure { code, reason: String::from_utf8_lossy(&why).into_owned() }),
    }
}

/// The context for a new handle. It starts the driver, and gives a thread with no context the first device's primary one.
pub fn current_context() -> Result<CUcontext, Failure> {
    let mut context = CUcontext::NULL;
    ask(|table, why| (table.current_context)(&mut context, why)).map(|()| context)
}

/// Runs `work` with the HIP stream that stands for `stream`, while the device of `context` is selected in HIP.
///
/// Every call of AMD's library belongs inside this. The null stream is the context's legacy stream.
#[inline(never)]
pub fn on_stream<S: Converts<Failure>>(
    context: CUcontext,
    stream: CUstream,
    work: &mut dyn FnMut(HipStream) -> Result<(), Error<S>>,
) -> Result<(), Error<S>> {
    let mut outcome = Ok(Ok(()));
    let mut guarded = |stream| {
        outcome = catch_unwind(AssertUnwindSafe(|| work(stream)));
        matches!(outcome, Ok(Ok(())))
    };
    let served = ask(|table, why| (table.on_stream)(context, stream, Work::new(&mut guarded), why));
    let outcome = outcome.unwrap_or_else(|panic| resume_unwind(panic));
    // A fault in the context is the cause of whatever AMD's library said.
    served?;
    outcome
}
