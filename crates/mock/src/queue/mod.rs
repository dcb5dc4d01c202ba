//! Queues. Each has its own thread, since a kernel may spin until another queue writes.

mod dispatch;
mod packet;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, Once};
use std::time::Duration;

use cuhip_emulator::{Dispatch, PRIVATE_APERTURE, SHARED_APERTURE};
use parking_lot::Mutex;

use crate::abi::{Out, Result, Status, UserData, call, report};
use crate::agent::{Agent, Model};
use crate::memory::Shared;
use crate::signal::{Handle, Retained, Signal};
use crate::{fault, system};
use packet::{Packet, Slot};

/// How soon a queue that is blocked on a barrier notices that it was destroyed.
const STOP_CHECK_INTERVAL: Duration = Duration::from_millis(200);

/// `amd_queue_t`, which begins with `hsa_queue_t`. HIP and kernels both read it.
#[repr(C, align(64))]
struct Descriptor {
    kind: AtomicU32,
    features: AtomicU32,
    ring: AtomicU64,
    doorbell: AtomicU64,
    size: AtomicU64,
    id: AtomicU64,
    reserved: [AtomicU64; 2],
    write_index: AtomicU64,
    shared_aperture_high: AtomicU32,
    private_aperture_high: AtomicU32,
    unused: [AtomicU64; 7],
    read_index: AtomicU64,
    scratch_settings: [AtomicU64; 15],
}

const _: () = assert!(std::mem::offset_of!(Descriptor, read_index) == 128 && size_of::<Descriptor>() == 256);

type ErrorCallback = Option<extern "C" fn(Status, &Descriptor, UserData)>;

struct Queue {
    agent: Agent,
    descriptor: Shared<Descriptor>,
    ring: Shared<Slot>,
    doorbell: Retained,
    stopping: AtomicBool,
    on_error: (ErrorCallback, UserData),
}

/// By the address of their descriptors.
static QUEUES: Mutex<BTreeMap<u64, Arc<Queue>>> = Mutex::new(BTreeMap::new());

impl Queue {
    fn new(agent: Agent, size: u32, kind: u32, on_error: (ErrorCallback, UserData)) -> Result<Self> {
        const KERNEL_DISPATCH_FEATURE: u32 = 1;
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        // SAFETY: both types are made of atomics, for which zero is valid.
        let (descriptor, ring) = unsafe { (Shared::<Descriptor>::zeroed(1)?, Shared::<Slot>::zeroed(size as usize)?) };
        let doorbell = Retained::doorbell()?;
        let fields = &descriptor[0];
        fields.kind.store(kind, SeqCst);
        fields.features.store(KERNEL_DISPATCH_FEATURE, SeqCst);
        fields.ring.store(ring.as_ptr() as u64, SeqCst);
        fields.doorbell.store(std::ptr::from_ref::<Signal>(&doorbell) as u64, SeqCst);
        fields.size.store(size.into(), SeqCst);
        fields.id.store(NEXT_ID.fetch_add(1, SeqCst), SeqCst);
        fields.shared_aperture_high.store((SHARED_APERTURE >> 32) as u32, SeqCst);
        fields.private_aperture_high.store((PRIVATE_APERTURE >> 32) as u32, SeqCst);
        Ok(Self { agent, descriptor, ring, doorbell, stopping: AtomicBool::new(false), on_error })
    }

    fn address(&self) -> u64 {
        self.descriptor.as_ptr() as u64
    }

    fn is_stopping(&self) -> bool {
        self.stopping.load(SeqCst)
    }

