//! Runs a dispatch packet on the emulator, and reports how it ended.

use std::io::Write;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};

use cuhip_emulator::{
    Class, Counts, Device, Dispatch, Fault, FaultKind, Object, PRIVATE_APERTURE, Region, SHARED_APERTURE, Settings,
    Space, TIMESTAMP_HZ,
};

use crate::abi::{Result, Status, report};
use crate::agent::Agent;
use crate::coherence::{self, Poller};
use crate::memory::{Backing, objects, space};
use crate::{config, fault, findings, signal, system};

/// GPUs have 48-bit addresses, whose upper bits repeat the sign. Any other is not even looked up.
const BEYOND_APERTURES: Range<u64> = 1 << 47..0xffff_8000_0000_0000;

/// How the names of HIP's own kernels for copies start.
const COPY_KERNELS: &str = "__amd_rocclr_copyBuffer";

/// The world as one queue's kernels see it.
pub struct Gpu<'queue> {
    pub agent: Agent,
    pub stopping: &'queue AtomicBool,
    pub poller: Poller,
}

// SAFETY: each answer owns its region, which keeps the bytes mapped. Locked memory is the exception: whoever locked it
// promises to keep it while a GPU may use it.
unsafe impl Device for Gpu<'_> {
    fn settings(&self) -> Settings {
        config::get().emulator
    }

    fn region(&self, address: u64) -> Option<Region> {
        let region = space::find(address)?;
        let (permission, start) = (region.permission(self.agent), region.begin());
        permission.can_read().then(|| Region {
            start,
            len: region.end() - start,
            host: region.host_address(start),
            writable: permission.can_write(),
            reach: region.reach(self.agent),
            allocation: region.allocation(),
            written: region.marks_at(start, region.end() - start),
            owner: Some(region),
        })
    }

    fn timestamp(&self) -> u64 {
        system::now() / (system::NANOSECONDS_PER_SECOND / TIMESTAMP_HZ)
    }

    fn should_stop(&self) -> bool {
        self.stopping.load(Ordering::Relaxed) || fault::has_stopped_queues()
    }

    fn interrupt(&self) {
        signal::notify_all();
    }

    fn is_stale(&self, address: u64) -> bool {
        self.poller.is_stale(address)
    }

    fn object(&self, address: u64) -> Option<Object> {
        objects::nearest(address)
    }

    fn frees(&self) -> u64 {
        objects::frees()
    }

    fn note_allocation(&self, range: Range<u64>, is_written: bool) {
        objects::allocate(range, is_written);
    }

    fn note_free(&self, address: u64) -> bool {
        objects::free(address)
    }

    fn report(&self, finding: &Fault) {
        findings::announce(finding);
    }

    fn writes_to_peer(&self, address: u64, size: u32) {
        coherence::note_outside_write(address, size.into());
    }
}

impl Gpu<'_> {
    /// An error is for the queue's callback.
    pub fn run(&self, dispatch: &Dispatch) -> Result {
        let region = space::find(dispatch.kernel_object);
        let Some(Backing::Code { code, .. }) = region.as_ref().map(|region| &region.backing) else {
            let address = dispatch.kernel_object;
            fault::stray(self.agent, address, format_args!("launch of {address:#x}, which is not a loaded kernel"));
            return Ok(());
        };
        if code.arch() != self.agent.gpu()?.arch {
            report(format_args!("launch of code for {} on another kind of GPU", code.arch().name()));
            return Err(Status::ILLEGAL_INSTRUCTION);
        }
        let name = code.kernel_name(dispatch.kernel_object).unwrap_or_default();
        let dispatch = &Dispatch { only_copies: name.starts_with(COPY_KERNELS), ..*dispatch };
        match catch_unwind(AssertUnwindSafe(|| code.run(dispatch, self))).map_err(|_| Status::ERROR)? {
            Ok(counts) => record(name, &counts),
            Err(fault) => self.handle(&fault, dispatch)?,
        }
        Ok(())
    }

    fn handle(&self, fault: &Fault, dispatch: &Dispatch) -> Result {
        if fault.kind == FaultKind::Stopped {
            return Ok(());
        }
        findings::record(fault);
        let queue_error = |status| {
            report(findings::describe(fault));
            Err(status)
        };
        let address = match fault.kind {
            FaultKind::Trap(_) => return queue_error(Status::EXCEPTION),
            FaultKind::UnknownInstruction(_) => return queue_error(Status::ILLEGAL_INSTRUCTION),
            FaultKind::InvalidDispatch(_) => return queue_error(Status::INVALID_PACKET_FORMAT),
            FaultKind::StrayAccess { address, space: Space::Global, .. } => {
                if BEYOND_APERTURES.contains(&address) {
                    return queue_error(Status::APERTURE_VIOLATION);
                }
                address
            }
            // The hardware goes wrong in silence on the rest. A page fault is the nearest thing that it can report.
            FaultKind::StrayAccess { address, space: Space::Lds, .. } => SHARED_APERTURE + address,
            FaultKind::StrayAccess { address, space: Space::Scratch, .. } => PRIVATE_APERTURE + address,
            FaultKind::MisalignedAtomic { address }
            | FaultKind::DroppedAtomic { address }
            | FaultKind::Incoherent { address }
            | FaultKind::WildJump(address) => address,
            _ => dispatch.kernel_object,
        };
        fault::memory(self.agent, address, findings::describe(fault));
        Ok(())
    }
}

fn record(kernel: &str, counts: &Counts) {
    let Some(mut file) = config::get().counts.as_ref() else { return };
    let conflicts = counts.bank_conflicts();
    let counts: serde_json::Map<_, _> =
        Class::ALL.map(|class| (class.name().into(), counts[class].into())).into_iter().collect();
    let line = format!("{}\n", serde_json::json!({ "kernel": kernel, "counts": counts, "bank_conflicts": conflicts }));
    if let Err(error) = file.write_all(line.as_bytes()) {
        report(format_args!("cannot write to CUHIP_MOCK_COUNTS: {error}"));
    }
}
