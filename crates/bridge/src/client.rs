//! Finds the driver, and passes the log and compiles on to it.

use std::ffi::c_char;
use std::io::Write;
use std::sync::{LazyLock, Once};

use cuhip_abi::{CUDA_VERSION, CUresult};
use cuhip_boundary::{Error, Status};
use libloading::os::unix::Library;

use crate::table::{Bytes, NAME, Reply, Table, VERSION};

/// The loader gives the one that the process has, or else follows our run path to the one that we came with.
const DRIVER: &str = "libcuda.so.1";

pub(crate) struct Driver {
    pub library: Library,
    pub table: &'static Table,
}

static FOUND: LazyLock<Result<Driver, String>> = LazyLock::new(connect);

#[inline(always)]
pub(crate) fn driver() -> Result<&'static Driver, &'static str> {
    #[cold]
    fn first() -> Result<&'static Driver, &'static str> {
        FOUND.as_ref().map_err(String::as_str)
    }
    if let Some(Ok(driver)) = LazyLock::get(&FOUND) { Ok(driver) } else { first() }
}

fn connect() -> Result<Driver, String> {
    type Lookup = unsafe extern "C" fn(*const c_char, *mut *const Table, i32, u64, *mut u32) -> CUresult;
    let advice = |problem: &dyn std::fmt::Display| format!("{problem}. Start the program with `cuhip run --`");
    // SAFETY: loading a CUDA driver needs nothing of the caller, the lookup has this type, and ours is never unloaded.
    // Every version of the table starts with its version and size.
    let (library, table) = unsafe {
        let (library, mut address) = (Library::new(DRIVER).map_err(|error| advice(&error))?, std::ptr::null());
        let lookup = library.get::<Lookup>(b"cuGetProcAddress_v2\0").map_err(|error| advice(&error))?;
        lookup(NAME.as_ptr(), &mut address, CUDA_VERSION as i32, 0, std::ptr::null_mut());
        let fits = !address.is_null() && (*address).version == VERSION && (*address).size >= size_of::<Table>();
        (library, fits.then(|| &*address))
    };
    let table =
        table.ok_or_else(|| advice(&format!("this process's {DRIVER} is not the one that came with this library")))?;
    if log::set_logger(&Forwarder).is_ok() {
        log::set_max_level(log::LevelFilter::iter().nth((table.log_level)()).unwrap_or(log::LevelFilter::Warn));
    }
    Ok(Driver { library, table })
}

struct Forwarder;

impl log::Log for Forwarder {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        if let Ok(driver) = driver() {
            (driver.table.log)(record.level() as usize, Bytes::of(&record.args().to_string()));
        }
    }

    fn flush(&self) {}
}

/// Says why `symbol` failed.
#[cold]
pub fn report<S: Status>(symbol: &str, error: &Error<S>) {
    static SAID_ALONE: Once = Once::new();
    let message = format!("{symbol}: {error}");
    match driver() {
        Ok(driver) => (driver.table.report)(Bytes::of(&message), error.is_loud),
        Err(_) if error.is_loud => SAID_ALONE.call_once(|| drop(writeln!(std::io::stderr(), "cuhip: {message}"))),
        Err(_) => {}
    }
}

/// Has the driver's compilers do a job of `cuhip_jit`, and gives the reply.
pub fn compile(job: &[u8]) -> Result<Vec<u8>, &'static str> {
    let mut reply = Vec::new();
    (driver()?.table.compile)(Bytes::new(job), Reply::to(&mut reply));
    Ok(reply)
}

/// What [`keep`] has put into the disk cache under `name`, in this process or another. Empty if it is not there.
pub fn recall(name: &str) -> Vec<u8> {
    let mut reply = Vec::new();
    if let Ok(driver) = driver() {
        (driver.table.recall)(Bytes::of(name), Reply::to(&mut reply));
    }
    reply
}

/// Puts code that AMD's library has compiled into the disk cache, if there is one.
pub fn keep(name: &str, bytes: &[u8]) {
    if let Ok(driver) = driver() {
        (driver.table.keep)(Bytes::of(name), Bytes::new(bytes));
    }
}
