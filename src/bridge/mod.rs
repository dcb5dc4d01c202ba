//! Serves the bridge, through which our other libraries reach all that the driver holds.

mod captured;
mod gpu;
mod scratch;

use std::panic::{AssertUnwindSafe, catch_unwind};

use cuhip_boundary::{Library, Symbol};
use cuhip_bridge::table::{Bytes, Reply, Table, Traced, VERSION};
use cuhip_host::environment;

use crate::prelude::*;
use crate::{logs, trace};

pub static TABLE: Table = Table {
    version: VERSION,
    size: size_of::<Table>(),
    log_level,
    log,
    report,
    may_trace: &trace::MAY_BE_ON,
    begin_trace,
    end_trace,
    trace_backend,
    compile,
    open,
    current_context: gpu::current_context,
    on_device: gpu::on_device,
    at_end: gpu::at_end,
    on_stream: gpu::on_stream,
    scratch: gpu::scratch,
    launch: gpu::launch,
    recall,
    keep,
};

/// The panic hook has printed the message and its place.
fn guarded<T: Default>(body: impl FnOnce() -> T) -> T {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_default()
}

/// Runs as an exported function does, but leaves it to the library to report a failure.
#[inline(always)]
fn served(needs: Needs, why: Reply, body: impl FnOnce(&Call) -> Result) -> CUresult {
    match catch_unwind(AssertUnwindSafe(|| Api::run(Symbol::new("", needs), body))) {
        Ok(Ok(())) => CUDA_SUCCESS,
        Ok(Err(error)) => {
            why.send(error.to_string().as_bytes());
            error.code
        }
        Err(_) => CUDA_ERROR_UNKNOWN,
    }
}

extern "C" fn log_level() -> usize {
    guarded(environment::start_logging);
    log::max_level() as usize
}

extern "C" fn log(level: usize, message: Bytes) {
    let level = log::Level::iter().find(|&known| known as usize == level).unwrap_or(log::Level::Warn);
    guarded(|| log::log!(level, "{}", message.text()));
}

extern "C" fn report(message: Bytes, is_loud: bool) {
    guarded(|| logs::record(message.text().to_owned(), is_loud));
}

extern "C" fn begin_trace(symbol: Bytes) -> bool {
    guarded(|| trace::begin(symbol.text()))
}

fn arguments<'a>(call: &Traced<'a>) -> Vec<trace::Described<'a>> {
    call.arguments.get().iter().map(|[name, value]| (name.text(), value.text().to_owned())).collect()
}

extern "C" fn end_trace(call: &Traced) {
    guarded(|| trace::end(call.name.text(), &arguments(call), call.result.text()));
}

extern "C" fn trace_backend(call: &Traced) {
    guarded(|| trace::backend_call(call.name.text(), &arguments(call), call.result.text()));
}

extern "C" fn compile(job: Bytes, reply: Reply) {
    reply.send(&guarded(|| cuhip_jit::serve_job(job.get())));
}

extern "C" fn recall(name: Bytes, reply: Reply) {
    reply.send(&guarded(|| cuhip_jit::cache::recall(name.text())).unwrap_or_default());
}

extern "C" fn keep(name: Bytes, bytes: Bytes) {
    guarded(|| cuhip_jit::cache::keep(name.text(), bytes.get()));
}

extern "C" fn open(soname: Bytes, why: Reply) -> *mut c_void {
    let mut handle = std::ptr::null_mut();
    served(Needs::Nothing, why, |_| {
        let opened =
            cuhip_rocm::open_beside_hip(soname.text()).map_err(|error| Error::unsupported(error.to_string()))?;
        handle = libloading::os::unix::Library::from(opened).into_raw();
        // Before `cuInit`, that call does this.
        if crate::readiness::check().is_ok() {
            cuhip_host::guest::with_room(cuhip_rocm::resident::spare_from_exit);
        }
        Ok(())
    });
    handle
}
