//! HIP's functions, each traced, checked for presence, and with its result in CUDA's terms.

#![expect(unsafe_code, reason = "it calls HIP")]

use std::any::Any;
use std::cell::Cell;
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

thread_local! {
    /// Whether HIP may hold an error for this thread, which it does until it is asked.
    pub static HAS_LAST_ERROR: Cell<bool> = const { Cell::new(false) };
}

/// AMD's libraries ask for that error after a launch, and would take an old one for their own.
#[inline]
pub fn forget_last_error() {
    if HAS_LAST_ERROR.get() {
        // SAFETY: the call takes no pointer.
        let _ = unsafe { hipGetLastError() };
        HAS_LAST_ERROR.set(false);
    }
}

/// Not cold, since polling programs fail with "not ready" all the time.
fn failed(reason: &'static str, status: hipError_t) -> Error {
    let code = hipError_t_MAP.to_cuda(status).unwrap_or(CUDA_ERROR_UNKNOWN);
    HAS_LAST_ERROR.set(true);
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
    HAS_LAST_ERROR.set(true);
    call()
}

/// Whether a function may open a file, or needs much stack.
#[inline(always)]
fn needs_room(function: &str) -> bool {
    matches!(
        function,
        "hipIpcGetMemHandle"
            | "hipIpcOpenMemHandle"
            | "hipMemCreate"
            | "hipMemExportToShareableHandle"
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

/// Declares `Recorder`, and `record!`, which calls its method if there is one. `$d` is a dollar sign.
macro_rules! recordable {
    ($d:tt $(fn $name:ident($($ty:ty),*);)*) => {
        /// What a capture makes of a HIP call in its stream. `None` lets HIP answer, and any other call is refused.
        #[allow(non_snake_case)]
        pub trait Recorder {
            fn refuse(&self) -> Error;

            $(unsafe fn $name(&self, $(_: $ty),*) -> Option<Result>;)*
        }

        macro_rules! record {
            $(($d member:ident.$name $d arguments:tt) => {
                // SAFETY: the wrapper's caller vouches for the arguments.
                unsafe { $d member.$name $d arguments }
            };)*
            ($d member:ident.$d other:ident $d arguments:tt) => {
                Some(Err($d member.refuse()))
            };
        }
    };
}

recordable! { $
    fn hipMemcpyAsync(*mut c_void, *const c_void, usize, hipMemcpyKind, hipStream_t);
    fn hipMemcpy3DAsync(*const hipMemcpy3DParms, hipStream_t);
    fn hipMemsetD8Async(*mut c_void, u8, usize, hipStream_t);
    fn hipMemsetD16Async(*mut c_void, u16, usize, hipStream_t);
    fn hipMemsetD32Async(*mut c_void, i32, usize, hipStream_t);
    fn hipMemset2DAsync(*mut c_void, usize, i32, usize, usize, hipStream_t);
    fn hipLaunchHostFunc(hipStream_t, hipHostFn_t, *mut c_void);
}

macro_rules! wrappers {
    ($(fn $name:ident($($parameter:ident: $ty:ty),*);)*) => {$(
        /// # Safety
        /// The arguments must be what HIP's function of this name requires.
        #[inline(always)]
        #[allow(non_snake_case, clippy::too_many_arguments)]
        pub unsafe fn $name($($parameter: $ty),*) -> Result {
            if let Some(&stream) = None::<&hipStream_t>$(.or((&$parameter as &dyn Any).downcast_ref()))*
                && capture::is_any_active()
                && let Some(member) = capture::intercept(stream)?
                && let Some(result) = record!(member.$name($($parameter),*))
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

// To call another function of HIP, name it and run `cargo xtask generate`.
cuhip_rocm::with_used_hip_functions!(wrappers);

/// The calls that no argument can make unsound. They take no handle, free nothing, and only look an address up.
pub mod safe {
    use super::*;

    /// A function with a result has HIP write that through its first parameter.
    macro_rules! calls {
        ($(fn $name:ident($($parameter:ident: $ty:ty),*) $(-> $result:ty)? = $hip:ident;)*) => {
            $(calls!(@one $name($($parameter: $ty),*) $hip $($result)?);)*
        };
        (@one $name:ident($($parameter:ident: $ty:ty),*) $hip:ident) => {
            #[inline(always)]
            pub fn $name($($parameter: $ty),*) -> Result {
                // SAFETY: HIP checks these values.
                unsafe { $hip($($parameter),*) }
            }
        };
        (@one $name:ident($($parameter:ident: $ty:ty),*) $hip:ident $result:ty) => {
            #[inline(always)]
            pub fn $name($($parameter: $ty),*) -> Result<$result> {
                let mut result = <$result>::default();
                // SAFETY: the output is valid to write, and HIP checks the other values.
                unsafe { $hip(&mut result, $($parameter),*) }.map(|()| result)
            }
        };
    }

    calls! {
        fn init(flags: u32) = hipInit;
        fn version() -> i32 = hipRuntimeGetVersion;
        fn device_count() -> i32 = hipGetDeviceCount;
        fn selected_device() -> i32 = hipGetDevice;
        fn select_device(device: i32) = hipSetDevice;
        fn device_properties(device: i32) -> hipDeviceProp_tR0600 = hipGetDevicePropertiesR0600;
        fn device_attribute(attribute: hipDeviceAttribute_t, device: i32) -> i32 = hipDeviceGetAttribute;
        fn link_attribute(attribute: hipDeviceP2PAttr, source: i32, target: i32) -> i32 = hipDeviceGetP2PAttribute;
        fn can_access_peer(device: i32, peer: i32) -> i32 = hipDeviceCanAccessPeer;
        fn enable_peer_access(peer: i32, flags: u32) = hipDeviceEnablePeerAccess;
        fn disable_peer_access(peer: i32) = hipDeviceDisablePeerAccess;
        fn set_device_flags(flags: u32) = hipSetDeviceFlags;
        fn set_limit(limit: hipLimit_t, value: usize) = hipDeviceSetLimit;
        fn synchronize_device() = hipDeviceSynchronize;
        fn pointer_attributes(address: *const c_void) -> hipPointerAttribute_t = hipPointerGetAttributes;
        fn device_pointer(on_host: *mut c_void, flags: u32) -> *mut c_void = hipHostGetDevicePointer;
        fn advise(start: *const c_void, size: usize, advice: hipMemoryAdvise, device: i32) = hipMemAdvise;
    }
}
