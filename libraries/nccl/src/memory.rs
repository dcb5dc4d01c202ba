//! Memory for communication. It comes from the driver, which must know every allocation.

use cuhip_bridge::Place;

use crate::prelude::*;

pub fn allocate(_: &Call, out: Out<*mut c_void>, bytes: usize) -> Result {
    out.check()?;
    Place::current()?;
    let mut address = 0;
    if bytes != 0 {
        // SAFETY: the output is valid to write.
        unsafe { backend::cuMemAlloc_v2(&mut address, bytes) }?;
    }
    out.write(address as _)
}

pub fn free(_: &Call, address: *mut c_void) -> Result {
    if address.is_null() {
        return Ok(());
    }
    Place::current()?;
    // SAFETY: the driver checks the address.
    unsafe { backend::cuMemFree_v2(address as _) }
}

/// A window is RCCL's own handle.
pub fn window(_: &Call, window: ncclWindow_t) -> Result<backend::ncclWindow_t> {
    Ok(backend::ncclWindow_t(window.0))
}

/// In a group RCCL writes it only at the end, so it gets the program's own pointer.
pub fn new_window(_: &Call, out: Out<ncclWindow_t>) -> Result<*mut backend::ncclWindow_t> {
    out.check().map(|()| out.as_ptr().cast())
}
