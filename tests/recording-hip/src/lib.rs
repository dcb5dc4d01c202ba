//! The recording HIP: every HIP function, passed on to the library that `CUHIP_TEST_REAL_HIP` names.
//!
//! It serves three purposes. A test can see the arguments of each call, and can make any call fail. A benchmark can
//! make every call return at once, which leaves the driver's own cost.

use std::ffi::{c_char, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, OnceLock};

use cuhip_rocm::hip::*;

#[allow(dead_code, reason = "the test kit reads the fields")]
mod wire;

use wire::{Observer, Word};

static OBSERVER: OnceLock<Observer> = OnceLock::new();
static IS_BYPASSED: AtomicBool = AtomicBool::new(false);

static REAL: LazyLock<Functions> = LazyLock::new(|| {
    let path = std::env::var_os("CUHIP_TEST_REAL_HIP").expect("CUHIP_TEST_REAL_HIP must name AMD's HIP library");
    // SAFETY: HIP's initialisers have no preconditions.
    let library = unsafe { libloading::Library::new(path) }.expect("AMD's HIP library must load");
    Functions::load(Box::leak(Box::new(library)))
});

/// Hands every later call to `observer`. The first observer stays.
#[unsafe(no_mangle)]
pub extern "C" fn cuhip_recording_observe(observer: Observer) {
    OBSERVER.get_or_init(|| observer);
}

/// While this is on, every call succeeds and does nothing.
#[unsafe(no_mangle)]
pub extern "C" fn cuhip_recording_bypass(on: bool) {
    IS_BYPASSED.store(on, Relaxed);
}

#[inline(never)]
fn pass_on(name: &'static str, arguments: &[Word], perform: &dyn Fn() -> hipError_t) -> hipError_t {
    OBSERVER.get().map_or_else(perform, |observer| observer(&wire::Call { name, arguments, perform }))
}

macro_rules! exports {
    ($(fn $name:ident($($parameter:ident: $ty:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(non_snake_case)]
        unsafe extern "C" fn $name($($parameter: $ty),*) -> hipError_t {
            if IS_BYPASSED.load(Relaxed) {
                return hipSuccess;
            }
            // SAFETY: the caller passes what HIP's function of this name requires.
            let perform = || REAL.$name.map_or(hipErrorNotSupported, |real| unsafe { real($($parameter),*) });
            pass_on(stringify!($name), &[$(Word::of(&$parameter)),*], &perform)
        }
    )*};
}

cuhip_rocm::with_hip_functions!(exports);
