//! Memory.

use crate::prelude::*;

/// Frees what a context owns here. Its device is selected and idle.
pub fn release(_call: &Call, _context: &Context) {}

/// The device attributes that describe memory.
pub fn device_attribute(_attribute: CUdevice_attribute, _device: &crate::device::Device) -> Option<u32> {
    None
}
