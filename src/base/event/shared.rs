//! The state of an event that several processes use, in a page of shared memory.
//!
//! HIP's own shared events can be seen to have happened before they have. Here each record takes the next number, and
//! its stream writes that to the page when it gets there. The kernel frees the page when its last user has gone.

#![expect(unsafe_code, reason = "it attaches shared memory, and gives HIP addresses in it")]

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::time::Duration;

use once_cell::sync::Lazy;

use crate::device::Device;
use crate::prelude::*;
use crate::{background, readiness, thread};

const MAGIC: u64 = u64::from_le_bytes(*b"cuhipev1");
/// Records in different streams end in any order, so each has a slot. These fill the page.
const SLOTS: u64 = 510;
const POLLING_PAUSE: Duration = Duration::from_micros(50);

/// Processes in two containers can have one id, so this is random.
static THIS_PROCESS: Lazy<u64> = Lazy::new(|| RandomState::new().hash_one(MAGIC));

#[repr(C)]
struct Page {
    /// Tells the page from a later one with the same id.
    key: AtomicU64,
    last_record: AtomicU64,
    reached: [AtomicU64; SLOTS as usize],
}

pub struct Shared {
    id: i32,
    page: &'static Page,
    /// Set once the GPU can reach the page.
    device: Option<&'static Device>,
}

fn system_error(what: &str) -> Error {
    Error::new(CUDA_ERROR_OPERATING_SYSTEM, format!("{what}: {}", std::io::Error::last_os_error())).loud()
}

impl Shared {
    pub fn new(device: &'static Device) -> Result<Self> {
        // SAFETY: the call takes no pointer.
        let id = unsafe { libc::shmget(libc::IPC_PRIVATE, size_of::<Page>(), 0o600) };
        let shared = Self::attach(id).ok_or_else(|| system_error("no memory could be shared for the event"));
        // SAFETY: the command reads no pointer. Linux lets others attach for as long as anybody is attached.
        unsafe { libc::shmctl(id, libc::IPC_RMID, std::ptr::null_mut()) };
        let shared = shared?;
        shared.page.key.store(RandomState::new().hash_one(id), Release);
        shared.register(device)
    }

    pub fn open(device: &'static Device, handle: CUipcEventHandle) -> Result<Self> {
        let [magic, id, key, exporter, ..]: [u64; 8] = bytemuck::cast(handle.reserved);
        if magic != MAGIC {
            return Err(Error::new(CUDA_ERROR_MAP_FAILED, "the handle is not one that cuIpcGetEventHandle gave"));
        }
        if exporter == *THIS_PROCESS {
            return Err(Error::new(CUDA_ERROR_INVALID_CONTEXT, "a process cannot open its own event"));
        }
        let shared = Self::attach(id as i32).filter(|shared| shared.page.key.load(Acquire) == key);
        let gone = "the event has been destroyed, or belongs to another user or IPC namespace";
        shared.ok_or(Error::new(CUDA_ERROR_INVALID_HANDLE, gone))?.register(device)
    }

    fn attach(id: i32) -> Option<Self> {
        // SAFETY: the kernel chooses the address.
        let start = unsafe { libc::shmat(id, std::ptr::null(), 0) };
        // SAFETY: a segment has at least one page, any bytes are valid, and it stays attached until `drop`.
        (start as isize != -1).then(|| Self { id, page: unsafe { &*start.cast() }, device: None })
    }

    fn register(mut self, device: &'static Device) -> Result<Self> {
        let flags = hipHostRegisterPortable | hipHostRegisterMapped;
        // SAFETY: the page is attached.
        unsafe { hipHostRegister(self.start() as _, size_of::<Page>(), flags)? };
        self.device = Some(device);
        Ok(self)
    }

    fn start(&self) -> usize {
        std::ptr::from_ref(self.page) as usize
    }

    pub fn handle(&self) -> CUipcEventHandle {
        let key = self.page.key.load(Acquire);
        CUipcEventHandle { reserved: bytemuck::cast([MAGIC, self.id as u64, key, *THIS_PROCESS, 0, 0, 0, 0]) }
    }

    fn slot(&self, record: u64) -> &AtomicU64 {
        &self.page.reached[(record % SLOTS) as usize]
    }

    fn has_reached(&self, record: u64) -> bool {
        self.slot(record).load(Acquire) >= record
    }

    /// Where the selected device sees a record's slot.
    fn on_device(&self, record: u64) -> Result<*mut c_void> {
        let start = safe::device_pointer(self.start() as _, 0)?;
        Ok(start.wrapping_byte_add(self.slot(record).as_ptr() as usize - self.start()))
    }

    fn hold_up_for(&self, record: u64, stream: LiveStream) -> Result {
        if self.has_reached(record) {
            return Ok(());
        }
        background::expect_hold_ups();
        // SAFETY: the stream is live, and the page stays registered until the device has finished.
        unsafe { hipStreamWaitValue64(stream.raw(), self.on_device(record)?, record, hipStreamWaitValueGte, u64::MAX) }
    }

    #[cold]
    pub fn record(&self, stream: LiveStream) -> Result {
        let record = self.page.last_record.fetch_add(1, AcqRel) + 1;
        // A slot's number must never fall, so its last record ends first.
        let queued = self.hold_up_for(record.saturating_sub(SLOTS), stream).and_then(|()| {
            // SAFETY: as in `hold_up_for`.
            unsafe { hipStreamWriteValue64(stream.raw(), self.on_device(record)?, record, 0) }
        });
        queued.inspect_err(|_| _ = self.slot(record).fetch_max(record, Release))
    }

    #[cold]
    pub fn hold_up(&self, stream: LiveStream) -> Result {
        self.hold_up_for(self.page.last_record.load(Acquire), stream)
    }

    #[cold]
    pub fn query(&self) -> Result {
        let has_happened = self.has_reached(self.page.last_record.load(Acquire));
        if has_happened { Ok(()) } else { Err(Error::new(CUDA_ERROR_NOT_READY, "the event has not happened")) }
    }

    pub fn synchronize(&self, context: &Context) -> Result {
        let record = self.page.last_record.load(Acquire);
        while !self.has_reached(record) {
            readiness::check().and_then(|()| context.check())?;
            std::thread::sleep(POLLING_PAUSE);
        }
        Ok(())
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let start = self.start();
        // SAFETY: nothing refers to the page any more.
        let detach = move || _ = unsafe { libc::shmdt(start as _) };
        let Some(device) = self.device else { return detach() };
        background::run(move || {
            // SAFETY: the page is registered. HIP first waits for the work that may use it.
            match thread::with(|thread| thread.select(device)).and_then(|()| unsafe { hipHostUnregister(start as _) }) {
                Ok(()) => detach(),
                Err(error) => log::debug!("a shared event could not be freed: {error}"),
            }
        });
    }
}
