//! Checks a kernel against CUDA's rules, which are stricter than AMD's hardware. A finding does not stop the kernel.
//!
//! Only instructions with a [`Role`] are held to all of them. Other code may read past an object's end or share a word
//! as its compiler sees fit.

mod access;
mod races;
mod warps;

use std::collections::HashSet;
use std::mem::Discriminant;

pub use access::{check_batch, check_miss};

use crate::group::Stop;
use crate::instruction::{Step, step};
use crate::launch::Position;
use crate::lines::Role;
use crate::syntax::Statement;
use crate::{Arch, Class, FaultKind};
use races::Races;

/// Receives findings as they come, since the kernel may never end.
pub type Reporter<'a> = &'a (dyn Fn(Stop) + Sync);

/// A thread's access or operation, by its index in the workgroup and the address of its instruction.
#[derive(Clone, Copy, Default)]
struct Deed {
    thread: u16,
    site: u64,
}

/// What is known about one workgroup.
#[derive(Default)]
pub struct Checker {
    position: Position,
    /// The bytes that were asked for, which the hardware rounds up.
    lds_bytes: u64,
    scratch_bytes: u64,
    /// The running instruction.
    site: u64,
    role: Role,
    races: Races,
    warps: warps::Warps,
    reported: HashSet<(Discriminant<FaultKind>, u64, Option<u64>)>,
    /// They wait here until each wave has had its turn.
    findings: Vec<Stop>,
}

impl Checker {
    pub fn start(&mut self, position: Position, lds_bytes: u32, scratch_bytes: u32) {
        (self.position, self.lds_bytes, self.scratch_bytes) = (position, lds_bytes.into(), scratch_bytes.into());
        self.races.start(position.threads(), lds_bytes as usize);
        self.warps.start(position.threads());
    }

    /// All threads that are alive have met at a barrier.
    pub fn pass_barrier(&mut self) {
        self.races.order_all();
    }

    pub fn hand_over(&mut self, report: Reporter) {
        self.findings.drain(..).for_each(report);
    }

    #[cold]
    fn find(&mut self, kind: FaultKind, deed: Deed, other: Option<Deed>) {
        if self.reported.insert((std::mem::discriminant(&kind), deed.site, other.map(|other| other.site))) {
            let thread = |deed: Deed| self.position.thread(deed.thread.into());
            let other = other.map(|other| (thread(other), other.site));
            self.findings.push(Stop {
                kind,
                block: self.position.id,
                thread: thread(deed),
                address: Some(deed.site),
                other,
            });
        }
    }

    fn deed(&self, thread: usize) -> Deed {
        Deed { thread: thread as u16, site: self.site }
    }
}

/// The step that goes before an instruction in checked code, if it needs one.
pub fn prelude(arch: Arch, text: &str, class: Class, site: u64, role: Role) -> Option<Step> {
    let statement = Statement::parse(arch, text, 0);
    let masks = statement.operands().ok().filter(|operands| operands.len() == 2 && operands[0] == operands[1]);
    let masks = masks.filter(|_| statement.name == "v_mov_b32").and_then(|operands| operands[0].vector().ok());
    let is_access = matches!(class, Class::Global | Class::Flat | Class::Scratch | Class::Lds);
    let masks = masks.filter(|_| matches!(role, Role::Arrival | Role::Meeting));
    (is_access || masks.is_some() || class == Class::Barrier).then(|| {
        step(move |wave, bus| {
            let Some(checker) = &mut bus.checker else { return Ok(()) };
            (checker.site, checker.role) = (site, role);
            if !is_access {
                for (half, active) in wave.scalars.active_halves() {
                    let (warp, masks) =
                        (wave.first_thread(half) / 32, masks.map(|masks| &wave.files[half][usize::from(masks)]));
                    match masks {
                        Some(masks) if role == Role::Meeting => checker.meet(warp, active, masks),
                        _ => checker.arrive(warp, active, masks),
                    }
                }
            }
            Ok(())
        })
    })
}
