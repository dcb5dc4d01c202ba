//! Gives AMD's libraries the device and the stream that the program means.

use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use cuhip_abi::*;
use cuhip_boundary::{Converts, Error, Status};

use crate::client::driver;
use crate::table::{Bytes, Home, Launch, Queue, Reply, Slice, Table, Work};

/// Why the driver would not serve a library. Each turns it into its own code, with [`Failure::to_error`].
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

impl Failure {
    /// Takes a library's codes for a driver that is not there to use, and for work that the GPU did not do.
    pub fn to_error<S: Status>(self, not_initialized: u32, execution_failed: u32) -> Error<S> {
        let error = |code| Error::new(code, self.reason);
        match self.code {
            CUDA_ERROR_OUT_OF_MEMORY => error(S::OUT_OF_MEMORY),
            CUDA_ERROR_NOT_SUPPORTED => error(S::NOT_SUPPORTED).loud(),
            CUDA_ERROR_NO_DEVICE | CUDA_ERROR_SYSTEM_DRIVER_MISMATCH => error(not_initialized).loud(),
            CUDA_ERROR_NOT_INITIALIZED | CUDA_ERROR_DEINITIALIZED => error(not_initialized),
            _ => error(execution_failed),
        }
    }
}

// AMD's libraries push our code out of the caches, so each function on the way to them costs a miss. Hence the
// forced inlining here, since some of our libraries are built for size.
#[inline(always)]
fn ask(question: impl FnOnce(&Table, Reply) -> CUresult) -> Result<(), Failure> {
    #[cold]
    fn failure(code: CUresult, why: &[u8]) -> Failure {
        Failure { code, reason: String::from_utf8_lossy(why).into_owned() }
    }
    let driver = driver().map_err(|why| failure(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, why.as_bytes()))?;
    // Only a failure fills it.
    let mut why = ManuallyDrop::new(Vec::new());
    match question(driver.table, Reply::to(&mut why)) {
        CUDA_SUCCESS => Ok(()),
        code => Err(failure(code, &ManuallyDrop::into_inner(why))),
    }
}

type Job<'a, S> = &'a mut dyn FnMut(&Queue) -> Result<(), Error<S>>;

/// Has the driver run a job, whose panic must not pass through it.
#[inline(always)]
fn hand_over<S: Converts<Failure>>(
    job: Job<S>,
    to: impl FnOnce(&Table, Work, Reply) -> CUresult,
) -> Result<(), Error<S>> {
    let mut outcome = Ok(Ok(()));
    let mut guarded = |queue: &Queue| {
        outcome = catch_unwind(AssertUnwindSafe(|| job(queue)));
        matches!(outcome, Ok(Ok(())))
    };
    let served = ask(|table, why| to(table, Work::new(&mut guarded), why));
    let outcome = outcome.unwrap_or_else(|panic| resume_unwind(panic));
    // A fault in the context is the cause of whatever AMD's library said.
    served?;
    outcome
}

/// Where a library's handle works: the context that it was made in, and the stream that the program has set.
///
/// Every call of AMD's library belongs inside `prepare`, `run` or `dispose`.
pub struct Place {
    home: Home,
    stream: AtomicU64,
}

impl Place {
    /// The current context's legacy stream. It starts the driver, and gives a thread with no context the first
    /// device's primary one.
    pub fn current() -> Result<Self, Failure> {
        let mut home = Home::default();
        ask(|table, why| (table.current_context)(&mut home, why))?;
        Ok(Self { home, stream: AtomicU64::new(0) })
    }

    /// HIP's ordinal of the GPU.
    pub fn device(&self) -> i32 {
        self.home.device
    }

    /// As the program gave it.
    #[inline(always)]
    pub fn stream(&self) -> CUstream {
        CUstream(self.stream.load(Relaxed))
    }

    /// It is looked up at each call, as the per-thread stream must be.
    pub fn set_stream(&self, stream: CUstream) {
        self.stream.store(stream.0, Relaxed);
    }

    /// The same context with another stream, for a library whose calls each name one.
    pub fn in_stream(&self, stream: CUstream) -> Self {
        Self { home: self.home, stream: AtomicU64::new(stream.0) }
    }

    /// For what takes effect at once even during a capture, such as making AMD's handle or a plan.
    pub fn prepare<S: Converts<Failure>>(&self, job: &mut dyn FnMut() -> Result<(), Error<S>>) -> Result<(), Error<S>> {
        hand_over(&mut |_| job(), |table, work, why| (table.on_device)(self.home.context, work, why))
    }

    /// For work in the stream. During a capture it goes into the graph, and `job` runs again if HIP loses its recording.
    #[inline(never)]
    pub fn run<S: Converts<Failure>>(&self, job: Job<S>) -> Result<(), Error<S>> {
        hand_over(job, |table, work, why| (table.on_stream)(self.home.context, self.stream(), work, why))
    }

    /// For destroying AMD's objects once the GPU is idle, also when the context has faulted or ended. After a fork and
    /// at exit, `job` is left out.
    pub fn dispose<S: Converts<Failure>>(&self, job: &mut dyn FnMut() -> Result<(), Error<S>>) -> Result<(), Error<S>> {
        hand_over(&mut |_| job(), |table, work, why| match (table.at_end)(self.home, work, why) {
            CUDA_ERROR_NOT_INITIALIZED | CUDA_ERROR_DEINITIALIZED => CUDA_SUCCESS,
            code => code,
        })
    }
}

impl Queue {
    /// `scratch` lends no less, and this much costs no allocation. rocBLAS takes as much by itself, so it chooses the
    /// same kernels with it.
    pub const LOAN_BYTES: usize = 32 << 20;

    /// The address of device memory that is this call's alone, in stream order.
    #[inline(always)]
    pub fn scratch(&self, bytes: usize) -> Result<u64, Failure> {
        let mut address = 0;
        ask(|table, why| (table.scratch)(self, bytes, &mut address, why)).map(|()| address)
    }

    /// Queues the kernel `name` of `ptx`, all of whose parameters take 64 bits.
    ///
    /// # Safety
    /// The parameters and the shape must be what the kernel needs.
    pub unsafe fn launch(
        &self,
        (ptx, name): (&'static str, &str),
        grid: [u32; 3],
        block: [u32; 3],
        parameters: &[u64],
    ) -> Result<(), Failure> {
        let launch =
            Launch { ptx: Bytes::of(ptx), name: Bytes::of(name), grid, block, parameters: Slice::new(parameters) };
        // SAFETY: the caller's promise.
        ask(|table, why| unsafe { (table.launch)(self, &launch, why) })
    }
}
