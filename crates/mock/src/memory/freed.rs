//! The allocations that were freed last, so that a stray access to one is called what it is.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::heap::Block;
use super::{Backing, Region, space};
use crate::config;

const REMEMBERED: usize = 1024;
/// The most addresses that are kept from new allocations.
const WITHHELD_BYTES: u64 = 16 << 30;

struct Freed {
    start: u64,
    len: u64,
    /// Under the checker its addresses are not given out again yet.
    withheld: Option<Block>,
}

static FREED: Mutex<VecDeque<Freed>> = Mutex::new(VecDeque::new());

pub fn remember(region: Arc<Region>) {
    let (start, len) = (region.start, region.len);
    let withheld = match Arc::into_inner(region).map(|region| region.backing) {
        Some(Backing::Allocation { block, .. }) if config::get().emulator.is_checked => Some(block),
        _ => None,
    };
    withheld.iter().for_each(Block::discard);
    let mut freed = FREED.lock();
    // All at once, so that a program that looks for leaks sees no growth.
    let room = REMEMBERED + 1 - freed.len();
    freed.reserve(room);
    freed.push_front(Freed { start, len, withheld });
    freed.truncate(REMEMBERED);
    if freed[0].withheld.is_some() {
        let mut total = 0;
        for older in freed.iter_mut() {
            total += older.len;
            older.withheld.take_if(|_| total > WITHHELD_BYTES);
        }
    }
}

/// The start and the length of the last freed allocation that held an address, unless that is in use again.
pub fn find(address: u64) -> Option<(u64, u64)> {
    let found = FREED
        .lock()
        .iter()
        .map(|freed| (freed.start, freed.len))
        .find(|(start, len)| address.wrapping_sub(*start) < *len);
    // The page after an allocation is its own too.
    found.filter(|_| space::find(address).or_else(|| space::find(address.wrapping_sub(super::page_size()))).is_none())
}
