//! Runs one workgroup: its waves take turns, in a random order, and meet at barriers.

use std::collections::VecDeque;

use crate::check::Checker;
use crate::code::Code;
use crate::instruction::LaneFault;
use crate::launch::Position;
use crate::memory::{Bus, VectorCache};
use crate::scalar::Transfer;
use crate::simd::accelerated;
use crate::wave::{Activity, Wave};
use crate::{Counts, FaultKind, Object};

/// The basic blocks that a wave runs before the next wave has its turn.
const WAVE_SLICE: usize = 256;

/// Boxed, because a wave is large and moves between lists.
pub type Waves = VecDeque<Box<Wave>>;

/// Why a grid stopped, and where.
pub struct Stop {
    pub kind: FaultKind,
    pub block: [u32; 3],
    pub thread: [u32; 3],
    /// The instruction's device address, if one was running.
    pub address: Option<u64>,
    /// Another thread, and the address of its instruction.
    pub other: Option<([u32; 3], u64)>,
    pub object: Option<Object>,
}

impl Stop {
    pub fn outside_code(kind: FaultKind) -> Box<Self> {
        Box::new(Self { kind, block: [0; 3], thread: [0; 3], address: None, other: None, object: None })
    }
}

/// Why a wave gave up its turn.
enum Pause {
    Yielded,
    AtBarrier,
    Ended,
}

#[derive(Default)]
pub struct Group {
    pub position: Position,
    /// Its place among the resident workgroups.
    pub seat: u32,
    pub lds: Vec<u64>,
    pub cache: VectorCache,
    pub checker: Option<Box<Checker>>,
    pub ready: Waves,
    pub at_barrier: Waves,
    pub ended: Waves,
    pub random: fastrand::Rng,
}

impl Group {
    pub fn has_ended(&self) -> bool {
        self.ready.is_empty() && self.at_barrier.is_empty()
    }

    /// Lends the bus what belongs to this workgroup, or takes it back.
    pub fn swap_memory(&mut self, bus: &mut Bus) {
        std::mem::swap(&mut bus.lds, &mut self.lds);
        std::mem::swap(&mut bus.vector_cache, &mut self.cache);
        std::mem::swap(&mut bus.checker, &mut self.checker);
    }

    /// Gives each wave that can run one turn, and returns what they did.
    pub fn run_round(&mut self, code: &Code, bus: &mut Bus, counts: &mut Counts) -> Result<Activity, Box<Stop>> {
        // Waves that have ended do not hold up a barrier. The start counts as one.
        if self.ready.is_empty() {
            std::mem::swap(&mut self.ready, &mut self.at_barrier);
            self.random.shuffle(self.ready.make_contiguous());
            bus.checker.iter_mut().for_each(|checker| checker.pass_barrier());
        }
        let mut activity = Activity::default();
        for _ in 0..self.ready.len() {
            let Some(mut wave) = self.ready.pop_front() else { break };
            let pause = accelerated(
                #[inline(always)]
                || run_wave(code, &mut wave, bus, counts),
            );
            let pause = pause.map_err(|(fault, address)| {
                let lane = fault.lane.unwrap_or(wave.scalars.exec().trailing_zeros() as usize % 64);
                let thread = self.position.thread(wave.first_thread(0) + lane);
                Box::new(Stop {
                    kind: fault.kind,
                    block: self.position.id,
                    thread,
                    address: Some(address),
                    other: None,
                    object: None,
                })
            })?;
            activity |= std::mem::take(&mut wave.activity);
            match pause {
                Pause::Yielded => self.ready.push_back(wave),
                Pause::AtBarrier => self.at_barrier.push_back(wave),
                Pause::Ended => self.ended.push_back(wave),
            }
        }
        Ok(activity)
    }
}

/// A fault comes with the address of its instruction.
#[inline(always)]
fn run_wave(code: &Code, wave: &mut Wave, bus: &mut Bus, counts: &mut Counts) -> Result<Pause, (Box<LaneFault>, u64)> {
    let mut came_from = wave.pc;
    for _ in 0..WAVE_SLICE {
        let Some(block) = code.block(wave.pc, wave.scalars.context) else {
            return Err((LaneFault::new(FaultKind::WildJump(wave.pc), None), came_from));
        };
        wave.in_flight = code.follow_loads(block, wave.in_flight)?;
        wave.used_registers = wave.used_registers.max(block.vector_registers);
        for (index, step) in block.steps.iter().enumerate() {
            step(wave, bus).map_err(|fault| (fault, block.addresses[index]))?;
        }
        *counts += block.counts;
        (came_from, wave.pc) = (block.transfer_address, block.next);
        match &block.transfer {
            Transfer::Next => {}
            Transfer::Branch { condition, target } => {
                if condition.holds(&wave.scalars) {
                    wave.pc = *target;
                }
            }
            Transfer::Jump { target, link } => {
                wave.pc = wave.scalars.pair(*target);
                wave.scalars.set_pair(*link, block.next);
            }
            Transfer::Barrier => return Ok(Pause::AtBarrier),
            Transfer::Sleep => {
                wave.activity.polled = true;
                break;
            }
            Transfer::End => return Ok(Pause::Ended),
            Transfer::Fault(kind) => return Err((LaneFault::new(kind.clone(), None), came_from)),
        }
    }
    Ok(Pause::Yielded)
}
