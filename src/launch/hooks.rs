//! Callbacks around each launch, as `include/cuhip.h` declares them.

#![expect(unsafe_code, reason = "it calls the program's hooks")]

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use cuhip_boundary::{Library, Symbol, arguments, enter};
use parking_lot::RwLock;
use smallvec::SmallVec;

use super::Launch;
use crate::prelude::*;
use crate::stream::Resolved;

/// `cuhipLaunch`. Programs depend on this layout, so it only grows at the end.
#[repr(C)]
struct Record {
    size: usize,
    id: u64,
    name: *const c_char,
    function: CUfunction,
    context: CUcontext,
    stream: CUstream,
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    is_captured: i32,
    result: CUresult,
}

type Hook = Option<unsafe extern "C" fn(*const Record, usize)>;

#[derive(Clone, Copy)]
struct Registration {
    handle: u64,
    on_enter: Hook,
    on_leave: Hook,
    data: usize,
}

static REGISTERED: RwLock<Vec<Registration>> = RwLock::new(Vec::new());
static EXIST: AtomicBool = AtomicBool::new(false);
static NEXT_ID: AtomicU64 = AtomicU64::new(1);

thread_local! {
    /// A hook's own launches do not call hooks.
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

#[inline]
pub(super) fn exist() -> bool {
    EXIST.load(Relaxed)
}

pub(super) fn around(launch: &Launch, stream: &Resolved, enqueue: impl FnOnce() -> Result) -> Result {
    if !exist() || IS_INSIDE.get() {
        return enqueue();
    }
    // A copy, so that hooks may add and remove hooks.
    let hooks = SmallVec::<[_; 4]>::from_slice(&REGISTERED.read());
    let mut record = Record {
        size: size_of::<Record>(),
        id: NEXT_ID.fetch_add(1, Relaxed),
        name: launch.function.name.as_ptr(),
        function: launch.function.function().handle,
        context: stream.context().handle,
        stream: stream.handle(),
        grid: launch.shape.grid,
        block: launch.shape.block,
        shared_bytes: launch.shape.shared_bytes,
        is_captured: stream.is_capturing().into(),
        result: CUDA_SUCCESS,
    };
    hooks.iter().for_each(|hook| run(hook.on_enter, &record, hook.data));
    let result = enqueue();
    record.result = result.as_ref().map_or_else(|error| error.code, |()| CUDA_SUCCESS);
    hooks.iter().rev().for_each(|hook| run(hook.on_leave, &record, hook.data));
    result
}

fn run(hook: Hook, record: &Record, data: usize) {
    let Some(hook) = hook else { return };
    IS_INSIDE.set(true);
    // SAFETY: the program registered this function for this data.
    unsafe { hook(record, data) };
    IS_INSIDE.set(false);
}

fn change(edit: impl FnOnce(&mut Vec<Registration>) -> Result) -> Result {
    let mut registered = REGISTERED.write();
    edit(&mut registered).map(|()| EXIST.store(!registered.is_empty(), Relaxed))
}

fn exported(name: &'static str, body: impl FnOnce() -> Result) -> CUresult {
    enter::<Api>(|| Symbol::new(name, Needs::Nothing), |result| Api::end_trace(name, arguments!(), result), |_| body())
}

/// # Safety
/// Any thread must be able to call the hooks with `data`.
unsafe extern "C" fn add(on_enter: Hook, on_leave: Hook, data: usize, out: Out<u64>) -> CUresult {
    exported("cuhipAddLaunchHooks", || {
        require(on_enter.is_some() || on_leave.is_some(), "both hooks are null")?;
        let handle = NEXT_ID.fetch_add(1, Relaxed);
        out.write_if_given(handle);
        change(|registered| {
            registered.push(Registration { handle, on_enter, on_leave, data });
            Ok(())
        })
    })
}

extern "C" fn remove(handle: u64) -> CUresult {
    exported("cuhipRemoveLaunchHooks", || {
        change(|registered| {
            let removed = registered.extract_if(.., |hook| hook.handle == handle).count();
            if removed == 0 { Err(Error::new(CUDA_ERROR_INVALID_HANDLE, "no hooks have that handle")) } else { Ok(()) }
        })
    })
}

/// The library exports only CUDA's names, so these are reached through `cuGetProcAddress`.
pub fn entry_point(name: &str) -> Option<*const c_void> {
    match name {
        "cuhipAddLaunchHooks" => Some(add as _),
        "cuhipRemoveLaunchHooks" => Some(remove as _),
        _ => None,
    }
}
