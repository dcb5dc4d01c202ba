//! Serves the bridge, through which our other libraries reach all that the driver holds.

use std::panic::{AssertUnwindSafe, catch_unwind};

use cuhip_boundary::{Library, Symbol};
use cuhip_bridge::table::{Bytes, Reply, Table, Traced, VERSION, Work};
use cuhip_host::environment;

use crate::context::{primary, stack};
use crate::prelude::*;
use crate::{capture, logs, process, stream, trace};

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
    current_context,
    on_stream,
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

extern "C" fn begin_trace(_symbol: Bytes) -> bool {
    guarded(trace::begin)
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

extern "C" fn open(soname: Bytes, why: Reply) -> *mut c_void {
    let mut handle = std::ptr::null_mut();
    served(Needs::Nothing, why, |_| {
        let opened =
            cuhip_rocm::open_beside_hip(soname.text()).map_err(|error| Error::unsupported(error.to_string()))?;
        handle = libloading::os::unix::Library::from(opened).into_raw();
        Ok(())
    });
    handle
}

extern "C" fn current_context(context: &mut CUcontext, why: Reply) -> CUresult {
    served(Needs::Nothing, why, |call| {
        process::init(call, 0)?;
        call.thread.admit()?;
        if call.thread.current().is_none() {
            // SAFETY: the pointer comes from a reference.
            primary::retain(call, unsafe { Out::new(context) }, 0)?;
            stack::push(call, *context)?;
        }
        *context = call.context()?.handle;
        Ok(())
    })
}

extern "C" fn on_stream(context: CUcontext, stream: CUstream, work: Work, why: Reply) -> CUresult {
    served(Needs::Init, why, |call| {
        if call.thread.current().is_some_and(|current| current.handle == context) {
            return in_current_context(call, stream, work);
        }
        stack::push(call, context)?;
        let result = in_current_context(call, stream, work);
        stack::pop(call, Out::default()).and(result)
    })
}

fn in_current_context(call: &Call, stream: CUstream, work: Work) -> Result {
    let (context, stream) = (call.context()?, stream::resolve(call, stream)?);
    if stream.context().device.hip != context.device.hip {
        return Err(Error::new(CUDA_ERROR_INVALID_HANDLE, "the stream is on another GPU than the library's handle"));
    }
    if capture::is_any_active() && capture::intercept(stream.hip())?.is_some() {
        return capture::refuse(&stream, "a call of AMD's library cannot be captured");
    }
    work.run(stream.hip().0);
    context.check()
}
