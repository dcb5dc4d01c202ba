//! What every exported function does around its body: check the state, stop panics, trace, and report failure.

use std::cell::Ref;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::prelude::*;
use crate::thread::{self, Thread};
use crate::{logs, trace};

/// The state that must exist before a call does anything.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Needs {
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

/// What is fixed about an exported symbol.
pub struct Symbol {
    name: &'static str,
    per_thread: bool,
    needs: Needs,
}

impl Symbol {
    pub const fn new(name: &'static str, needs: Needs) -> Self {
        Self { name, per_thread: matches!(name.as_bytes(), [.., b'_', b'p', b't', _, _]), needs }
    }
}

/// `trace` records the call with its result. `symbol` is a closure so that it stays a constant inside `catch_unwind`.
#[inline(always)]
pub fn enter(
    symbol: impl Fn() -> Symbol,
    trace: impl FnOnce(CUresult),
    body: impl FnOnce(&Call) -> Result,
) -> CUresult {
    let outcome = catch_unwind(AssertUnwindSafe(move || {
        let Symbol { name, per_thread, needs } = symbol();
        let is_traced = trace::begin();
        let result = thread::with(move |thread| {
            thread.activity.inside(move || {
                let call = Call { thread, per_thread };
                if needs != Needs::Nothing {
                    thread.admit()?;
                }
                if needs == Needs::Context || needs == Needs::NoBadContext && thread.current().is_some() {
                    call.context()?;
                }
                body(&call)
            })
        });
        let result = result.map_or_else(|error| logs::report(name, &error), |()| CUDA_SUCCESS);
        if is_traced {
            trace(result);
        }
        result
    }));
    // The panic hook has printed the message and its place.
    outcome.unwrap_or(CUDA_ERROR_UNKNOWN)
}

/// Frees things outside any exported call, as safely as inside one. Once HIP may be gone, they are leaked instead.
pub fn tidy_up(work: impl FnOnce()) {
    thread::with(|thread| {
        thread.activity.inside(|| match thread.admit() {
            // The panic hook has printed the message and its place.
            Ok(()) => drop(catch_unwind(AssertUnwindSafe(work))),
            Err(_) => std::mem::forget(work),
        });
    });
}

/// Exports `body` under each of the symbols.
macro_rules! export {
    ([$($symbol:ident),+] $parameters:tt $needs:path, |$call:ident| $body:block) => {
        $(export!(@one $symbol $parameters $needs, |$call| $body);)+
    };
    (@one $symbol:ident ($($parameter:ident: $ty:ty),*) $needs:path, |$call:ident| $body:block) => {
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $symbol($($parameter: $ty),*) -> CUresult {
            const SYMBOL: &str = stringify!($symbol);
            // SAFETY: CUDA's documentation binds the caller to pass valid pointers. Handles are checked.
            let body = move |$call: &Call| unsafe { $body };
            let trace = move |result| $crate::trace::end(SYMBOL, $crate::trace::arguments!($($parameter: $ty),*), result);
            $crate::call::enter(|| const { $crate::call::Symbol::new(SYMBOL, $needs) }, trace, body)
        }
    };
}

/// Exports symbols that only say why they do not work. They read no argument, so they declare none.
macro_rules! refuse {
    ([$($symbol:ident),+] $reason:literal) => {
        refuse!([$($symbol),+] $reason, Error::unsupported);
    };
    ([$($symbol:ident),+] $reason:literal, $refusal:path) => {
        export!([$($symbol),+] () Needs::Nothing, |_call| { Err($refusal($reason)) });
    };
}

pub(crate) use {export, refuse};
