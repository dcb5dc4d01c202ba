//! Finds the host memory behind an address. No access reaches the host by another way.

use super::cache::{ScalarCache, VectorCache};
use crate::check::Checker;
use crate::vector::Workspace;
use crate::{Device, Reach, Region, Settings};

const HINTS: usize = 32;

/// What a wave reaches outside itself.
pub struct Bus<'a> {
    pub device: &'a dyn Device,
    /// The LDS of the running workgroup.
    pub lds: Vec<u64>,
    /// The cache of the running workgroup.
    pub vector_cache: VectorCache,
    pub scalar_cache: ScalarCache,
    /// That of the running workgroup, if kernels are checked.
    pub checker: Option<Box<Checker>>,
    pub settings: Settings,
    pub matrices: Option<Box<Workspace>>,
    pub bank_conflicts: u64,
    /// Every region that this dispatch has touched, by address.
    regions: Vec<Region>,
    /// The window that was last found with each hint.
    recent: [Window; HINTS],
}

/// Addresses that map linearly to host memory.
#[derive(Clone, Copy)]
pub struct Window {
    pub start: u64,
    pub len: u64,
    pub host: *mut u8,
    pub writable: bool,
    pub reach: Reach,
}

impl Window {
    /// The first `len` bytes of LDS or scratch.
    #[inline(always)]
    pub fn onto(memory: &mut [u64], len: usize) -> Self {
        Self { start: 0, len: len as u64, host: memory.as_mut_ptr().cast(), writable: true, reach: Reach::Coherent }
    }

    /// Copies out as many of the bytes at `address` as lie within, and returns how many those are.
    #[inline(always)]
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> usize {
        let offset = address.wrapping_sub(self.start).min(self.len);
        let count = bytes.len().min((self.len - offset) as usize);
        // SAFETY: the range is within a region, which `Device` promises to be readable.
        unsafe { std::ptr::copy_nonoverlapping(self.host.add(offset as usize), bytes.as_mut_ptr(), count) };
        count
    }
}

impl<'a> Bus<'a> {
    pub fn new(device: &'a dyn Device, scalar_cache: ScalarCache) -> Self {
        Self {
            device,
            lds: Vec::new(),
            vector_cache: VectorCache::default(),
            scalar_cache,
            settings: device.settings(),
            checker: None,
            matrices: None,
            bank_conflicts: 0,
            regions: Vec::new(),
            recent: [Window::onto(&mut [], 0); HINTS],
        }
    }

    /// The same as [`Self::window`], but quick if the last address that came with this hint lay in the same region.
    #[inline(always)]
    pub fn likely_window(&mut self, address: u64, hint: usize) -> Option<Window> {
        if address.wrapping_sub(self.recent[hint % HINTS].start) >= self.recent[hint % HINTS].len {
            self.recent[hint % HINTS] = self.window(address)?;
        }
        Some(self.recent[hint % HINTS])
    }

    /// The region of global memory that holds `address`.
    #[inline(never)]
    pub fn window(&mut self, address: u64) -> Option<Window> {
        let after = self.regions.partition_point(|region| region.start <= address);
        let region = match self.regions[..after].last() {
            Some(region) if address - region.start < region.len => region,
            _ => self.find_region(address)?,
        };
        let Region { start, len, host, writable, reach, .. } = *region;
        Some(Window { start, len, host, writable, reach })
    }

    /// The region of a window that starts at `start`.
    pub fn known_region(&self, start: u64) -> Option<&Region> {
        self.regions[..self.regions.partition_point(|region| region.start <= start)].last()
    }

    #[cold]
    fn find_region(&mut self, address: u64) -> Option<&Region> {
        let region = self.device.region(address).filter(|region| address.wrapping_sub(region.start) < region.len)?;
        let position = self.regions.partition_point(|known| known.start <= region.start);
        self.regions.insert(position, region);
        self.regions.get(position)
    }

    /// Copies out as many of the bytes at `address` as lie in one region, and returns how many those are.
    pub fn read(&mut self, address: u64, bytes: &mut [u8]) -> usize {
        self.window(address).map_or(0, |window| window.read(address, bytes))
    }
}
