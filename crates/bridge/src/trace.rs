//! Puts a library's calls into the driver's trace.

use std::sync::atomic::Ordering::Relaxed;

use cuhip_boundary::Status;
use cuhip_boundary::trace::{Arguments, constant_name, status_name};

use crate::client::driver;
use crate::table::{Bytes, Slice, Table, Traced};

#[inline(always)]
fn table_if_on() -> Option<&'static Table> {
    driver().ok().map(|driver| driver.table).filter(|table| table.may_trace.load(Relaxed))
}

/// Whether a trace may be kept.
#[inline]
pub fn is_on() -> bool {
    table_if_on().is_some()
}

/// Whether this call is traced, in which case [`end`] must follow.
#[inline]
pub fn begin(symbol: &str) -> bool {
    table_if_on().is_some_and(|table| (table.begin_trace)(Bytes::of(symbol)))
}

/// Records the call with its result.
#[cold]
#[inline(never)]
pub fn end<S: Status>(symbol: &str, arguments: Arguments, result: u32) {
    send(|table| table.end_trace, symbol, &arguments.describe::<S>(), &status_name::<S>(result));
}

/// Records a call of AMD's library, whose result is of the enum `status`.
#[cold]
#[inline(never)]
pub fn backend<S: Status>(name: &str, arguments: Arguments, status: &str, result: u32) {
    send(|table| table.trace_backend, name, &arguments.describe::<S>(), &constant_name::<S>(status, result.into()));
}

fn send(entry: fn(&Table) -> extern "C" fn(&Traced), name: &str, arguments: &[(&str, String)], result: &str) {
    let arguments: Vec<_> = arguments.iter().map(|(name, value)| [Bytes::of(name), Bytes::of(value)]).collect();
    if let Ok(driver) = driver() {
        entry(driver.table)(&Traced {
            name: Bytes::of(name),
            arguments: Slice::new(&arguments),
            result: Bytes::of(result),
        });
    }
}
