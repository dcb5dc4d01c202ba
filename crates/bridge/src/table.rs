//! What passes between a library and the driver. Both may come from different builds, so it is all C.

use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::sync::atomic::AtomicBool;

use cuhip_abi::{CUcontext, CUresult, CUstream};

/// `cuGetProcAddress` gives the table's address for this name.
pub const NAME: &CStr = c"cuhipBridge";
/// Changes with anything in this file, but for an entry that is added at the table's end.
pub const VERSION: u32 = 2;

/// What the driver does for a library. A function that fails puts its reason into `why`.
#[repr(C)]
pub struct Table {
    /// The driver's [`VERSION`].
    pub version: u32,
    /// The size of the driver's table.
    pub size: usize,

    /// Starts the log, and gives its `log::LevelFilter` as a number.
    pub log_level: extern "C" fn() -> usize,
    /// Logs a message at a `log::Level`.
    pub log: extern "C" fn(level: usize, message: Bytes),
    /// Notes why a call failed. A loud reason is printed once.
    pub report: extern "C" fn(message: Bytes, is_loud: bool),

    /// False once it is known that no trace is kept.
    pub may_trace: &'static AtomicBool,
    /// Whether this call is traced, in which case `end_trace` must follow.
    pub begin_trace: extern "C" fn(symbol: Bytes) -> bool,
    /// Records the call that began last.
    pub end_trace: extern "C" fn(call: &Traced),
    /// Adds a call of AMD's library to the one that is being traced.
    pub trace_backend: extern "C" fn(call: &Traced),

    /// Has the process's one pool of compilers do a job.
    pub compile: extern "C" fn(job: Bytes, reply: Reply),

    /// Opens a library of the ROCm that the driver uses, for good. It gives the loader's handle, or null.
    pub open: extern "C" fn(soname: Bytes, why: Reply) -> *mut c_void,
    /// Starts the driver and gives the current context. A thread with none gets the first device's primary context.
    pub current_context: extern "C" fn(home: &mut Home, why: Reply) -> CUresult,
    /// Runs `work` with the device selected in HIP, outside any capture. It fails as `on_stream` does.
    pub on_device: extern "C" fn(context: CUcontext, work: Work, why: Reply) -> CUresult,
    /// Waits for the device and runs `work` with it selected, whatever has become of the context.
    pub at_end: extern "C" fn(home: Home, work: Work, why: Reply) -> CUresult,
    /// Runs `work` with the HIP stream behind `stream`, and with the device of `context` selected in HIP.
    ///
    /// It fails if the context has ended or faulted, after a fork, and at exit. The context's end waits for `work`.
    pub on_stream: extern "C" fn(context: CUcontext, stream: CUstream, work: Work, why: Reply) -> CUresult,
    /// Lends device memory to what the running work queues.
    pub scratch: extern "C" fn(queue: &Queue, bytes: usize, address: &mut u64, why: Reply) -> CUresult,
    /// Queues one of the library's own kernels.
    pub launch: unsafe extern "C" fn(queue: &Queue, launch: &Launch, why: Reply) -> CUresult,

    /// Gives what `keep` has put into the disk cache under a name, or nothing.
    pub recall: extern "C" fn(name: Bytes, reply: Reply),
    /// Puts bytes into the disk cache, if there is one.
    pub keep: extern "C" fn(name: Bytes, bytes: Bytes),
}

/// A context, and what must be known of it after its end.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Home {
    /// As the program knows it.
    pub context: CUcontext,
    /// HIP's ordinal.
    pub device: i32,
}

/// Where one call of a library puts its work. Only the driver makes one.
#[repr(C)]
pub struct Queue {
    stream: u64,
    state: *const c_void,
}

impl Queue {
    /// # Safety
    /// `state` must be what the driver's `scratch` and `launch` expect, for as long as the result exists.
    pub unsafe fn new(stream: u64, state: *const c_void) -> Self {
        Self { stream, state }
    }

    /// The bits of the `hipStream_t` to give AMD's library.
    pub fn hip_stream(&self) -> u64 {
        self.stream
    }

