//! Device memory for the driver's own use. The program never sees it in the table of allocations.

use bytemuck::Pod;

use crate::prelude::*;
use crate::stream;

pub struct Scratch(u64);

impl Scratch {
    /// Allocates on the selected device.
    pub fn new(bytes: usize) -> Result<Self> {
        let mut start = std::ptr::null_mut();
        // SAFETY: the output is valid to write.
        unsafe { hipMalloc(&mut start, bytes) }.map(|()| Self::adopt(start))
    }

    /// Takes over what `hipMalloc` has given.
    pub fn adopt(start: *mut c_void) -> Self {
        Self(start as u64)
    }

    pub fn address(&self) -> u64 {
        self.0
    }

    /// Waits for none of the program's work. HIP checks that the value lies within the allocation.
    pub fn write(&self, context: &Context, offset: usize, value: &impl Pod) -> Result {
        let (target, source) = ((self.0 + offset as u64) as _, std::ptr::from_ref(value).cast());
        // SAFETY: the source is valid to read, and the call returns when the copy is done.
        unsafe {
            hipMemcpyWithStream(target, source, size_of_val(value), hipMemcpyHostToDevice, stream::private(context)?)
        }
    }

    /// The value at the start.
    pub fn read<T: Pod>(&self, context: &Context) -> Result<T> {
        let (mut value, stream) = (T::zeroed(), stream::private(context)?);
        // SAFETY: the target is valid to write, and the call returns when the copy is done.
        unsafe {
            hipMemcpyWithStream((&raw mut value).cast(), self.0 as _, size_of::<T>(), hipMemcpyDeviceToHost, stream)?
        };
        Ok(value)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // SAFETY: the memory is live and this is its owner. HIP first waits for the work that may use it.
        if let Err(error) = unsafe { hipFree(self.0 as _) } {
            log::debug!("{:#x} could not be freed: {error}", self.0);
        }
    }
}
