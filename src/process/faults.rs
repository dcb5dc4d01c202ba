//! Learns from the HSA runtime beneath HIP that a GPU has stopped.
//!
//! HIP 6 does not listen for page faults, and aborts the process on a queue's error. After either, the GPU runs nothing
//! more of this process, so every context fails and `waits` lets HIP's waits end.

#![expect(unsafe_code, reason = "it calls the HSA runtime, and is called by it")]

use std::sync::OnceLock;

use super::waits;
use crate::context;
use crate::hsa::{self, Original, Queue, SUCCESS};
use crate::prelude::*;

const MEMORY_FAULT_EVENT: u32 = 0;
const HARDWARE_EXCEPTION_EVENT: u32 = 1;

// Values of `hsa_status_t`.
const INFO_BREAK: u32 = 1;
const APERTURE_VIOLATION: u32 = 41;
const ILLEGAL_INSTRUCTION: u32 = 42;
const MEMORY_FAULT: u32 = 43;
const ERROR: u32 = 0x1000;
const OUT_OF_RESOURCES: u32 = 0x1008;

/// The start of `hsa_amd_event_t`, as a memory fault fills it.
#[repr(C)]
struct Event {
    kind: u32,
    agent: u64,
    address: u64,
}

type EventHandler = extern "C" fn(&Event, *mut c_void) -> u32;
type QueueHandler = unsafe extern "C" fn(u32, *mut Queue, *mut c_void);
type CreateQueue =
    unsafe extern "C" fn(u64, u32, u32, Option<QueueHandler>, *mut c_void, u32, u32, *mut *mut Queue) -> u32;

static CREATE_QUEUE: Original<CreateQueue> = Original::new(c"hsa_queue_create");
static HIPS_QUEUE_HANDLER: OnceLock<QueueHandler> = OnceLock::new();
/// Whether HIP is told of a queue's error too.
static TELLS_HIP: OnceLock<bool> = OnceLock::new();

fn give_up(code: CUresult, what: impl std::fmt::Display) {
    log::error!("{what}");
    context::fail_all(code);
    waits::end_all();
}

extern "C" fn on_event(event: &Event, _: *mut c_void) -> u32 {
    match event.kind {
        MEMORY_FAULT_EVENT => give_up(
            CUDA_ERROR_ILLEGAL_ADDRESS,
            format_args!("a kernel accessed address {:#x}, which is not mapped", event.address),
        ),
        HARDWARE_EXCEPTION_EVENT => give_up(CUDA_ERROR_LAUNCH_FAILED, "the GPU has hung or been reset"),
        _ => return ERROR,
    }
    // The runtime aborts the process unless a handler answers with success.
    SUCCESS
}

unsafe extern "C" fn on_queue_error(status: u32, queue: *mut Queue, data: *mut c_void) {
    let (code, what) = match status {
        SUCCESS | INFO_BREAK => return,
        APERTURE_VIOLATION | MEMORY_FAULT => {
            (CUDA_ERROR_ILLEGAL_ADDRESS, "accessed an address that no memory can have")
        }
        ILLEGAL_INSTRUCTION => (CUDA_ERROR_ILLEGAL_INSTRUCTION, "reached an illegal instruction"),
        OUT_OF_RESOURCES => (CUDA_ERROR_LAUNCH_FAILED, "needs more local memory than the GPU has free"),
        _ => (CUDA_ERROR_LAUNCH_FAILED, "trapped, or could not be started"),
    };
    if let (Some(true), Some(handler)) = (TELLS_HIP.get(), HIPS_QUEUE_HANDLER.get()) {
        // SAFETY: HIP gave this handler for this queue and data.
        unsafe { handler(status, queue, data) };
    }
    give_up(code, format_args!("a kernel {what} (HSA status {status:#x})"));
}

unsafe extern "C" fn create_queue(
    agent: u64,
    size: u32,
    kind: u32,
    handler: Option<QueueHandler>,
    data: *mut c_void,
    private_bytes: u32,
    shared_bytes: u32,
    queue: *mut *mut Queue,
) -> u32 {
    let is_usual = |&given: &QueueHandler| std::ptr::fn_addr_eq(*HIPS_QUEUE_HANDLER.get_or_init(|| given), given);
    let handler = if handler.as_ref().is_some_and(is_usual) { Some(on_queue_error as QueueHandler) } else { handler };
    // SAFETY: the arguments are HIP's, but for a handler of the same signature.
    unsafe { CREATE_QUEUE.get()(agent, size, kind, handler, data, private_bytes, shared_bytes, queue) }
}

/// Call once HIP has started, and before it makes a queue.
///
/// A program that uses HIP itself must hear of errors from it, where it can tell them.
pub fn listen(version: Version, is_hip_the_programs: bool) {
    TELLS_HIP.get_or_init(|| is_hip_the_programs && version.survives_queue_errors());
    // SAFETY: the type is the function's in hsa.h.
    unsafe { CREATE_QUEUE.replace(create_queue) };
    waits::intercept();
    type Register = unsafe extern "C" fn(EventHandler, *mut c_void) -> u32;
    // SAFETY: the type is the function's in hsa_ext_amd.h, and the handler never unloads.
    let status = unsafe {
        hsa::function::<Register>(c"hsa_amd_register_system_event_handler")
            .map(|register| register(on_event, std::ptr::null_mut()))
    };
    if status != Some(SUCCESS) {
        log::debug!("GPU page faults are left to the HSA runtime: {status:?}");
    }
}