    /// What the driver gave to `new`.
    pub fn state(&self) -> *const c_void {
        self.state
    }
}

/// A kernel of a library's own, with all that it is started with.
#[repr(C)]
pub struct Launch<'a> {
    /// The module. The driver compiles it once for each context, and knows it by its address.
    pub ptx: Bytes<'static>,
    /// The kernel in it.
    pub name: Bytes<'a>,
    /// In blocks.
    pub grid: [u32; 3],
    /// In threads.
    pub block: [u32; 3],
    /// Each takes 64 bits.
    pub parameters: Slice<'a, u64>,
}

/// A call, as the trace shows it.
#[repr(C)]
pub struct Traced<'a> {
    /// The function.
    pub name: Bytes<'a>,
    /// Each parameter's name and value.
    pub arguments: Slice<'a, [Bytes<'a>; 2]>,
    /// The name of its status.
    pub result: Bytes<'a>,
}

/// A borrowed slice.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Slice<'a, T> {
    start: *const T,
    length: usize,
    life: PhantomData<&'a [T]>,
}

/// Text is UTF-8.
pub type Bytes<'a> = Slice<'a, u8>;

impl<'a, T> Slice<'a, T> {
    /// Borrows the values.
    pub fn new(values: &'a [T]) -> Self {
        Self { start: values.as_ptr(), length: values.len(), life: PhantomData }
    }

    /// The values again.
    pub fn get(self) -> &'a [T] {
        // SAFETY: `new` took these from a slice that lives as long.
        unsafe { std::slice::from_raw_parts(self.start, self.length) }
    }
}

impl<'a> Bytes<'a> {
    /// Borrows the text.
    pub fn of(text: &'a str) -> Self {
        Self::new(text.as_bytes())
    }

    /// The text again.
    pub fn text(self) -> &'a str {
        str::from_utf8(self.get()).unwrap_or_default()
    }
}

/// Takes bytes from the other side, which has no way to allocate them for this one.
#[repr(C)]
pub struct Reply<'a> {
    bytes: *mut c_void,
    append: unsafe extern "C" fn(*mut c_void, Bytes),
    life: PhantomData<&'a mut Vec<u8>>,
}

impl<'a> Reply<'a> {
    /// Collects them in `bytes`.
    #[inline]
    pub fn to(bytes: &'a mut Vec<u8>) -> Self {
        unsafe extern "C" fn append(bytes: *mut c_void, more: Bytes) {
            // SAFETY: the pointer was made from a vector, which is still borrowed.
            unsafe { &mut *bytes.cast::<Vec<u8>>() }.extend_from_slice(more.get());
        }
        Self { bytes: std::ptr::from_mut(bytes).cast(), append, life: PhantomData }
    }

    /// Hands over a copy.
    pub fn send(self, bytes: &[u8]) {
        // SAFETY: `to` paired the two.
        unsafe { (self.append)(self.bytes, Bytes::new(bytes)) }
    }
}

/// A borrowed closure that queues work in a HIP stream, and says whether it succeeded. It must not panic.
#[repr(C)]
pub struct Work<'a> {
    closure: *mut c_void,
    function: unsafe extern "C" fn(*mut c_void, &Queue) -> bool,
    life: PhantomData<&'a mut ()>,
}

impl<'a> Work<'a> {
    /// Borrows the closure.
    pub fn new<F: FnMut(&Queue) -> bool>(closure: &'a mut F) -> Self {
        unsafe extern "C" fn run<F: FnMut(&Queue) -> bool>(closure: *mut c_void, queue: &Queue) -> bool {
            // SAFETY: the pointer was made from such a closure, which is still borrowed.
            unsafe { (*closure.cast::<F>())(queue) }
        }
        Self { closure: std::ptr::from_mut(closure).cast(), function: run::<F>, life: PhantomData }
    }

    /// Calls it.
    pub fn run(&mut self, queue: &Queue) -> bool {
        // SAFETY: `new` paired the two.
        unsafe { (self.function)(self.closure, queue) }
    }
}
