//! Appends a line of JSON for each call to the file that `CUHIP_TRACE` names. `cuhip trace` renders it.

use std::cell::RefCell;
use std::fmt::Debug;
use std::fs::File;
use std::io::Write;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use cuhip_rocm::{environment, hip};
use once_cell::sync::Lazy;
use serde_json::{Value, json};

use crate::prelude::{CUresult, c_char};

/// Stands between a pointer and the value that it leads to.
pub const POINTS_TO: &str = " -> ";
const LONGEST_TEXT: usize = 4096;

/// A parameter's name, its Rust type and its value.
pub type Traced<'a> = (&'static str, &'static str, &'a dyn Debug);

/// The values are copied, so that untraced calls can keep theirs in registers.
macro_rules! arguments {
    ($($parameter:ident: $ty:ty),*) => { &[$((stringify!($parameter), stringify!($ty), &{ $parameter })),*] };
}
pub(crate) use arguments;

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
static MAY_BE_ON: AtomicBool = AtomicBool::new(true);

static FILE: Lazy<Option<File>> = Lazy::new(|| {
    let path = environment::variable("CUHIP_TRACE")?;
    cuhip_rocm::environment::start_logging();
    let opened = File::options().append(true).create(true).open(&path);
    opened.inspect_err(|error| log::warn!("cannot write the trace to {path:?}: {error}")).ok()
});

#[inline]
pub fn is_on() -> bool {
    MAY_BE_ON.load(Relaxed)
}

/// Whether this call is traced, in which case `end` must follow.
#[inline]
pub fn begin() -> bool {
    is_on() && open()
}

#[cold]
fn open() -> bool {
    if FILE.is_none() {
        MAY_BE_ON.store(false, Relaxed);
        return false;
    }
    OPEN.with(|open| open.borrow_mut().push(Open { start: now(), hip_calls: Vec::new(), kernel: Value::Null }));
    true
}

fn amend(change: impl FnOnce(&mut Open)) {
    OPEN.with(|open| open.borrow_mut().last_mut().map(change));
}

#[cold]
pub fn hip_call(name: &str, arguments: &[Traced], status: hip::hipError_t) {
    let result = decode("hipError_t", &status.to_string());
    amend(|call| call.hip_calls.push(json!({ "name": name, "args": describe(arguments), "result": result })));
}

/// Attaches a description of the kernel that this call launches.
#[cold]
pub fn kernel(description: Value) {
    amend(|call| call.kernel = description);
}

#[cold]
pub fn end(symbol: &str, arguments: &[Traced], result: CUresult) {
    let end = now();
    let call = OPEN.with(|open| {
        let mut open = open.borrow_mut();
        let call = open.pop();
        open.shrink_to_fit();
        call
    });
    let Some(call) = call else { return };
    // SAFETY: the call has no preconditions.
    let thread = unsafe { libc::gettid() };
    write(&json!({
        "pid": std::process::id(), "tid": thread, "start_ns": call.start, "duration_ns": end - call.start,
        "name": symbol, "args": describe(arguments), "result": decode("CUresult", &result.to_string()),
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
    let Some(mut file) = FILE.as_ref() else { return };
    // One write for each line, so that threads and processes do not interleave.
    if let Err(error) = file.write_all(format!("{line}\n").as_bytes()) {
        log::warn!("the trace stops here: {error}");
        MAY_BE_ON.store(false, Relaxed);
    }
}

pub fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid to write.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

fn describe(arguments: &[Traced]) -> Value {
    let one = |(name, ty, value): &Traced| json!([name.trim_start_matches("r#"), decode(ty, &format!("{value:?}"))]);
    arguments.iter().map(one).collect()
}

/// Improves the plain form of a value by what its type says: names for enums, hex for addresses, text for strings.
fn decode(ty: &str, plain: &str) -> String {
    let ty = ty.replace(' ', "");
    if ty == "In<c_char>" || ty == "*constc_char" {
        let address = plain.split(POINTS_TO).next().and_then(|hex| usize::from_str_radix(&hex[2..], 16).ok());
        return address.and_then(text_at).map_or_else(|| plain.to_owned(), |text| format!("{text:?}"));
    }
    if let (Some((_, pointee)), Some((address, value))) = (ty.split_once('<'), plain.split_once(POINTS_TO)) {
        return format!("{address}{POINTS_TO}{}", decode(pointee.trim_end_matches('>'), value));
    }
    let Ok(number) = plain.parse::<i64>() else { return plain.to_owned() };
    let mut constants = cuhip_abi::enum_constants(&ty).iter().chain(hip::enum_constants(&ty));
    match constants.find(|(_, value)| *value == number) {
        Some((name, _)) => name.to_string_lossy().into_owned(),
        None if ty == "CUdeviceptr" => format!("{number:#x}"),
        None => plain.to_owned(),
    }
}

fn text_at(address: usize) -> Option<String> {
    // SAFETY: any byte is a valid `c_char`.
    let byte = |offset| unsafe { peek((address + offset) as *const c_char) }.map(|byte| byte as u8);
    let bytes: Vec<u8> = (0..LONGEST_TEXT).map_while(byte).take_while(|&byte| byte != 0).collect();
    byte(0).map(|_| String::from_utf8_lossy(&bytes).into_owned())
}

/// Reads a value, unless its address is not readable.
///
/// # Safety
/// Any bytes must be a valid `T`.
pub unsafe fn peek<T>(pointer: *const T) -> Option<T> {
    let mut value = MaybeUninit::<T>::uninit();
    let local = libc::iovec { iov_base: value.as_mut_ptr().cast(), iov_len: size_of::<T>() };
    let remote = libc::iovec { iov_base: pointer.cast_mut().cast(), ..local };
    // SAFETY: the kernel checks the remote range, and the local one is `value`, which a full read initialises.
    unsafe {
        let read = libc::process_vm_readv(libc::getpid(), &local, 1, &remote, 1, 0);
        (read == size_of::<T>() as isize).then(|| value.assume_init())
    }
}
