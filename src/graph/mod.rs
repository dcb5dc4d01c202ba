//! Graphs.

use crate::prelude::*;

/// Frees what a context owns here. Its device is selected and idle.
pub fn release(_call: &Call, _context: &Context) {}

/// `cuEventRecordWithFlags` with `CU_EVENT_RECORD_EXTERNAL`.
pub fn record_external(_call: &Call, _event: CUevent, _stream: CUstream) -> Result {
    Err(Error::unsupported("not implemented yet"))
}

/// `cuStreamWaitEvent` with `CU_EVENT_WAIT_EXTERNAL`.
pub fn wait_external(_call: &Call, _stream: CUstream, _event: CUevent) -> Result {
    Err(Error::unsupported("not implemented yet"))
}
