//! A handle of rocBLAS's, and one call's use of it.
//!
//! It never owns a workspace. Its own would be shared by all streams, and growing it would wait for the GPU.

use std::cell::Cell;

use cuhip_boundary::Status;
use cuhip_bridge::{Place, Queue};

use super::element::Element::{self, *};
use crate::prelude::*;

/// An address and a size.
pub type Workspace = (u64, usize);

/// Too small to be used. With null, rocBLAS would manage one.
const NO_WORKSPACE: Workspace = (256, 1);

impl Element {
    pub fn to_rocblas(self) -> rocblas_datatype {
        match self {
            F16 => rocblas_datatype_f16_r,
            BF16 => rocblas_datatype_bf16_r,
            F32 => rocblas_datatype_f32_r,
            F64 => rocblas_datatype_f64_r,
            C32 => rocblas_datatype_f32_c,
            C64 => rocblas_datatype_f64_c,
            I8 => rocblas_datatype_i8_r,
            I32 => rocblas_datatype_i32_r,
        }
    }
}

/// The cells hold what rocBLAS was last told.
pub struct Rocblas {
    raw: rocblas_handle,
    stream: Cell<u64>,
    workspace: Cell<Workspace>,
    has_device_scalars: Cell<bool>,
    allows_atomics: Cell<bool>,
}

/// What the program has chosen for a call.
#[derive(Clone, Copy, Default)]
pub struct Choices {
    pub workspace: Option<Workspace>,
    #[allow(dead_code, reason = "cuBLASLt has pointer modes of its own")]
    pub has_device_scalars: bool,
    pub allows_atomics: bool,
}

/// Making a handle of any of these libraries fails in only two ways.
pub fn not_started(error: impl Into<Error>) -> Error {
    let error = error.into();
    if error.code == Api::OUT_OF_MEMORY { error } else { error.with_code(Api::INVALID_HANDLE) }
}

impl Rocblas {
    pub fn new(place: &Place) -> Result<Self> {
        let mut raw = rocblas_handle::NULL;
        // SAFETY: the output is valid to write, and then holds a handle.
        place.prepare(&mut || unsafe {
            rocblas_device_malloc_set_default_memory_size(NO_WORKSPACE.1)?;
            rocblas_create_handle(&mut raw)?;
            rocblas_set_workspace(raw, NO_WORKSPACE.0 as _, NO_WORKSPACE.1)?;
            rocblas_set_atomics_mode(raw, rocblas_atomics_not_allowed)
        })?;
        let (stream, has_device_scalars, allows_atomics) = Default::default();
        Ok(Self { raw, stream, workspace: Cell::new(NO_WORKSPACE), has_device_scalars, allows_atomics })
    }

    #[allow(dead_code, reason = "cuBLASLt keeps its own for good")]
    pub fn destroy(self, place: &Place) -> Result {
        // SAFETY: the handle is live, and this was its owner.
        place.dispose(&mut || unsafe { rocblas_destroy_handle(self.raw) })
    }

    /// Runs `body` in the stream of `place`.
    pub fn enter(&self, place: &Place, choices: Choices, body: &mut dyn FnMut(&Session) -> Result) -> Result {
        place.run(&mut |queue| {
            let atomics = if choices.allows_atomics { rocblas_atomics_allowed } else { rocblas_atomics_not_allowed };
            // SAFETY: the handle is live, and the driver keeps the stream alive.
            unsafe {
                change(&self.stream, queue.hip_stream(), |stream| rocblas_set_stream(self.raw, hipStream_t(stream)))?;
                change(&self.allows_atomics, choices.allows_atomics, |_| rocblas_set_atomics_mode(self.raw, atomics))?;
            }
            let (workspace, stage) = (Cell::new(choices.workspace), Cell::default());
            body(&Session { queue, rocblas: self, workspace, stage, choices })
        })
    }

    /// The workspace that a call needs. Nothing is queued.
    pub fn needed_bytes(&self, step: Step) -> Result<usize> {
        let (raw, mut bytes) = (self.raw, 0);
        // SAFETY: the handle is live and the output is valid to write. Between the two calls, rocBLAS only measures.
        unsafe {
            rocblas_start_device_memory_size_query(raw)?;
            let measured = forgiving(step(raw));
            rocblas_stop_device_memory_size_query(raw, &mut bytes).and(measured).map(|()| bytes)
        }
    }
}

fn change<T: Copy + PartialEq>(known: &Cell<T>, wanted: T, tell: impl FnOnce(T) -> Result) -> Result {
    if known.get() != wanted {
        tell(wanted)?;
        known.set(wanted);
    }
    Ok(())
}

pub struct Session<'a> {
    pub queue: &'a Queue,
    #[allow(dead_code, reason = "only cuBLAS has rows that ask")]
    pub choices: Choices,
    rocblas: &'a Rocblas,
    workspace: Cell<Option<Workspace>>,
    stage: Cell<Workspace>,
}

/// One call of rocBLAS or rocSOLVER.
type Step<'a> = &'a mut dyn FnMut(rocblas_handle) -> Result;

impl Session<'_> {
    /// Makes a call with enough workspace, whose scalars lie on the device or the host.
    pub fn call(&self, has_device_scalars: bool, step: Step) -> Result {
        let raw = self.rocblas.raw;
        let mode = if has_device_scalars { rocblas_pointer_mode_device } else { rocblas_pointer_mode_host };
        // SAFETY: the handle is live.
        change(&self.rocblas.has_device_scalars, has_device_scalars, |_| unsafe {
            rocblas_set_pointer_mode(raw, mode)
        })?;
        let workspace = self.workspace.get().map_or_else(|| self.borrow(Queue::LOAN_BYTES), Ok)?;
        match self.attempt(workspace, step) {
            // It finds that out before it queues anything.
            Err(error) if error.code == Api::OUT_OF_MEMORY => {
                let needed = self.rocblas.needed_bytes(step)?;
                self.attempt(self.borrow(needed.max(Queue::LOAN_BYTES))?, step)
            }
            outcome => outcome,
        }
    }

    /// For the calls that follow.
    pub fn use_workspace(&self, workspace: Workspace) {
        self.workspace.set(Some(workspace));
    }

    /// The address of scratch memory for copies of operands. The steps of a call share it, one after another.
    #[allow(dead_code, reason = "only products of matrices ask")]
    pub fn stage(&self, bytes: usize) -> Result<u64> {
        if bytes > self.stage.get().1 {
            self.stage.set((self.queue.scratch(bytes)?, bytes.max(Queue::LOAN_BYTES)));
        }
        Ok(self.stage.get().0)
    }

    #[inline(always)]
    fn borrow(&self, bytes: usize) -> Result<Workspace> {
        let workspace = (self.queue.scratch(bytes)?, bytes);
        self.use_workspace(workspace);
        Ok(workspace)
    }

    #[inline(always)]
    fn attempt(&self, workspace: Workspace, step: Step) -> Result {
        let raw = self.rocblas.raw;
        // SAFETY: the handle is live, and the memory is the program's or the driver's loan.
        change(&self.rocblas.workspace, workspace, |(start, size)| unsafe {
            rocblas_set_workspace(raw, start as _, size)
        })?;
        forgiving(step(raw))
    }
}

/// Several statuses of rocBLAS mean success.
#[inline(always)]
fn forgiving(outcome: Result) -> Result {
    outcome.or_else(|error| if error.code == 0 { Ok(()) } else { Err(error) })
}
