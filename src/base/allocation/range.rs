//! Checks of the bytes that a copy or a fill will touch.

use std::ops::Range;

use super::table::{self, Allocation, Origin};
use crate::prelude::*;
pub use crate::system::is_readable;

/// A parameter that holds an address, whichever C type it has.
pub trait Pointer: Copy {
    fn address(self) -> u64;
    fn from_address(address: u64) -> Self;
}

macro_rules! pointers {
    ($($ty:ty),*) => {$(
        impl Pointer for $ty {
            fn address(self) -> u64 {
                self as _
            }

            fn from_address(address: u64) -> Self {
                address as _
            }
        }
    )*};
}

pointers!(CUdeviceptr, *mut c_void, *const c_void);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

/// What some checked bytes lie in.
#[derive(Clone, Copy)]
pub enum Place {
    Pageable,
    Within(Allocation),
    /// Adjacent mappings of virtual memory, which are separate objects to HIP.
    Mappings,
}

impl Place {
    pub fn is_visible_to_host(&self) -> bool {
        match self {
            Self::Pageable => true,
            Self::Within(allocation) => allocation.is_visible_to_host(),
            Self::Mappings => false,
        }
    }

    /// Whether a synchronous call that writes or reads here must wait for its work. On plain device memory it need not.
    pub fn needs_waiting(&self) -> bool {
        self.is_visible_to_host() || matches!(self, Self::Within(allocation) if allocation.is_synchronous)
    }
}

pub fn span(start: u64, size: usize) -> Result<Range<u64>> {
    let end = start.checked_add(size as u64).ok_or(Error::invalid_value("the range wraps around"))?;
    Ok(start..end)
}

#[inline(always)]
fn allows(allocation: &Allocation, access: Access) -> bool {
    if let Origin::Mapped { grants, .. } = allocation.origin { grants.allow(access) } else { true }
}

fn check_from(first: Allocation, bytes: Range<u64>, access: Access) -> Result<Place> {
    let mut last = first;
    loop {
        require(allows(&last, access), "cuMemSetAccess has not granted this access to the mapping")?;
        if bytes.end <= last.end() {
            return Ok(if last.id == first.id { Place::Within(first) } else { Place::Mappings });
        }
        last = table::find(last.end()).filter(|next| last.is_mapping() && next.is_mapping()).ok_or_else(|| {
            Error::invalid_value(format!("{bytes:#x?} runs past its allocation, which ends at {:#x}", last.end()))
        })?;
    }
}

/// Checks bytes that the GPU must be able to reach. `size` must not be 0.
pub fn check_device_range(start: u64, size: usize, access: Access) -> Result<Place> {
    check_from(table::get(start)?, span(start, size)?, access)
}

/// Checks bytes that may also be pageable host memory. `size` must not be 0.
pub fn check_any_range(start: u64, size: usize, access: Access) -> Result<Place> {
    let bytes = span(start, size)?;
    match table::find(start) {
        Some(first) => check_from(first, bytes, access),
        None if is_readable(&bytes) => Ok(Place::Pageable),
        None => Err(Error::invalid_value(format!("{start:#x} is neither host memory nor in a live allocation"))),
    }
}

/// A quick check of a copy. If it fails, the copy may still be right.
#[inline(always)]
pub fn is_within_recent(target: u64, source: u64, size: usize) -> bool {
    table::test_recent(|recent| {
        [(target, Access::Write), (source, Access::Read)].into_iter().all(|(start, access)| {
            let found = recent.iter().flatten().find(|it| start.wrapping_sub(it.start) < it.size as u64);
            found.is_some_and(|found| size as u64 <= found.end() - start && allows(found, access))
        })
    })
}

/// Cuts checked bytes wherever one mapping ends and the next begins.
pub fn pieces(bytes: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    let mut start = bytes.start;
    std::iter::from_fn(move || {
        let end = table::find(start).map_or(bytes.end, |allocation| allocation.end().min(bytes.end));
        (start < end).then(|| std::mem::replace(&mut start, end)..end)
    })
}

/// A part of a rectangle of bytes.
pub struct Tile {
    pub x: usize,
    pub y: usize,
    pub width: usize,
    pub height: usize,
}

/// Cuts a checked rectangle into few tiles, none of which leaves a mapping at any of `ends`.
/// An end is an address and a pitch.
pub fn tiles(ends: &[(u64, usize)], width: usize, height: usize) -> Vec<Tile> {
    let room = |(start, pitch): (u64, usize), x: usize, y: usize| {
        let address = start + (y * pitch + x) as u64;
        table::find(address).map_or(usize::MAX, |allocation| (allocation.end() - address) as usize)
    };
    let (mut tiles, mut x, mut y) = (Vec::new(), 0, 0);
    while y < height {
        let bytes = ends.iter().map(|&end| room(end, x, y)).fold(width - x, usize::min);
        let whole_rows = |&end: &(u64, usize)| (room(end, 0, y).saturating_sub(width) / end.1.max(1)).saturating_add(1);
        let rows = if bytes == width { ends.iter().map(whole_rows).fold(height - y, usize::min) } else { 1 };
        tiles.push(Tile { x, y, width: bytes, height: rows });
        (x, y) = if x + bytes == width { (0, y + rows) } else { (x + bytes, y) };
    }
    tiles
}
