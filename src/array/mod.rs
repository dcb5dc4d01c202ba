//! Arrays.

use crate::prelude::*;

/// Frees what a context owns here. Its device is selected and idle.
pub fn release(_call: &Call, _context: &Context) {}

/// The device attributes that describe arrays, textures and surfaces.
pub fn device_attribute(_attribute: CUdevice_attribute) -> Option<u32> {
    None
}
