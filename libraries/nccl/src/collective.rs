//! The operations that go into a stream.
//!
//! # Safety
//! Each function here needs buffers on the GPU that hold what NCCL's manual says, until the work is done.

use backend::hipStream_t;

use crate::communicator::Communicator;
use crate::generated::ncclDataType_t_MAP;
use crate::group::{self, Operation};
use crate::prelude::*;

/// RCCL's type for data that it only moves.
fn moved(kind: ncclDataType_t) -> Result<ncclDataType_t> {
    require(kind < ncclNumTypes, "there is no such data type")?;
    ncclDataType_t_MAP.to_backend(kind)
}

/// RCCL's type for data that it computes with. NVIDIA's library too refuses FP8 on the GPUs that we present.
fn computed(kind: ncclDataType_t) -> Result<ncclDataType_t> {
    if matches!(kind, ncclFloat8e4m3 | ncclFloat8e5m2) {
        return Err(Error::invalid_value("FP8 cannot be reduced, since some AMD GPUs give it other values").loud());
    }
    moved(kind)
}

fn submit(
    handle: ncclComm_t,
    stream: CUstream,
    kind: Result<ncclDataType_t>,
    issue: impl Fn(ncclDataType_t, backend::ncclComm_t, hipStream_t) -> Result + 'static,
) -> Result {
    group::submit(Communicator::of(handle).and_then(|communicator| {
        let issue = kind.map(|kind| Box::new(move |raw, stream| issue(kind, raw, stream)))?;
        Ok(Operation { communicator, stream: Some(stream), issue })
    }))
}

/// Declares functions that take buffers, a count, a type, the numbers after the `;`, a communicator and a stream.
macro_rules! operations {
    ($($name:ident = $rccl:ident($($buffer:ident: $pointer:ty),*; $check:ident $(, $number:ident: $ty:ty)*);)*) => {$(
        /// # Safety
        /// See the module.
        pub unsafe fn $name(
            _: &Call,
            $($buffer: $pointer,)*
            count: usize,
            kind: ncclDataType_t,
            $($number: $ty,)*
            handle: ncclComm_t,
            stream: CUstream,
        ) -> Result {
            // SAFETY: the caller vouches for the buffers, and RCCL checks the numbers.
            submit(handle, stream, $check(kind), move |kind, raw, stream| unsafe {
                backend::$rccl($($buffer,)* count, kind, $($number,)* raw, stream)
            })
        }
    )*};
}

operations! {
    all_reduce = ncclAllReduce(from: *const c_void, to: *mut c_void; computed, operator: ncclRedOp_t);
    reduce = ncclReduce(from: *const c_void, to: *mut c_void; computed, operator: ncclRedOp_t, root: i32);
    reduce_scatter = ncclReduceScatter(from: *const c_void, to: *mut c_void; computed, operator: ncclRedOp_t);
    broadcast = ncclBroadcast(from: *const c_void, to: *mut c_void; moved, root: i32);
    broadcast_in_place = ncclBcast(buffer: *mut c_void; moved, root: i32);
    all_gather = ncclAllGather(from: *const c_void, to: *mut c_void; moved);
    all_to_all = ncclAllToAll(from: *const c_void, to: *mut c_void; moved);
    gather = ncclGather(from: *const c_void, to: *mut c_void; moved, root: i32);
    scatter = ncclScatter(from: *const c_void, to: *mut c_void; moved, root: i32);
    send = ncclSend(from: *const c_void; moved, peer: i32);
    receive = ncclRecv(to: *mut c_void; moved, peer: i32);
}

/// # Safety
/// `scalar` must be null or lead to one value of `kind`, where `residence` says.
pub unsafe fn create_scaled_sum(
    _: &Call,
    out: Out<ncclRedOp_t>,
    scalar: *mut c_void,
    kind: ncclDataType_t,
    residence: ncclScalarResidence_t,
    raw: backend::ncclComm_t,
) -> Result {
    out.check()?;
    require(!scalar.is_null(), "the scalar is null")?;
    require(matches!(residence, ncclScalarDevice | ncclScalarHostImmediate), "there is no such residence")?;
    // SAFETY: the caller's promise, and the communicator is live.
    unsafe { backend::ncclRedOpCreatePreMulSum(out.as_ptr(), scalar, computed(kind)?, residence, raw) }
}

/// Programs destroy an operator right after the call that uses it, which in a group RCCL has not seen yet.
pub fn destroy_scaled_sum(_: &Call, operator: ncclRedOp_t, handle: ncclComm_t) -> Result {
    // SAFETY: the communicator is live, and RCCL checks the operator.
    let issue = Box::new(move |raw, _| unsafe { backend::ncclRedOpDestroy(operator, raw) });
    group::submit(Ok(Operation { communicator: Communicator::of(handle)?, stream: None, issue }))
}
