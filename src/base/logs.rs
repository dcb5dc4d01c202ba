//! Where the reason for a failure goes: the terminal, and CUDA's error log (`cuLogs*`).

use std::collections::{HashSet, VecDeque};
use std::ffi::{CString, OsStr};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use cuhip_host::environment;
use once_cell::sync::Lazy;
use parking_lot::Mutex;

use crate::prelude::*;
use crate::{program, readiness};

/// CUDA documents both limits.
const KEPT_MESSAGES: usize = 100;
const MOST_DUMPED_BYTES: usize = 25_600;
/// Bounds the memory that "print once" takes when reasons hold addresses. Past it, old ones may be printed again.
const MOST_REMEMBERED: usize = 4096;

#[derive(Default)]
struct History {
    printed: HashSet<String>,
    recent: VecDeque<String>,
    /// How many messages there have been, which is what an iterator counts.
    total: CUlogIterator,
}

struct Listener {
    handle: CUlogsCallbackHandle,
    callback: program::Listener,
}

static HISTORY: Lazy<Mutex<History>> = Lazy::new(Mutex::default);
static LISTENERS: Table<CUlogsCallbackHandle, Listener> = Table::new(Kind::LogCallback);

/// Says why `symbol` failed, and returns the code.
#[inline]
pub fn report(symbol: &str, error: &Error) -> CUresult {
    if error.code != CUDA_ERROR_NOT_READY {
        record(format!("{symbol}: {error}"), error.is_loud);
    }
    error.code
}

#[cold]
pub fn record(message: String, is_loud: bool) {
    if readiness::is_forked() {
        // Another thread of the parent may have held any of the locks below.
        static HAS_WARNED: AtomicBool = AtomicBool::new(false);
        if is_loud && log::log_enabled!(log::Level::Warn) && !HAS_WARNED.swap(true, Relaxed) {
            let _ = rustix::io::write(rustix::stdio::stderr(), format!("cuhip: {message}\n").as_bytes());
        }
        return;
    }
    environment::start_logging();
    let is_new = {
        let mut history = HISTORY.lock();
        if history.recent.len() == KEPT_MESSAGES {
            history.recent.pop_front();
        }
        history.recent.push_back(format!("{message}\n"));
        history.total = history.total.wrapping_add(1);
        if history.printed.len() == MOST_REMEMBERED {
            history.printed.clear();
        }
        is_loud && history.printed.insert(message.clone())
    };
    log::log!(if is_new { log::Level::Warn } else { log::Level::Info }, "{message}");
    let Ok(text) = CString::new(message) else { return };
    LISTENERS.iter().for_each(|listener| listener.callback.tell(CU_LOG_LEVEL_ERROR, &text));
}

pub fn register(_: &Call, callback: Option<program::Listener>, out: Out<CUlogsCallbackHandle>) -> Result {
    let callback = callback.ok_or(Error::invalid_value("the callback is null"))?;
    out.write_if_given(LISTENERS.insert(|handle| Listener { handle, callback })?.handle);
    Ok(())
}

pub fn unregister(_: &Call, handle: CUlogsCallbackHandle) -> Result {
    LISTENERS.remove(handle).map(drop).ok_or_else(|| LISTENERS.invalid(handle, CUDA_ERROR_INVALID_VALUE))
}

pub fn current(_: &Call, iterator: Out<CUlogIterator>, flags: u32) -> Result {
    require(flags == 0, "the flags must be 0")?;
    iterator.write(HISTORY.lock().total)
}

/// The newest messages since `iterator` that fit in `room` bytes. Moves the iterator to the end.
fn take_since(iterator: Out<CUlogIterator>, flags: u32, mut room: usize) -> Result<String> {
    require(flags == 0, "the flags must be 0")?;
    let history = HISTORY.lock();
    let unseen = iterator.read().map_or(KEPT_MESSAGES, |seen| history.total.wrapping_sub(seen) as usize);
    iterator.write_if_given(history.total);
    let fits = |message: &&String| room.checked_sub(message.len()).map(|left| room = left).is_some();
    let count = history.recent.iter().rev().take(unseen).take_while(fits).count();
    Ok(history.recent.range(history.recent.len() - count..).map(String::as_str).collect())
}

pub fn dump_to_file(_: &Call, iterator: Out<CUlogIterator>, path: In<c_char>, flags: u32) -> Result {
    let path = OsStr::from_bytes(path.text()?.to_bytes());
    let failed = |error| Error::new(CUDA_ERROR_OPERATING_SYSTEM, format!("cannot write {path:?}: {error}"));
    require(flags == 0, "the flags must be 0")?;
    let mut file = cuhip_host::guest::with_room(|| std::fs::File::create(path)).map_err(failed)?;
    file.write_all(take_since(iterator, flags, usize::MAX)?.as_bytes()).map_err(failed)
}

pub fn dump_to_memory(
    _: &Call,
    iterator: Out<CUlogIterator>,
    buffer: Room<c_char>,
    size: Out<usize>,
    flags: u32,
) -> Result {
    buffer.check()?;
    let capacity = size.read()?.min(MOST_DUMPED_BYTES);
    let text = take_since(iterator, flags, capacity.saturating_sub(1))?;
    size.write(buffer.write_text(&text)?)
}