    /// Runs packets in order until the queue is destroyed. After an error or a page fault, no packet ends.
    fn serve(&self) {
        for (index, slot) in (0..).zip(self.ring.iter().cycle()) {
            self.doorbell.wait(None, |rung| self.is_stopping() || (rung >= index as i64 && slot.is_filled()));
            if self.is_stopping() || fault::has_stopped_queues() {
                return;
            }
            let (start_time, done) = (system::now(), slot.completion_signal().map(Retained::new));
            if let Err(status) = self.execute(slot.read(), index) {
                match self.on_error {
                    (Some(callback), data) => callback(status, &self.descriptor[0], data),
                    (None, _) => std::process::abort(),
                }
                return;
            }
            if fault::has_stopped_queues() {
                return;
            }
            slot.clear();
            self.descriptor[0].read_index.store(index + 1, SeqCst);
            if let Some(done) = done {
                done.complete(start_time);
            }
        }
    }

    fn execute(&self, packet: Packet, index: u64) -> Result {
        match packet {
            Packet::Dispatch(dispatch) => {
                let gpu = dispatch::Gpu { agent: self.agent, stopping: &self.stopping, poller: Default::default() };
                gpu.run(&Dispatch { queue_address: self.address(), dispatch_id: index, ..dispatch })?;
            }
            Packet::Barrier(signals) => {
                signals.into_iter().for_each(|signal| self.wait_for(signal, |value| value == 0))
            }
            Packet::BarrierValue { signal, mask, condition, operand } => {
                self.wait_for(signal, |value| condition.holds(value & mask, operand));
            }
            Packet::Unknown { header } => {
                report(format_args!("unknown packet with header {header:#010x}"));
                return Err(Status::INVALID_PACKET_FORMAT);
            }
        }
        Ok(())
    }

    fn wait_for(&self, signal: Handle, done: impl Fn(i64) -> bool) {
        let Some(signal) = signal.map(Retained::new) else { return };
        while !done(signal.wait(Some(STOP_CHECK_INTERVAL), &done)) && !self.is_stopping() {}
    }
}

/// A new thread inherits its creator's rounding and denormal modes, which must not reach kernels.
fn reset_floating_point_modes() {
    unsafe extern "C" {
        fn fesetenv(environment: isize) -> i32;
    }
    const FE_DFL_ENV: isize = -1;
    // SAFETY: this selects the default environment, which Rust code assumes.
    unsafe { fesetenv(FE_DFL_ENV) };
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_create(
    agent: Agent,
    size: u32,
    kind: u32,
    on_error: ErrorCallback,
    data: UserData,
    _private_segment_size: u32,
    _group_segment_size: u32,
    created: Out<u64>,
) -> Status {
    call(|| {
        let hardware_queues = Model::of(agent.gpu()?.arch).hardware_queues;
        if !size.is_power_of_two() {
            return Err(Status::INVALID_ARGUMENT);
        }
        let queue = Arc::new(Queue::new(agent, size, kind, (on_error, data))?);
        created.put(queue.address())?;
        let served = queue.clone();
        system::spawn("mock-queue", move || {
            reset_floating_point_modes();
            served.serve();
        })?;
        let mut queues = QUEUES.lock();
        queues.insert(queue.address(), queue);
        if queues.values().filter(|queue| queue.agent == agent).count() > hardware_queues {
            static WARNING: Once = Once::new();
            WARNING.call_once(|| {
                report(format_args!(
                    "more queues than the GPU's {hardware_queues}; a real one would make them take turns"
                ));
            });
        }
        Ok(())
    })
}

/// Does not wait: the queue's thread frees it on the way out.
#[unsafe(no_mangle)]
extern "C" fn hsa_queue_destroy(address: u64) -> Status {
    call(|| {
        let queue = QUEUES.lock().remove(&address).ok_or(Status::INVALID_QUEUE)?;
        queue.stopping.store(true, SeqCst);
        queue.doorbell.notify();
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_add_write_index_screlease(queue: &Descriptor, count: u64) -> u64 {
    queue.write_index.fetch_add(count, SeqCst)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_load_write_index_relaxed(queue: &Descriptor) -> u64 {
    queue.write_index.load(SeqCst)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_load_read_index_relaxed(queue: &Descriptor) -> u64 {
    queue.read_index.load(SeqCst)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_load_read_index_scacquire(queue: &Descriptor) -> u64 {
    queue.read_index.load(SeqCst)
}
