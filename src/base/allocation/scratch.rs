//! Memory that the driver owns. The program never sees it in the table of allocations.

#![expect(unsafe_code, reason = "it owns memory of HIP's, and copies to and from it")]

use std::sync::Once;
use std::sync::atomic::AtomicU32;

use bytemuck::Pod;

use crate::prelude::*;
use crate::stream;

/// Device memory.
pub struct Scratch {
    start: u64,
    size: usize,
}

impl Scratch {
    /// Allocates on the selected device.
    pub fn new(bytes: usize) -> Result<Self> {
        let mut start = std::ptr::null_mut();
        // SAFETY: the output is valid to write.
        unsafe { hipMalloc(&mut start, bytes) }.map(|()| Self { start: start as u64, size: bytes })
    }

    /// Takes over what `hipMalloc` has given.
    ///
    /// # Safety
    /// It must have that size, and nothing else may free it.
    pub unsafe fn adopt(start: u64, size: usize) -> Self {
        Self { start, size }
    }

    pub fn address(&self) -> u64 {
        self.start
    }

    /// HIP would take an address outside the allocation for the host's.
    fn part(&self, offset: usize, size: usize) -> Result<*mut c_void> {
        let is_within = offset.checked_add(size).is_some_and(|end| end <= self.size);
        require(is_within, "the bytes lie outside the driver's own allocation")
            .map(|()| (self.start + offset as u64) as _)
    }

    /// Waits for none of the program's work.
    pub fn write(&self, context: &Context, offset: usize, value: &impl Pod) -> Result {
        let (target, source) = (self.part(offset, size_of_val(value))?, std::ptr::from_ref(value).cast());
        let stream = stream::private(context)?;
        // SAFETY: the source is valid to read, and the call returns when the copy is done.
        unsafe { hipMemcpyWithStream(target, source, size_of_val(value), hipMemcpyHostToDevice, stream.raw()) }
    }

    /// Gives `size` bytes from `offset` the values of `start` and then zeros, and waits for that.
    pub fn initialise(&self, stream: LiveStream, offset: usize, start: &[u8], size: usize) -> Result {
        let (target, length) = (self.part(offset, size.max(start.len()))?, start.len());
        // SAFETY: both ranges lie within the allocation, and the source lives until the stream is idle.
        unsafe {
            if length < size {
                hipMemsetAsync(target.wrapping_byte_add(length), 0, size - length, stream.raw())?;
            }
            if length != 0 {
                hipMemcpyAsync(target, start.as_ptr().cast(), length, hipMemcpyHostToDevice, stream.raw())?;
            }
        }
        stream.synchronize()
    }

    /// The value at the start.
    pub fn read<T: Pod>(&self, context: &Context) -> Result<T> {
        let (mut value, owner) = (T::zeroed(), stream::private(context)?);
        let (source, stream) = (self.part(0, size_of::<T>())?, owner.raw());
        // SAFETY: the target is valid to write, and the call returns when the copy is done.
        unsafe { hipMemcpyWithStream((&raw mut value).cast(), source, size_of::<T>(), hipMemcpyDeviceToHost, stream)? };
        Ok(value)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // SAFETY: the memory is live and this is its owner. HIP first waits for the work that may use it.
        if let Err(error) = unsafe { hipFree(self.start as _) } {
            log::debug!("{:#x} could not be freed: {error}", self.start);
        }
    }
}

/// Device memory from HIP's pool, which is allocated and freed in the order of one stream.
pub struct StreamMemory<'a>(*mut c_void, LiveStream<'a>);

impl<'a> StreamMemory<'a> {
    pub fn new(bytes: usize, stream: LiveStream<'a>) -> Result<Self> {
        let mut start = std::ptr::null_mut();
        // SAFETY: the stream is live and the output is valid to write.
        unsafe { hipMallocAsync(&mut start, bytes, stream.raw()) }.map(|()| Self(start, stream))
    }

    pub fn address(&self) -> u64 {
        self.0 as u64
    }
}

impl Drop for StreamMemory<'_> {
    fn drop(&mut self) {
        // SAFETY: the memory came from this stream, which is live, and this is its owner.
        if let Err(error) = unsafe { hipFreeAsync(self.0, self.1.raw()) } {
            log::debug!("{:p} could not be freed: {error}", self.0);
        }
    }
}

/// Page-locked memory.
pub struct HostMemory(usize);

impl HostMemory {
    pub fn new(bytes: usize, flags: u32) -> Result<Self> {
        let mut start = std::ptr::null_mut();
        // SAFETY: the output is valid to write.
        unsafe { hipHostMalloc(&mut start, bytes, flags) }.map(|()| Self(start as usize))
    }

    pub fn start(&self) -> *mut u8 {
        self.0 as _
    }

    /// A word that starts as 0, that the host shares with the kernels of every device, and that is never freed.
    pub fn lasting_word() -> Result<&'static AtomicU32> {
        let flags = hipHostMallocCoherent | hipHostMallocMapped | hipHostMallocPortable;
        let word = std::mem::ManuallyDrop::new(Self::new(size_of::<u32>(), flags)?).start().cast::<u32>();
        // SAFETY: the memory is aligned and lasts, and nothing else has its address yet.
        unsafe {
            word.write(0);
            Ok(AtomicU32::from_ptr(word))
        }
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        // SAFETY: the memory is live and this is its owner. HIP first waits for the work that may use it.
        if let Err(error) = unsafe { hipHostFree(self.0 as _) } {
            log::debug!("{:#x} could not be freed: {error}", self.0);
        }
    }
}

/// Managed memory that starts as zeros, and that the host prepares for kernels.
pub struct ManagedMemory {
    memory: Scratch,
    completed: Once,
}

impl ManagedMemory {
    pub fn new(size: usize) -> Result<Self> {
        require(size != 0, "the size must not be 0")?;
        let mut start = std::ptr::null_mut();
        // SAFETY: the output is valid to write, and then leads to `size` bytes that the host can use directly.
        unsafe {
            hipMallocManaged(&mut start, size, hipMemAttachGlobal)?;
            start.cast::<u8>().write_bytes(0, size);
        }
        Ok(Self { memory: Scratch { start: start as u64, size }, completed: Once::new() })
    }

    pub fn address(&self) -> u64 {
        self.memory.start
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the bytes are initialised, and the borrow is exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.address() as _, self.memory.size) }
    }

    /// The last change, for when the memory is shared already. Only the first caller makes it.
    pub fn complete(&self, change: impl FnOnce(&mut [u8])) {
        // SAFETY: the bytes are initialised, `bytes` cannot be in use, and this runs once.
        self.completed
            .call_once(|| change(unsafe { std::slice::from_raw_parts_mut(self.address() as _, self.memory.size) }));
    }
}
