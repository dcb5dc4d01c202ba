//! Watches the calls that reach HIP, and makes chosen ones fail.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use cuhip_rocm::Component;
use cuhip_rocm::hip::hipError_t;

use crate::wire::{Call, Observer, Word};

pub(crate) const CHOSEN_HIP: &str = "CUHIP_HIP_LIBRARY";
const REAL_HIP: &str = "CUHIP_TEST_REAL_HIP";

static IS_INSTALLED: AtomicBool = AtomicBool::new(false);

/// A call that the driver made on this thread.
#[derive(Clone, Debug)]
pub struct HipCall {
    /// The function.
    pub name: &'static str,
    /// What HIP answered, or what the test answered in its place.
    pub result: hipError_t,
    pub(crate) words: Vec<Word>,
}

impl HipCall {
    /// The arguments, each widened with zeros or cut to 64 bits.
    pub fn arguments(&self) -> Vec<u64> {
        self.words.iter().map(|word| word.bits).collect()
    }
}

type Fault = Box<dyn FnMut(&HipCall) -> Option<hipError_t>>;

#[derive(Default)]
struct Watch {
    recordings: Vec<Vec<HipCall>>,
    fault: Option<Fault>,
}

thread_local! {
    // Never dropped, since tests call the driver from exit handlers too.
    static WATCH: ManuallyDrop<RefCell<Watch>> = ManuallyDrop::default();
}

/// Puts the recording HIP beneath the driver, unless the test has chosen a HIP or hidden them all.
pub(crate) fn install() {
    let Some(recorder) = std::env::var_os("CUHIP_TEST_RECORDER") else { return };
    let (None, Ok(real)) = (std::env::var_os(CHOSEN_HIP), cuhip_rocm::locate(Component::Hip)) else { return };
    // SAFETY: every test waits for this before it calls anything that reads the environment outside of Rust's lock.
    // The recorder has no initialiser, stays loaded, and has this function.
    unsafe {
        std::env::set_var(REAL_HIP, real.path);
        std::env::set_var(CHOSEN_HIP, &recorder);
        let library = ManuallyDrop::new(libloading::Library::new(recorder).unwrap());
        library.get::<extern "C" fn(Observer)>(b"cuhip_recording_observe").unwrap()(observe);
    }
    IS_INSTALLED.store(true, Relaxed);
}

/// False when the tests run on NVIDIA's driver, to check their own expectations.
pub(crate) fn is_installed() -> bool {
    IS_INSTALLED.load(Relaxed)
}

extern "C" fn observe(call: &Call) -> hipError_t {
    let mut seen = HipCall { name: call.name, result: 0, words: call.arguments.to_vec() };
    let injected = WATCH.with(|watch| watch.borrow_mut().fault.as_mut().and_then(|fault| fault(&seen)));
    seen.result = injected.unwrap_or_else(call.perform);
    WATCH.with(|watch| watch.borrow_mut().recordings.iter_mut().for_each(|calls| calls.push(seen.clone())));
    seen.result
}

/// The HIP calls that `body` causes on this thread, but for asking which device is selected.
pub fn record_hip(body: impl FnOnce()) -> Vec<HipCall> {
    WATCH.with(|watch| watch.borrow_mut().recordings.push(Vec::new()));
    body();
    let calls = WATCH.with(|watch| watch.borrow_mut().recordings.pop()).unwrap();
    calls.into_iter().filter(|call| call.name != "hipGetDevice").collect()
}

/// Runs `body` while `fault` sees each of this thread's HIP calls first. If it gives a result, HIP is not called.
pub fn failing_hip<R>(fault: impl FnMut(&HipCall) -> Option<hipError_t> + 'static, body: impl FnOnce() -> R) -> R {
    let outer = WATCH.with(|watch| watch.borrow_mut().fault.replace(Box::new(fault)));
    let result = body();
    WATCH.with(|watch| watch.borrow_mut().fault = outer);
    result
}
