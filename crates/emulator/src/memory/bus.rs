//! Checks addresses and turns them into host pointers. No access reaches the host by another way.

use crate::instruction::{LaneFault, Outcome};
use crate::simd::{LANES, set_bits};
use crate::{Access, Device, FaultKind, PRIVATE_APERTURE, Region, SHARED_APERTURE, Space};

/// The widest access of one lane, in bytes.
const WIDEST_ACCESS: usize = 16;

/// What a wave reaches outside itself.
pub struct Bus<'a> {
    pub device: &'a dyn Device,
    /// The LDS of the running workgroup.
    pub lds: Vec<u64>,
    /// Every region that this dispatch has touched, by address.
    regions: Vec<Region>,
    /// Inactive lanes point here, so that loops over lanes need no test.
    sink: [u64; WIDEST_ACCESS / 8],
}

/// One access by up to 32 lanes.
#[derive(Clone, Copy)]
pub struct Request {
    /// `None` for a flat address, which chooses its own space.
    pub space: Option<Space>,
    pub access: Access,
    pub size: u32,
    /// Lanes 0 to 31, or 32 to 63.
    pub half: usize,
    /// Not zero.
    pub active: u32,
}

/// For each lane, a pointer that is valid for the [`Request`] until the instruction ends.
pub struct Pointers(pub(super) [*mut u8; LANES]);

/// Addresses that map linearly to host memory.
#[derive(Clone, Copy)]
struct Window {
    start: u64,
    len: u64,
    host: *mut u8,
    /// The distance between the copies of neighbouring lanes, which only scratch has.
    lane_stride: u32,
}

impl Window {
    fn holds(&self, address: u64, size: u32) -> bool {
        self.len.checked_sub(size.into()).is_some_and(|last| address.wrapping_sub(self.start) <= last)
    }

    #[inline(always)]
    fn pointer(&self, address: u64, lane: usize) -> *mut u8 {
        let lane_offset = u64::from(self.lane_stride) * u64::from(lane as u32);
        self.host.wrapping_add(address.wrapping_sub(self.start).wrapping_add(lane_offset) as usize)
    }
}

impl<'a> Bus<'a> {
    pub fn new(device: &'a dyn Device) -> Self {
        Self { device, lds: Vec::new(), regions: Vec::new(), sink: Default::default() }
    }

    fn region(&mut self, address: u64) -> Option<&Region> {
        let holds = |region: &Region| address.wrapping_sub(region.start) < region.len;
        let mut after = self.regions.partition_point(|region| region.start <= address);
        if !self.regions[..after].last().is_some_and(holds) {
            let region = self.device.region(address).filter(holds)?;
            after = self.regions.partition_point(|known| known.start <= region.start);
            self.regions.insert(after, region);
            after += 1;
        }
        self.regions.get(after - 1)
    }

    /// Copies out as many of the bytes at `address` as lie in one region, and returns how many those are.
    pub fn read(&mut self, address: u64, bytes: &mut [u8]) -> usize {
        let Some(region) = self.region(address) else { return 0 };
        let offset = address - region.start;
        let count = bytes.len().min((region.len - offset) as usize);
        // SAFETY: the range is within the region, which `Device` promises to be readable.
        unsafe { std::ptr::copy_nonoverlapping(region.host.add(offset as usize), bytes.as_mut_ptr(), count) };
        count
    }

    /// The window that holds all of one lane's access. `scratch` is the private memory of this half of the wave.
    fn window(&mut self, address: u64, request: &Request, scratch: &mut [u64], lane: usize) -> Outcome<Window> {
        let (space, start) = match (request.space, address & !0xffff_ffff) {
            (Some(space), _) => (space, 0),
            (None, SHARED_APERTURE) => (Space::Lds, SHARED_APERTURE),
            (None, PRIVATE_APERTURE) => (Space::Scratch, PRIVATE_APERTURE),
            (None, _) => (Space::Global, 0),
        };
        let window = match space {
            Space::Global => self
                .region(address)
                .filter(|region| region.writable || request.access == Access::Read)
                .map(|region| Window { start: region.start, len: region.len, host: region.host, lane_stride: 0 }),
            Space::Lds => {
                let len = size_of_val(&self.lds[..]) as u64;
                Some(Window { start, len, host: self.lds.as_mut_ptr().cast(), lane_stride: 0 })
            }
            Space::Scratch => {
                let lane_stride = (size_of_val(scratch) / LANES) as u32;
                Some(Window { start, len: lane_stride.into(), host: scratch.as_mut_ptr().cast(), lane_stride })
            }
        };
        window.filter(|window| window.holds(address, request.size)).ok_or_else(|| {
            let Request { size, access, half, .. } = *request;
            let kind = FaultKind::StrayAccess { address: address - start, size, access, space };
            LaneFault::new(kind, Some(half * LANES + lane))
        })
    }

    /// Checks each active lane's address.
    #[inline(always)]
    pub fn locate(&mut self, addresses: &[u64; LANES], request: &Request, scratch: &mut [u64]) -> Outcome<Pointers> {
        assert!(request.size as usize <= WIDEST_ACCESS);
        let first = request.active.trailing_zeros() as usize;
        let window = self.window(addresses[first], request, scratch, first)?;
        let sink = self.sink.as_mut_ptr().cast();

        // Nearly always, one window serves all lanes. The sign bit of `outside` says otherwise.
        let last = window.len - u64::from(request.size);
        let mut pointers = [sink; LANES];
        let mut outside = 0;
        for lane in 0..LANES {
            let offset = addresses[lane].wrapping_sub(window.start);
            let active = u64::from(request.active) >> lane & 1 != 0;
            outside |= if active { offset | last.wrapping_sub(offset) } else { 0 };
            pointers[lane] = if active { window.pointer(addresses[lane], lane) } else { sink };
        }
        if outside >> 63 != 0 {
            for lane in set_bits(request.active.into()) {
                pointers[lane] = self.window(addresses[lane], request, scratch, lane)?.pointer(addresses[lane], lane);
            }
        }
        Ok(Pointers(pointers))
    }
}
