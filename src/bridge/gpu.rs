//! Gives a library the device and the stream that the program means.

#![expect(unsafe_code, reason = "other libraries call it with pointers")]

use std::cell::RefCell;

use cuhip_bridge::table::{self, Home, Queue, Reply, Work};

use super::scratch::Loans;
use super::{captured, served};
use crate::context::{primary, stack};
use crate::launch::{Arguments, Launch, Shape};
use crate::prelude::*;
use crate::stream::Resolved;
use crate::{capture, context, graph, hip, module, process, stream};

pub trait Lender {
    /// The address of memory for the call's work. The device must be selected.
    fn take(&self, context: &Context, bytes: usize) -> Result<u64>;
}

/// What stands behind a `Queue`.
pub struct Visit<'a> {
    pub context: &'a Arc<Context>,
    pub stream: LiveStream<'a>,
    pub loans: &'a dyn Lender,
}

impl Visit<'_> {
    /// Says whether the work succeeded.
    pub fn run(&self, work: &mut Work) -> bool {
        // SAFETY: `of` reads the pointer as this type, and the queue does not outlive the call.
        run_work(work, &unsafe { Queue::new(self.stream.raw().0, std::ptr::from_ref(self).cast()) })
    }

    fn of(queue: &Queue) -> Result<&Visit<'_>> {
        // SAFETY: a queue holds null, or comes from `run`, which is still running.
        unsafe { queue.state().cast::<Visit>().as_ref() }.ok_or(Error::invalid_value("this work has no stream"))
    }
}

#[inline(always)]
fn run_work(work: &mut Work, queue: &Queue) -> bool {
    hip::forget_last_error();
    let has_succeeded = work.run(queue);
    if !has_succeeded {
        hip::HAS_LAST_ERROR.set(true);
    }
    has_succeeded
}

fn run_without_stream(mut work: Work) {
    // SAFETY: `Visit::of` refuses null.
    run_work(&mut work, &unsafe { Queue::new(0, std::ptr::null()) });
}

pub extern "C" fn current_context(home: &mut Home, why: Reply) -> CUresult {
    served(Needs::Nothing, why, |call| {
        process::init(call, 0)?;
        call.thread.admit()?;
        if call.thread.current().is_none() {
            // SAFETY: the pointer comes from a reference.
            primary::retain(call, unsafe { Out::new(&mut home.context) }, 0)?;
            stack::push(call, home.context)?;
        }
        let context = call.context()?;
        *home = Home { context: context.handle, device: context.device.hip };
        Ok(())
    })
}

pub extern "C" fn on_device(context: CUcontext, work: Work, why: Reply) -> CUresult {
    served(Needs::Init, why, |call| context::named(call, context).map(|_| run_without_stream(work)))
}

pub extern "C" fn at_end(home: Home, work: Work, why: Reply) -> CUresult {
    served(Needs::Init, why, |call| {
        // After a fault HIP may refuse even this, and then nothing can be freed.
        if let refused @ Err(_) = call.thread.select_ordinal(home.device) {
            return context::unless_stopped(refused);
        }
        let waited = context::unless_stopped(safe::synchronize_device());
        run_without_stream(work);
        waited
    })
}

pub extern "C" fn on_stream(context: CUcontext, stream: CUstream, work: Work, why: Reply) -> CUresult {
    served(Needs::Init, why, |call| {
        let is_another = call.thread.current().is_none_or(|current| current.handle != context);
        if is_another {
            stack::push(call, context)?;
        }
        let result = in_current_context(call, stream, work);
        if is_another { stack::pop(call, Out::default()).and(result) } else { result }
    })
}

#[inline(always)]
fn in_current_context(call: &Call, stream: CUstream, mut work: Work) -> Result {
    // The work may enter a stream of another context, so the thread's stack must not stay borrowed.
    let own = RefCell::new(call.context()?.clone());
    let (context, stream) = match stream::resolve(call, stream)? {
        Resolved::Legacy(_) => (own.borrow(), Resolved::Legacy(own.borrow())),
        Resolved::Created(stream) => (own.borrow(), Resolved::Created(stream)),
    };
    if stream.context().device.hip != context.device.hip {
        return Err(Error::new(CUDA_ERROR_INVALID_HANDLE, "the stream is on another GPU than the library's handle"));
    }
    if capture::is_any_active()
        && capture::intercept(stream.hip())?.is_some()
        && let Some(member) = graph::capture::member(stream.hip())
    {
        return captured::run(&member, &mut work);
    }
    Visit { context: stream.context(), stream: stream.live(), loans: &Loans::in_stream(&stream) }.run(&mut work);
    context.check()
}

pub extern "C" fn scratch(queue: &Queue, bytes: usize, address: &mut u64, why: Reply) -> CUresult {
    served(Needs::Nothing, why, |_| {
        let visit = Visit::of(queue)?;
        visit.loans.take(visit.context, bytes).map(|start| *address = start)
    })
}

/// # Safety
/// The parameters must be what the kernel needs.
pub unsafe extern "C" fn launch(queue: &Queue, launch: &table::Launch, why: Reply) -> CUresult {
    served(Needs::Nothing, why, |_| {
        let (visit, parameters) = (Visit::of(queue)?, launch.parameters.get());
        let function = module::builtin(visit.context, launch.ptx.text(), launch.name.text())?;
        let shape = Shape { grid: launch.grid, block: launch.block, shared_bytes: 0 };
        let arguments =
            Arguments::Buffer { data: parameters.as_ptr().cast_mut().cast(), size: size_of_val(parameters) };
        // SAFETY: the caller's promise, and the buffer outlives the launch.
        unsafe { Launch::new(function, shape, arguments) }?.enqueue(visit.stream)
    })
}
