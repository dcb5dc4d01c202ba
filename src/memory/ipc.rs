//! Device memory that is shared with another process.

#![expect(unsafe_code, reason = "it opens and closes another process's memory")]

use parking_lot::Mutex;

use super::range::Pointer;
use super::table::{self, Allocation, Origin};
use crate::prelude::*;

/// HIP counts how often a handle is open, and our count must move with HIP's.
static OPENING: Mutex<()> = Mutex::new(());

/// A handle stands for the whole allocation, whichever of its bytes the program names.
pub fn exported(_: &Call, pointer: CUdeviceptr) -> Result<*mut c_void> {
    let allocation = table::get(pointer)?;
    require(allocation.origin == Origin::Device, "only memory from cuMemAlloc can be shared in this way")?;
    Ok(allocation.start as _)
}

/// Changes the count of the open handle at `start`, if it stays above 0.
fn recount(start: u64, change: i32) -> bool {
    let recount = |allocation: &mut Allocation| match &mut allocation.origin {
        Origin::Imported { opened } if opened.saturating_add_signed(change) > 0 => {
            *opened = opened.saturating_add_signed(change);
            true
        }
        _ => false,
    };
    table::update(start, recount) == Some(true)
}

/// Records memory that HIP has just imported. Only HIP knows its size.
pub(super) fn record(start: *mut c_void, describe: impl FnOnce(usize) -> Allocation) -> Result {
    let (mut base, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: both outputs are valid to write.
    unsafe { hipMemGetAddressRange(&mut base, &mut size, start)? };
    describe(size - (start.address() - base.address()) as usize).insert();
    Ok(())
}

pub fn open(call: &Call, out: Out<CUdeviceptr>, handle: CUipcMemHandle, flags: u32) -> Result {
    out.check().and(require(flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, "the flags must ask for lazy peer access"))?;
    let (_turn, context, mut start) = (OPENING.lock(), call.context()?, std::ptr::null_mut());
    let handle = hipIpcMemHandle_t { reserved: handle.reserved };
    // SAFETY: the output is valid to write.
    unsafe { hipIpcOpenMemHandle(&mut start, handle, hipIpcMemLazyEnablePeerAccess)? };
    if !recount(start.address(), 1) {
        let origin = Origin::Imported { opened: 1 };
        let describe = |size| Allocation::new(context.handle, context.device, start.address(), size, origin);
        // SAFETY: the handle has just been opened.
        record(start, describe).inspect_err(|_| drop(unsafe { hipIpcCloseMemHandle(start) }))?;
    }
    out.write(start.address())
}

pub fn close(_: &Call, start: CUdeviceptr) -> Result {
    let _turn = OPENING.lock();
    let last = table::withdraw(start, |allocation| allocation.origin == Origin::Imported { opened: 1 });
    require(last.is_some() || recount(start, 0), "the pointer is not one that cuIpcOpenMemHandle gave")?;
    // SAFETY: the handle is open.
    unsafe { hipIpcCloseMemHandle(start as _)? };
    if last.map(table::Tentative::commit).is_none() {
        recount(start, -1);
    }
    Ok(())
}
