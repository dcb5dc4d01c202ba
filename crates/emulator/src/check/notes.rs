//! The steps that tell the checker which instruction runs, and what a compiler's notes say.

use super::Checker;
use crate::instruction::{Step, step};
use crate::lines::Role;
use crate::simd::{LANES, Row, set_bits};
use crate::syntax::{Place, Statement};
use crate::{Arch, Class, Device, FaultKind};

/// The step that goes before an instruction in checked code, if it needs one.
pub fn prelude(arch: Arch, text: &str, class: Class, site: u64, role: Role) -> Option<Step> {
    let statement = Statement::parse(arch, text, 0);
    if matches!(class, Class::Global | Class::Flat | Class::Scratch | Class::Lds) {
        let role = if is_spill(&statement, text) { Role::Unknown } else { role };
        return Some(step(move |_, bus| {
            bus.checker.iter_mut().for_each(|checker| (checker.site, checker.role) = (site, role));
            Ok(())
        }));
    }
    // The instructions that prepare a note's operands have its role too.
    let operands = statement.operands().ok().filter(|_| role.is_note())?;
    let (first, second) = match (statement.name, &operands[..]) {
        ("v_mov_b32", [to, from]) if to == from && !role.has_range() => (from, from),
        ("v_add_f64", [_, start, size]) if role.has_range() => (start, size),
        _ => return None,
    };
    let (first, second) = (usize::from(first.vector().ok()?), usize::from(second.vector().ok()?));
    Some(step(move |wave, bus| {
        let Some(checker) = &mut bus.checker else { return Ok(()) };
        checker.site = site;
        for (half, active) in wave.scalars.active_halves() {
            let (warp, file) = (wave.first_thread(half) / LANES, &wave.files[half]);
            checker.read_note(role, warp, active, [&file[first..], &file[second..]], bus.device);
        }
        Ok(())
    }))
}

/// A spill takes the role of the instruction before it. But only the program's accesses have a vector address.
fn is_spill(statement: &Statement, text: &str) -> bool {
    let has_none = |index: usize| {
        statement.operands().is_ok_and(|all| all.get(index).is_some_and(|it| it.place == Place::Nothing))
    };
    match statement.name.split('_').next() {
        Some("scratch") => has_none(usize::from(statement.name.contains("_load_"))),
        Some("buffer") => !text.contains("offen"),
        _ => false,
    }
}

impl Checker {
    #[inline(always)]
    fn read_note(&mut self, role: Role, warp: usize, active: u32, [first, second]: [&[Row]; 2], device: &dyn Device) {
        let word = first[0][active.trailing_zeros() as usize % LANES];
        let wide = |rows: &[Row], lane: usize| u64::from(rows[0][lane]) | u64::from(rows[1][lane]) << 32;
        let ranges = set_bits(active.into()).map(|lane| (lane, wide(first, lane), wide(second, lane)));
        match role {
            Role::Arrival => self.arrive(warp, active, &first[0]),
            Role::Meeting | Role::OrderedMeeting => self.meet(warp, active, &first[0], role == Role::OrderedMeeting),
            Role::Barrier => self.reach_barrier(warp, active, word),
            Role::Join => self.meetings.pass_join(warp, active, word),
            Role::Fence => self.races.clocks.fence(warp),
            Role::Commit => self.races.commit(warp, active),
            Role::Wait => self.races.wait(warp, active, word),
            Role::SharedVariable => ranges.take(1).for_each(|(_, start, size)| self.objects.add_shared(start, size)),
            Role::StackVariable => self.objects.place_on_stack(warp, active, &first[0], &second[0]),
            Role::Allocation | Role::FarShared => {
                for (_, start, size) in ranges.filter(|(_, start, _)| *start != 0) {
                    device.note_allocation(start..start.saturating_add(size), role == Role::FarShared);
                }
            }
            Role::Free => {
                for (lane, address, _) in ranges.filter(|(_, start, _)| *start != 0 && !device.note_free(*start)) {
                    self.find(
                        FaultKind::InvalidFree { address },
                        self.deed(warp * LANES + lane),
                        None,
                        device.object(address),
                    );
                }
            }
            Role::Unknown | Role::Access | Role::Atomic | Role::Copy => {}
        }
    }
}
