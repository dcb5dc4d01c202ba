//! Finds registers that are used before their load was waited for.
//!
//! The emulator's loads end at once, so a missing wait changes no result. But what is in flight depends only on the
//! blocks that a wave has run. So each distinct state gets a number, and a block remembers what it does to each.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::Arch;
use crate::syntax::Statement;
use crate::wave::vgpr;

/// The hardware counts unfinished instructions by kind.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Counter {
    Vector,
    /// Before RDNA4, scalar loads count here too.
    Lds,
    Scalar,
}

/// An instruction's place in one counter.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Ticket {
    counter: Counter,
    /// Otherwise only a count of zero shows that it has ended.
    ends_in_order: bool,
    /// Messages keep their order only among themselves.
    is_message: bool,
}

/// A load that may still be in flight.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Load {
    registers: Range<u16>,
    ticket: Ticket,
    /// The later instructions that end after it.
    followers: u8,
    address: u64,
}

/// What one instruction has to do with loads in flight.
#[derive(Default)]
pub struct Effect {
    uses: SmallVec<[Range<u16>; 4]>,
    loads: Range<u16>,
    tickets: SmallVec<[Ticket; 2]>,
    /// It goes on once each counter is at most this.
    waits: SmallVec<[(Counter, u8); 3]>,
}

impl Effect {
    pub fn of(statements: &[Statement]) -> Self {
        let mut effect = Self::default();
        for statement in statements {
            let mut operands = statement.register_ranges();
            (effect.tickets, effect.waits) = (tickets(statement), waits(statement));
            if !effect.tickets.is_empty() && returns_data(statement) {
                effect.loads = operands.next().unwrap_or_default();
            }
            effect.uses.extend(operands.filter(|range| !range.is_empty()));
        }
        effect
    }

    /// One more than the highest VGPR that it names.
    pub fn vector_registers(&self) -> u16 {
        let ranges = self.uses.iter().chain([&self.loads]);
        ranges.filter(|range| range.start < vgpr::ACCUMULATORS).map(|range| range.end).max().unwrap_or(0)
    }

    /// An error is the address of the load that the instruction overtakes.
    fn apply(&self, arch: Arch, address: u64, in_flight: &mut Vec<Load>) -> Result<(), u64> {
        let overlaps = |load: &&Load| {
            self.uses.iter().any(|used| used.start < load.registers.end && load.registers.start < used.end)
        };
        if let Some(load) = in_flight.iter().find(overlaps) {
            return Err(load.address);
        }
        for &ticket in &self.tickets {
            in_flight.retain(|load| (load.ticket, &load.registers) != (ticket, &self.loads));
            if ticket.ends_in_order {
                in_flight.iter_mut().filter(|load| load.ticket == ticket).for_each(|load| load.followers += 1);
            }
            if !self.loads.is_empty() {
                in_flight.push(Load { registers: self.loads.clone(), ticket, followers: 0, address });
            }
        }
        // A full counter stalls the wave.
        let full = [(Counter::Vector, 63), (Counter::Lds, if arch.is_cdna() { 15 } else { 63 })];
        for &(counter, most) in self.waits.iter().chain(&full) {
            in_flight.retain(|load| load.ticket.counter != counter || load.followers < most);
        }
        Ok(())
    }
}

fn returns_data(statement: &Statement) -> bool {
    let name = statement.name;
    ["_load", "ds_read", "_rtn_", "permute", "swizzle", "time"].iter().any(|part| name.contains(part))
        || name.contains("_atomic_") && statement.returns_old_value()
}

fn tickets(statement: &Statement) -> SmallVec<[Ticket; 2]> {
    let (arch, name) = (statement.arch, statement.name);
    let is_message = name.starts_with("s_sendmsg");
    let ticket = |counter, ends_in_order| Ticket { counter, ends_in_order, is_message };
    let family = name.split('_').next().unwrap_or_default();
    // Radeons count stores apart.
    let is_counted = || arch.is_cdna() || returns_data(statement) || name == "global_inv";
    let ends_in_order = family != "flat" || !arch.is_cdna();
    let mut tickets = SmallVec::new();
    if matches!(family, "flat" | "global" | "scratch" | "buffer") && is_counted() {
        tickets.push(ticket(Counter::Vector, ends_in_order));
    }
    if matches!(family, "flat" | "ds") {
        tickets.push(ticket(Counter::Lds, ends_in_order));
    }
    if family == "s" && returns_data(statement) {
        tickets.push(ticket(if arch == Arch::Gfx1201 { Counter::Scalar } else { Counter::Lds }, is_message));
    }
    tickets
}

