//! Page faults, reported as AMD's runtime reports them: to the system event handlers.

use std::fmt::Display;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::Mutex;

use crate::abi::{Status, UserData, call, report};
use crate::agent::Agent;
use crate::findings;
use crate::memory::space;

/// `hsa_amd_event_t`, as a memory fault.
#[repr(C)]
struct Event {
    kind: u32,
    agent: Agent,
    address: u64,
    reasons: u32,
}

type Handler = extern "C" fn(&Event, UserData) -> Status;

static HANDLERS: Mutex<Vec<(Handler, UserData)>> = Mutex::new(Vec::new());

static HAS_FAULTED: AtomicBool = AtomicBool::new(false);

/// After a page fault Linux takes the process's queues off the GPUs, copy engines included. No work ends after that.
pub fn has_stopped_queues() -> bool {
    HAS_FAULTED.load(SeqCst)
}

/// A page fault outside any kernel, described with the allocation nearest to `address`.
pub fn stray(agent: Agent, address: u64, what: impl Display) {
    let message = format!("{what}\n  {}", space::describe_surroundings(address));
    findings::record_stray(&message);
    memory(agent, address, message);
}

/// Prints `what`, and tells every handler. As with AMD's runtime, only the first fault is reported, and one that no
/// handler accepts ends the process.
pub fn memory(agent: Agent, address: u64, what: impl Display) {
    const MEMORY_FAULT: u32 = 0;
    const PAGE_NOT_PRESENT: u32 = 1;
    if HAS_FAULTED.swap(true, SeqCst) {
        return;
    }
    report(what);
    let event = Event { kind: MEMORY_FAULT, agent, address, reasons: PAGE_NOT_PRESENT };
    let handlers = HANDLERS.lock().clone();
    let accepted = handlers.into_iter().filter(|(handler, data)| handler(&event, *data) == Status::SUCCESS).count();
    if accepted == 0 {
        report("aborting, because nothing in this process handles GPU memory faults");
        std::process::abort();
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_register_system_event_handler(handler: Option<Handler>, data: UserData) -> Status {
    call(|| {
        HANDLERS.lock().push((handler.ok_or(Status::INVALID_ARGUMENT)?, data));
        Ok(())
    })
}
