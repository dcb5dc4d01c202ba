//! Checks a kernel against CUDA's rules, which are stricter than AMD's hardware. A finding does not stop the kernel.
//!
//! Only instructions with a [`Role`] are held to all of them. Other code may read past an object's end or share a word
//! as its compiler sees fit.

mod access;
mod clocks;
mod marks;
mod meetings;
mod notes;
mod objects;
mod races;

use std::mem::Discriminant;

use rustc_hash::FxHashSet;

pub use access::{check_batch, check_miss};
pub use notes::prelude;

use crate::group::Stop;
use crate::launch::Position;
use crate::lines::Role;
use crate::{Dispatch, FaultKind, Object};

/// Receives findings as they come, since the kernel may never end.
pub type Reporter<'a> = &'a (dyn Fn(Stop) + Sync);

/// A thread's access or operation, by its index in the workgroup and the low half of its instruction's address.
#[derive(Clone, Copy, Default)]
struct Deed {
    thread: u16,
    site: u32,
}

/// What is known about one workgroup.
#[derive(Default)]
pub struct Checker {
    position: Position,
    /// The running instruction.
    site: u64,
    role: Role,
    objects: objects::Objects,
    races: races::Races,
    meetings: meetings::Meetings,
    /// Set if the kernel only copies memory.
    carried: Option<marks::Carried>,
    reported: FxHashSet<(Discriminant<FaultKind>, u32, Option<u32>)>,
    /// They wait here until each wave has had its turn.
    findings: Vec<Stop>,
}

impl Checker {
    pub fn start(&mut self, position: Position, dispatch: &Dispatch) {
        self.position = position;
        self.objects.start(position.threads(), dispatch.group_segment_size);
        self.races.start(position.threads(), dispatch.group_segment_size as usize);
        self.meetings.start(position.threads());
        self.carried = dispatch.only_copies.then(Default::default);
    }

    /// All waves that are alive have met at a barrier.
    pub fn pass_barrier(&mut self) {
        self.races.order_all();
        self.count_barrier();
    }

    pub fn hand_over(&mut self, has_ended: bool, report: Reporter) {
        if has_ended {
            self.judge_absences();
        }
        self.findings.drain(..).for_each(report);
    }

    #[cold]
    fn find(&mut self, kind: FaultKind, deed: Deed, other: Option<Deed>, object: Option<Object>) {
        if self.reported.insert((std::mem::discriminant(&kind), deed.site, other.map(|other| other.site))) {
            let thread = |deed: Deed| self.position.thread(deed.thread.into());
            let address = |deed: Deed| self.site.wrapping_add(deed.site.wrapping_sub(self.site as u32) as i32 as u64);
            let other = other.map(|other| (thread(other), address(other)));
            let (block, thread, address) = (self.position.id, thread(deed), Some(address(deed)));
            self.findings.push(Stop { kind, block, thread, address, other, object });
        }
    }

    fn deed(&self, thread: usize) -> Deed {
        Deed { thread: thread as u16, site: self.site as u32 }
    }
}
