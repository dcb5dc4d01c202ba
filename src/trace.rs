//! Appends a line of JSON for each call to the file that `CUHIP_TRACE` names. `cuhip trace` renders it.

mod file;
pub mod timeline;

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub use cuhip_boundary::arguments;
use cuhip_boundary::trace::{Arguments, constant_name};
use cuhip_host::environment;
use cuhip_rocm::hip;
use once_cell::sync::Lazy;
use serde_json::{Value, json};

use crate::prelude::Api;
pub use crate::system::now;
use file::TraceFile;

/// A parameter's name and its value.
pub type Described<'a> = (&'a str, String);

/// A call that has begun.
struct Open {
    start: u64,
    hip_calls: Vec<Value>,
    kernel: Value,
}

thread_local! {
    // Never dropped, since calls come from thread destructors too. It is empty between calls.
    static OPEN: ManuallyDrop<RefCell<Vec<Open>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

/// True until the first call has looked at the variable.
pub static MAY_BE_ON: AtomicBool = AtomicBool::new(true);

static FILE: Lazy<Option<TraceFile>> = Lazy::new(|| {
    let path = environment::variable("CUHIP_TRACE")?;
    cuhip_host::environment::start_logging();
    let opened = cuhip_host::guest::with_room(|| TraceFile::create(path.clone().into()));
    opened.inspect_err(|error| log::warn!("cannot write the trace to {path:?}: {error}")).ok()
});

/// `cuhip trace` also wants a line when a call begins, to tell where a program hangs.
static WRITES_STARTS: Lazy<bool> = Lazy::new(|| environment::flag("CUHIP_TRACE_STARTS"));

#[inline]
pub fn is_on() -> bool {
    MAY_BE_ON.load(Relaxed)
}

/// Whether this call is traced, in which case `end` must follow.
#[inline]
pub fn begin(symbol: &str) -> bool {
    is_on() && open(symbol)
}

#[cold]
fn open(symbol: &str) -> bool {
    if FILE.is_none() {
        MAY_BE_ON.store(false, Relaxed);
        return false;
    }
    let start = now();
    if *WRITES_STARTS {
        write(&json!({ "pid": std::process::id(), "tid": thread(), "start_ns": start, "started": symbol }));
    }
    OPEN.with(|open| open.borrow_mut().push(Open { start, hip_calls: Vec::new(), kernel: Value::Null }));
    true
}

fn amend(change: impl FnOnce(&mut Open)) {
    OPEN.with(|open| open.borrow_mut().last_mut().map(change));
}

#[cold]
pub fn hip_call(name: &str, arguments: Arguments, status: hip::hipError_t) {
    backend_call(name, &arguments.describe::<Api>(), &constant_name::<Api>("hipError_t", status.into()));
}

/// Adds a call of HIP, or of another of AMD's libraries, to the call that caused it.
pub fn backend_call(name: &str, arguments: &[Described], result: &str) {
    amend(|call| call.hip_calls.push(json!({ "name": name, "args": arguments, "result": result })));
}

/// Attaches a description of the kernel that this call launches.
#[cold]
pub fn kernel(description: Value) {
    amend(|call| call.kernel = description);
}

#[cold]
pub fn end(symbol: &str, arguments: &[Described], result: &str) {
    let end = now();
    let call = OPEN.with(|open| {
        let mut open = open.borrow_mut();
        let call = open.pop();
        open.shrink_to_fit();
        call
    });
    let Some(call) = call else { return };
    write(&json!({
        "pid": std::process::id(), "tid": thread(), "start_ns": call.start, "duration_ns": end - call.start,
        "name": symbol, "args": arguments, "result": result,
        "hip": call.hip_calls, "kernel": call.kernel,
    }));
}

/// Keeps the HIP calls that only serve the trace out of it.
pub fn unrecorded<R>(body: impl FnOnce() -> R) -> R {
    let calls = OPEN.with(|open| open.take());
    let result = body();
    OPEN.with(|open| open.replace(calls));
    result
}

pub fn write(line: &Value) {
    if let Some(Err(error)) = FILE.as_ref().map(|file| file.append(&format!("{line}\n"))) {
        log::warn!("the trace stops here: {error}");
        MAY_BE_ON.store(false, Relaxed);
    }
}

fn thread() -> libc::pid_t {
    rustix::thread::gettid().as_raw_nonzero().get()
}
