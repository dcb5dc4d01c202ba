//! Who may access a mapping of virtual memory.

use super::Access;
use crate::device::Device;
use crate::prelude::*;

/// The devices that may read and write a mapping, with a bit for each of HIP's ordinals.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Grants {
    readers: u64,
    writers: u64,
}

impl Grants {
    pub fn bit(hip_device: i32) -> u64 {
        1u64.wrapping_shl(hip_device as u32)
    }

    pub fn devices(self, access: Access) -> u64 {
        if access == Access::Write { self.writers } else { self.readers }
    }

    pub fn allow(self, access: Access) -> bool {
        self.devices(access) != 0
    }

    pub fn allow_device(self, device: &Device, access: Access) -> bool {
        self.devices(access) & Self::bit(device.hip) != 0
    }

    pub fn set(&mut self, access: &hipMemAccessDesc) {
        let bit = Self::bit(access.location.id);
        let with = |devices: u64, is_granted: bool| if is_granted { devices | bit } else { devices & !bit };
        self.readers = with(self.readers, access.flags != hipMemAccessFlagsProtNone);
        self.writers = with(self.writers, access.flags == hipMemAccessFlagsProtReadWrite);
    }
}
