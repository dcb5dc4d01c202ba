//! The driver's side of the C boundary: the state that a call checks before its body runs.

use std::cell::Ref;
use std::panic::{AssertUnwindSafe, catch_unwind};

use cuhip_boundary::trace::{Arguments, status_name};
use cuhip_boundary::{Library, Symbol};

use crate::prelude::*;
use crate::thread::{self, Thread};
use crate::{export_table, logs, trace};

cuhip_boundary::api!(Call);
cuhip_boundary::passed_as_it_is!(hipFunction_t, hipGraph_t, hipGraphExec_t, hipGraphNode_t, hipMemPool_t, hipStream_t);

/// The state that must exist before a call does anything.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Needs {
    #[default]
    Nothing,
    Init,
    /// No context, or one such as the next needs.
    NoBadContext,
    /// A current context that is neither destroyed nor broken by a kernel's fault.
    Context,
}

/// One call in progress.
pub struct Call<'a> {
    pub thread: &'a Thread,
    /// Whether the symbol is a `_ptsz` or `_ptds` one, for which the null stream is the per-thread stream.
    pub per_thread: bool,
}

impl<'a> Call<'a> {
    /// The current context, checked, and with its device selected in HIP.
    #[inline(always)]
    pub fn context(&self) -> Result<Ref<'a, Arc<Context>>> {
        let context = self.thread.current().ok_or_else(no_context)?;
        context.activate(self)?;
        Ok(context)
    }
}

#[cold]
pub fn no_context() -> Error {
    Error::new(CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context")
}

impl Library for Api {
    type Call<'a> = Call<'a>;
    type Needs = Needs;

    #[inline(always)]
    fn run(Symbol { per_thread, needs, .. }: Symbol<Needs>, body: impl FnOnce(&Call) -> Result) -> Result {
        thread::with(move |thread| {
            thread.visit(move || {
                let call = Call { thread, per_thread };
                if needs != Needs::Nothing {
                    thread.admit()?;
                }
                if needs == Needs::Context || needs == Needs::NoBadContext && thread.current().is_some() {
                    call.context()?;
                }
                body(&call)
            })
        })
    }

    #[inline]
    fn report(symbol: &str, error: &Error) {
        logs::report(symbol, export_table::explain(symbol, error).as_ref().unwrap_or(error));
    }

    #[inline(always)]
    fn begin_trace(symbol: &'static str) -> bool {
        trace::begin(symbol)
    }

    #[cold]
    fn end_trace(symbol: &'static str, arguments: Arguments, result: CUresult) {
        trace::end(symbol, &arguments.describe::<Api>(), &status_name::<Api>(result));
    }
}

/// Frees things outside any exported call, as safely as inside one. After a fork or at exit, they are leaked instead.
pub fn tidy_up(work: impl FnOnce()) {
    thread::with(|thread| {
        thread.visit(|| match thread.admit() {
            // The panic hook has printed the message and its place.
            Ok(()) => drop(catch_unwind(AssertUnwindSafe(work))),
            Err(_) => std::mem::forget(work),
        });
    });
}
