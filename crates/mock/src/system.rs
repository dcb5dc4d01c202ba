//! Start-up, the clock, and queries about the whole system.

use std::ffi::c_char;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Once};
use std::time::Instant;

use crate::abi::{AttributeOut, Out, Result, Status, call, report, unknown_attribute};
use crate::{config, loader};

pub const NANOSECONDS_PER_SECOND: u64 = 1_000_000_000;

static FORKED: AtomicBool = AtomicBool::new(false);

/// Whether this is a child forked after `hsa_init`. It has none of our threads and shares its parent's device memory,
/// so it must neither wait nor free.
pub fn is_forked() -> bool {
    FORKED.load(Ordering::Relaxed)
}

/// The system clock, in nanoseconds.
pub fn now() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    // HIP takes a time of zero for "not yet recorded".
    NANOSECONDS_PER_SECOND + START.elapsed().as_nanos() as u64
}

/// Starts a thread that is never joined, so that nothing can hang at exit.
pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> Result {
    let thread = std::thread::Builder::new().name(name.into()).stack_size(8 << 20);
    thread.spawn(body).map(drop).map_err(|_| Status::OUT_OF_RESOURCES)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_init() -> Status {
    extern "C" fn in_child() {
        FORKED.store(true, Ordering::Relaxed);
    }
    static WATCH_FORKS: Once = Once::new();
    call(|| {
        config::load().map_err(|problem| {
            report(problem);
            Status::OUT_OF_RESOURCES
        })?;
        // SAFETY: the handler only stores a flag, and this library is never unloaded.
        WATCH_FORKS.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_status_string(status: Status, text: Out<*const c_char>) -> Status {
    call(|| text.put(status.text().as_ptr()))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_system_get_info(attribute: u32, value: AttributeOut) -> Status {
    const TIMESTAMP: u32 = 2;
    const TIMESTAMP_FREQUENCY: u32 = 3;
    const SVM_SUPPORTED: u32 = 0x201;
    const SVM_ACCESSIBLE_BY_DEFAULT: u32 = 0x202;
    const DMABUF_SUPPORTED: u32 = 0x204;
    const VIRTUAL_MEMORY_SUPPORTED: u32 = 0x205;
    call(|| match attribute {
        TIMESTAMP => value.put(now()),
        TIMESTAMP_FREQUENCY => value.put(NANOSECONDS_PER_SECOND),
        SVM_SUPPORTED => value.put(config::get().machine.has_svm),
        SVM_ACCESSIBLE_BY_DEFAULT | DMABUF_SUPPORTED => value.put(false),
        VIRTUAL_MEMORY_SUPPORTED => value.put(true),
        _ => unknown_attribute("system", attribute),
    })
}

/// Fills the first entry of the loader's table, which is the only one that HIP uses.
#[unsafe(no_mangle)]
extern "C" fn hsa_system_get_major_extension_table(
    extension: u16,
    _major: u16,
    _: usize,
    table: AttributeOut,
) -> Status {
    const AMD_LOADER: u16 = 0x201;
    call(|| match extension {
        AMD_LOADER => table.put(loader::query_host_address as extern "C" fn(_, _) -> _),
        _ => Err(Status::INVALID_ARGUMENT),
    })
}
