//! Learns of GPU page faults from the HSA runtime beneath HIP, since HIP 6 does not listen for them.

use super::{HSA_SUCCESS, loaded_hsa};
use crate::context;
use crate::prelude::*;

const MEMORY_FAULT_EVENT: u32 = 0;
const HSA_ERROR: u32 = 0x1000;

/// The start of `hsa_amd_event_t`, as a memory fault fills it.
#[repr(C)]
struct Event {
    kind: u32,
    agent: u64,
    address: u64,
}

type Handler = extern "C" fn(&Event, *mut c_void) -> u32;

extern "C" fn on_event(event: &Event, _: *mut c_void) -> u32 {
    if event.kind != MEMORY_FAULT_EVENT {
        return HSA_ERROR;
    }
    log::error!("a kernel accessed address {:#x}, which is not mapped", event.address);
    context::fail_all(CUDA_ERROR_ILLEGAL_ADDRESS);
    // The runtime aborts the process unless a handler answers with success.
    HSA_SUCCESS
}

pub fn listen() {
    // SAFETY: the signature is that of hsa_ext_amd.h, and the handler never unloads.
    let status = unsafe {
        loaded_hsa().and_then(|hsa| {
            let name = b"hsa_amd_register_system_event_handler\0";
            Ok(hsa.get::<unsafe extern "C" fn(Handler, *mut c_void) -> u32>(name)?(on_event, std::ptr::null_mut()))
        })
    };
    if !matches!(status, Ok(HSA_SUCCESS)) {
        log::debug!("GPU page faults are left to the HSA runtime: {status:?}");
    }
}
