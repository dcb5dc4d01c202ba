//! The runtime's side of the C boundary: each thread's state, and what a call sets up before its body runs.

use std::cell::Cell;
use std::mem::ManuallyDrop;

use cuhip_boundary::trace::Arguments;
use cuhip_boundary::{Library, Symbol};

use crate::launch::Configurations;
use crate::prelude::*;
use crate::{context, error};

cuhip_boundary::api!(Call);
cuhip_boundary::passed_as_it_is!(CUcontext, CUfunction, CUkernel, CUmemLocation, CUarray, CUmipmappedArray);
cuhip_boundary::passed_as_it_is!(CUstreamCallback, CUlogsCallback);

/// The state that must exist before a call does anything.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Needs {
    #[default]
    Nothing,
    /// Nothing, and its result does not become the last error.
    NoRecord,
    Init,
    Context,
}

pub struct Thread {
    pub last_error: Cell<cudaError_t>,
    /// The device to use while no context is current.
    pub device: Cell<i32>,
    /// The id of the context that was current at the last call, or 0.
    pub context_id: Cell<u64>,
    pub configurations: Configurations,
}

thread_local! {
    // Without a destructor it is still there for exit handlers and the program's own thread destructors.
    static THREAD: ManuallyDrop<Thread> = const {
        ManuallyDrop::new(Thread {
            last_error: Cell::new(cudaSuccess),
            device: Cell::new(0),
            context_id: Cell::new(0),
            configurations: Configurations::new(),
        })
    };
}

/// One call in progress.
pub struct Call<'a> {
    pub thread: &'a Thread,
    /// Whether the symbol is a `_ptsz` or `_ptds` one, for which the null stream is the per-thread stream.
    pub per_thread: bool,
}

impl Call<'_> {
    /// The handle that means the same to the driver's plain symbols.
    #[inline]
    pub fn stream(&self, given: CUstream) -> CUstream {
        if self.per_thread && given == CUstream::NULL { CU_STREAM_PER_THREAD } else { given }
    }
}

/// What a function of the driver writes.
#[inline]
pub fn ask<T: Default>(question: impl FnOnce(*mut T) -> Result) -> Result<T> {
    let mut answer = T::default();
    question(&raw mut answer).map(|()| answer)
}

/// For a null output that the driver would answer with another code.
pub fn check_output<T: Copy>(_: &Call, out: Out<T>) -> Result {
    out.check()
}

/// Registration and the halves of `<<<>>>` would swamp a trace. Leaving them out also keeps them from loading the driver.
#[inline(always)]
fn is_bookkeeping(symbol: &str) -> bool {
    matches!(symbol.as_bytes(), [b'_', b'_', _, _, _, _, b'R' | b'U' | b'P', ..])
}

impl Library for Api {
    type Call<'a> = Call<'a>;
    type Needs = Needs;

    #[inline(always)]
    fn run(Symbol { per_thread, needs, .. }: Symbol<Needs>, body: impl FnOnce(&Call) -> Result) -> Result {
        // SAFETY: the value is never dropped, and the reference cannot leave this thread.
        let call = Call { thread: unsafe { &*THREAD.with(|thread| &raw const **thread) }, per_thread };
        let ready = match needs {
            Needs::Nothing | Needs::NoRecord => Ok(()),
            Needs::Init => context::start().map(drop),
            Needs::Context => context::bind(&call),
        };
        let result = ready.and_then(|()| body(&call));
        match &result {
            Err(error) if needs != Needs::NoRecord && error.code != cudaErrorNotReady => {
                call.thread.last_error.set(error.code);
            }
            _ => {}
        }
        result
    }

    #[inline]
    fn report(symbol: &str, error: &Error) {
        if error.code != cudaErrorNotReady && error.reason != error::REPORTED_BEFORE {
            cuhip_bridge::report(symbol, error);
        }
    }

    #[inline(always)]
    fn begin_trace(symbol: &'static str) -> bool {
        !is_bookkeeping(symbol) && cuhip_bridge::trace::begin(symbol)
    }

    #[inline(always)]
    fn end_trace(symbol: &'static str, arguments: Arguments, result: u32) {
        cuhip_bridge::trace::end::<Self>(symbol, arguments, result);
    }
}