fn waits(statement: &Statement) -> SmallVec<[(Counter, u8); 3]> {
    use Counter::{Lds, Scalar, Vector};
    let field = |offset: u32, width: u32| (statement.word >> offset) as u8 & ((1 << width) - 1);
    let counts: &[(Counter, u8)] = match (statement.name, statement.arch) {
        ("s_wait_idle", _) | ("s_waitcnt", Arch::Gfx1201) => &[(Vector, 0), (Lds, 0), (Scalar, 0)],
        ("s_waitcnt", Arch::Gfx1100) => &[(Vector, field(10, 6)), (Lds, field(4, 6))],
        ("s_waitcnt", arch) => {
            &[(Vector, field(14, 2) << 4 | field(0, 4)), (Lds, field(8, if arch.is_cdna() { 4 } else { 6 }))]
        }
        ("s_waitcnt_vmcnt" | "s_wait_loadcnt", _) => &[(Vector, field(0, 6))],
        ("s_waitcnt_lgkmcnt" | "s_wait_dscnt" | "s_wait_storecnt_dscnt", _) => &[(Lds, field(0, 6))],
        ("s_wait_loadcnt_dscnt", _) => &[(Vector, field(8, 6)), (Lds, field(0, 6))],
        ("s_wait_kmcnt", _) => &[(Scalar, field(0, 5))],
        _ => &[],
    };
    counts.into()
}

/// Names a list of loads in flight. The default is the empty one.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct InFlight(u32);

/// The instruction at `user` needs what the one at `load` may not have delivered.
pub struct MissingWait {
    pub user: u64,
    pub load: u64,
}

/// The effects of one block.
#[derive(Default)]
pub struct Effects {
    pub by_address: Vec<(u64, Effect)>,
    /// Each is the complement of a state, above the state that follows from it.
    known: [AtomicU64; 4],
}

/// The states that one code object's waves have been in.
#[derive(Default)]
pub struct States(Mutex<Tables>);

#[derive(Default)]
struct Tables {
    lists: Vec<Arc<[Load]>>,
    numbers: HashMap<Arc<[Load]>, InFlight>,
    /// By the address of a block's effects.
    successors: HashMap<(usize, InFlight), InFlight>,
}

impl States {
    /// What is in flight after a block.
    #[inline(always)]
    pub fn after(&self, arch: Arch, effects: &Effects, before: InFlight) -> Result<InFlight, MissingWait> {
        let slot = &effects.known[before.0 as usize % effects.known.len()];
        let known = slot.load(Relaxed);
        if (known >> 32) as u32 == !before.0 {
            return Ok(InFlight(known as u32));
        }
        let after = self.work_out(arch, effects, before)?;
        slot.store(u64::from(!before.0) << 32 | u64::from(after.0), Relaxed);
        Ok(after)
    }

    #[cold]
    fn work_out(&self, arch: Arch, effects: &Effects, before: InFlight) -> Result<InFlight, MissingWait> {
        let Tables { lists, numbers, successors } = &mut *self.0.lock();
        let key = (std::ptr::from_ref(effects) as usize, before);
        if let Some(after) = successors.get(&key) {
            return Ok(*after);
        }
        let mut loads = before.0.checked_sub(1).map(|index| lists[index as usize].to_vec()).unwrap_or_default();
        for (user, effect) in &effects.by_address {
            effect.apply(arch, *user, &mut loads).map_err(|load| MissingWait { user: *user, load })?;
        }
        let after = match loads.is_empty() {
            true => InFlight::default(),
            false => *numbers.entry(loads.into()).or_insert_with_key(|loads| {
                lists.push(loads.clone());
                InFlight(lists.len() as u32)
            }),
        };
        successors.insert(key, after);
        Ok(after)
    }
}
