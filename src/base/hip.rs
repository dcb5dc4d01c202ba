//! HIP's functions, each traced, checked for presence, and with its result in CUDA's terms.

use std::any::Any;
use std::sync::atomic::{AtomicPtr, Ordering};

use cuhip_host::guest;
use parking_lot::{Mutex, ReentrantMutex};

pub use cuhip_rocm::hip::*;

use crate::capture;
use crate::generated::hipError_t_MAP;
use crate::prelude::{CUDA_ERROR_UNKNOWN, Error, Result, c_char, c_void};
use crate::{readiness, trace};

/// Null before HIP is loaded.
static FUNCTIONS: AtomicPtr<Functions> = AtomicPtr::new(std::ptr::null_mut());

pub fn install(functions: Functions) {
    FUNCTIONS.store(Box::leak(Box::new(functions)), Ordering::Release);
}

#[inline(always)]
fn functions() -> Option<&'static Functions> {
    // SAFETY: the table is never freed or changed.
    unsafe { FUNCTIONS.load(Ordering::Acquire).as_ref() }
}

#[cold]
fn missing(function: &str) -> Error {
    match (functions(), readiness::check()) {
        (None, Err(not_ready)) => not_ready,
        _ => Error::unsupported(format!("this needs {function}, which the installed ROCm lacks")),
    }
}

/// Not cold, since polling programs fail with "not ready" all the time.
fn failed(reason: &'static str, status: hipError_t) -> Error {
    let code = hipError_t_MAP.to_cuda(status).unwrap_or(CUDA_ERROR_UNKNOWN);
    crate::context::note_hip_failure(code);
    Error::new(code, reason)
}

/// HIP's pools and its virtual memory each keep tables that it does not lock, so those calls take turns.
#[inline(always)]
fn lock_for(function: &str) -> Option<&'static Mutex<()>> {
    static POOLS: Mutex<()> = Mutex::new(());
    static VIRTUAL_MEMORY: Mutex<()> = Mutex::new(());
    match function {
        "hipMemAddressReserve"
        | "hipMemAddressFree"
        | "hipMemCreate"
        | "hipMemRelease"
        | "hipMemMap"
        | "hipMemUnmap"
        | "hipMemSetAccess" => Some(&VIRTUAL_MEMORY),
        "hipMallocAsync" | "hipMallocFromPoolAsync" | "hipDeviceSetMemPool" => Some(&POOLS),
        _ => function.starts_with("hipMemPool").then_some(&POOLS),
    }
}

/// Held while HIP itself records a library's call. It then refuses some calls of every thread.
pub static RECORDING: ReentrantMutex<()> = ReentrantMutex::new(());

#[inline(always)]
fn is_refused_for_recording(status: hipError_t) -> bool {
    status != hipSuccess && matches!(status, hipErrorStreamCaptureImplicit | hipErrorStreamCaptureUnsupported)
}

#[cold]
fn again_after_recording(call: impl FnOnce() -> hipError_t) -> hipError_t {
    // A recording that began meanwhile would refuse it again, so the lock is kept.
    let _turn = RECORDING.lock();
    call()
}

/// Whether a function may open a file, or needs much stack.
#[inline(always)]
fn needs_room(function: &str) -> bool {
    matches!(
        function,
        "hipIpcGetEventHandle"
            | "hipIpcGetMemHandle"
            | "hipIpcOpenEventHandle"
            | "hipIpcOpenMemHandle"
            | "hipMemCreate"
            | "hipMemExportToShareableHandle"
            | "hipMemGetHandleForAddressRange"
            | "hipMemImportFromShareableHandle"
            | "hipMemMap"
            | "hipMemPoolCreate"
            | "hipMemPoolExportPointer"
            | "hipMemPoolExportToShareableHandle"
            | "hipMemPoolImportFromShareableHandle"
            | "hipMemPoolImportPointer"
            | "hipMemSetAccess"
            | "hipModuleLoadData"
    )
}

macro_rules! wrappers {
    ($(fn $name:ident($($parameter:ident: $ty:ty),*);)*) => {
        /// What a capture makes of each HIP call in its stream. `None` lets HIP answer.
        #[allow(dead_code, non_snake_case, unused_variables, clippy::too_many_arguments)]
        pub trait Recorder {
            fn refuse(&self) -> Error;

            $(unsafe fn $name(&self, $($parameter: $ty),*) -> Option<Result> {
                Some(Err(self.refuse()))
            })*
        }
        $(
        /// # Safety
        /// The arguments must be what HIP's function of this name requires.
        #[inline(always)]
        #[allow(dead_code, non_snake_case, clippy::too_many_arguments)]
        pub unsafe fn $name($($parameter: $ty),*) -> Result {
            if let Some(&stream) = None::<&hipStream_t>$(.or((&$parameter as &dyn Any).downcast_ref()))*
                && capture::is_any_active()
                && let Some(member) = capture::intercept(stream)?
                // SAFETY: the caller vouches for the arguments.
                && let Some(result) = unsafe { member.$name($($parameter),*) }
            {
                return result;
            }
            let function = functions().and_then(|all| all.$name).ok_or_else(|| missing(stringify!($name)))?;
            let _turn = lock_for(stringify!($name)).map(Mutex::lock);
            // SAFETY: the caller vouches for the arguments.
            let call = move || unsafe { function($($parameter),*) };
            let status = if needs_room(stringify!($name)) { guest::with_room(call) } else { call() };
            let status = if is_refused_for_recording(status) { again_after_recording(call) } else { status };
            if trace::is_on() {
                trace::hip_call(stringify!($name), trace::arguments!($($parameter: $ty),*), status);
            }
            if status == hipSuccess { Ok(()) } else { Err(failed(concat!(stringify!($name), " failed"), status)) }
        }
    )*};
}

cuhip_rocm::with_hip_functions!(wrappers);
