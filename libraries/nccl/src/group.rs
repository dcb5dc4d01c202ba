//! A thread's open group, and the launch of work in streams.
//!
//! Calls with a stream wait here until the group ends. RCCL then gets them all and launches them, while the driver holds
//! every stream, or records the one that is being captured. Other calls go to RCCL's own group at once.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use backend::hipStream_t;

use crate::communicator::{self, Communicator, Home};
use crate::prelude::*;
use crate::rccl;

type Issue = Box<dyn Fn(backend::ncclComm_t, hipStream_t) -> Result>;

/// One call of RCCL.
pub struct Operation {
    pub communicator: Arc<Communicator>,
    /// None for a call that only has to keep its turn.
    pub stream: Option<CUstream>,
    pub issue: Issue,
}

impl Operation {
    /// The default streams differ from context to context.
    fn lane(&self) -> Option<(CUcontext, CUstream)> {
        self.stream.map(|stream| (self.communicator.home.context, stream))
    }
}

#[derive(Default)]
struct Group {
    operations: Vec<Operation>,
    /// Where RCCL's own group was opened, if it is open.
    opened_in: Option<Arc<Home>>,
    /// The first refusal of an operation, which fails the whole group.
    failure: Option<Error>,
}

thread_local! {
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    static GROUP: RefCell<Group> = RefCell::default();
}

pub fn start(_: &Call) -> Result {
    DEPTH.set(DEPTH.get() + 1);
    Ok(())
}

/// Opens RCCL's group, if the program has one open.
pub fn join(home: &Arc<Home>) -> Result {
    if DEPTH.get() != 0 && GROUP.with_borrow(|group| group.opened_in.is_none()) {
        // SAFETY: it takes nothing.
        unsafe { backend::ncclGroupStart() }?;
        GROUP.with_borrow_mut(|group| group.opened_in = Some(home.clone()));
    }
    Ok(())
}

/// Launches an operation, or adds it to the open group.
pub fn submit(operation: Result<Operation>) -> Result {
    if DEPTH.get() == 0 {
        return launch(&[operation?], &|issue| issue());
    }
    GROUP.with_borrow_mut(|group| match operation {
        Ok(operation) => {
            group.operations.push(operation);
            Ok(())
        }
        Err(error) => Err(error).inspect_err(|error| _ = group.failure.get_or_insert_with(|| error.clone())),
    })
}

pub fn end(_: &Call) -> Result {
    // SAFETY: it takes nothing.
    close(&|| unsafe { backend::ncclGroupEnd() })
}

pub fn simulate_end(_: &Call, estimate: Out<ncclSimInfo_t>) -> Result {
    // SAFETY: the pointer is null or valid, and the structure starts with its size.
    close(&|| unsafe { backend::ncclGroupSimulateEnd(estimate.as_ptr().cast()) })
}

fn close(end_in_rccl: &dyn Fn() -> Result) -> Result {
    DEPTH.set(DEPTH.get().checked_sub(1).ok_or(Error::new(ncclInvalidUsage, "no group is open"))?);
    if DEPTH.get() != 0 {
        return Ok(());
    }
    let Group { operations, opened_in, failure } = GROUP.take();
    let (is_open, goes_on) = (Cell::new(opened_in.is_some()), Cell::new(false));
    let launched = failure.map_or(Ok(()), Err).and_then(|()| {
        launch(&operations, &|issue| {
            if !is_open.replace(false) {
                // SAFETY: it takes nothing.
                unsafe { backend::ncclGroupStart() }?;
            }
            let (issued, ended) = (issue(), end_in_rccl());
            goes_on.set(opened_in.is_some() && ended.is_err() && rccl::is_accepted(&ended));
            issued.and(ended)
        })
    });
    match opened_in {
        Some(home) if is_open.get() => {
            let ended = home.prepare(&mut || {
                is_open.set(false);
                end_in_rccl()
            });
            // A lost context must not leave the thread inside RCCL's group.
            launched.and(if is_open.get() { ended.and(end_in_rccl()) } else { ended })
        }
        _ if goes_on.get() => launched.and(Err(Error::new(ncclInProgress, "RCCL goes on in the background"))),
        _ => launched,
    }
}

/// Runs the closure that issues the operations, with what must come before and after it.
type Bracket<'a> = &'a dyn Fn(&dyn Fn() -> Result) -> Result;

fn launch(operations: &[Operation], bracket: Bracket) -> Result {
    let Some(first) = operations.first() else { return Ok(()) };
    let mut lanes: Vec<&Operation> = Vec::new();
    for operation in operations {
        if operation.stream.is_some() && lanes.iter().all(|known| known.lane() != operation.lane()) {
            lanes.push(operation);
        }
    }
    if lanes.len() > 1 {
        lanes.iter().filter_map(|it| it.lane()).try_for_each(refuse_capture)?;
    }
    let has_run = Cell::new(false);
    let job = |streams: &[hipStream_t]| {
        // The other ranks would be one operation behind for ever.
        if has_run.replace(true) {
            return Err(Error::unsupported("HIP lost its recording of this work, which RCCL cannot repeat"));
        }
        let issue = |operation: &Operation| {
            let position = lanes.iter().position(|known| known.lane() == operation.lane());
            (operation.issue)(operation.communicator.raw()?, position.map_or(hipStream_t::NULL, |at| streams[at]))
        };
        rccl::keeping_device(|| match bracket(&|| operations.iter().try_for_each(issue)) {
            // RCCL launches in a thread of its own, and the streams are ours only until we return.
            Err(error) if error.code == ncclInProgress => operations.iter().try_for_each(|it| it.communicator.settle()),
            result => result,
        })
    };
    match lanes[..] {
        [] => first.communicator.home.place.prepare(&mut || job(&[])),
        _ => holding(&lanes, &[], &job),
    }
}

/// Runs `job` with HIP's stream for each lane, after those that are `held` already.
fn holding(lanes: &[&Operation], held: &[hipStream_t], job: &dyn Fn(&[hipStream_t]) -> Result) -> Result {
    let [next, rest @ ..] = lanes else { return job(held) };
    let place = next.communicator.home.place.in_stream(next.stream.unwrap_or_default());
    place.run(&mut |queue| holding(rest, &[held, &[hipStream_t(queue.hip_stream())]].concat(), job))
}

/// The driver records one stream at a time.
fn refuse_capture((context, stream): (CUcontext, CUstream)) -> Result {
    let mut status = CU_STREAM_CAPTURE_STATUS_NONE;
    // SAFETY: the driver checks the handle, and the output is valid to write.
    communicator::inside(context, || unsafe { backend::cuStreamIsCapturing(stream, &mut status) })?;
    match status {
        CU_STREAM_CAPTURE_STATUS_NONE => Ok(()),
        _ => Err(Error::unsupported("during a capture, all work of a group must be in one stream")),
    }
}
