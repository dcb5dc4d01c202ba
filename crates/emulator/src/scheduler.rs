//! Runs a grid on one host thread, sharing it among waves and workgroups so that none can starve another.
//!
//! A workgroup usually runs to its end before the next starts. Others become resident only when it waits or runs long.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::code::Code;
use crate::instruction::LaneFault;
use crate::launch::{Launch, Position};
use crate::memory::{Bus, VectorCache};
use crate::scalar::Transfer;
use crate::wave::{Activity, POISON_PAIR, Wave};
use crate::{Arch, Counts, Device, Dispatch, FaultKind, mode};

/// The workgroups that can be alive together, which bounds a cooperative grid.
const MAX_RESIDENT_GROUPS: usize = 256;
/// The basic blocks that a wave runs before the next wave has its turn.
const WAVE_SLICE: usize = 256;
/// The times that each wave runs before the next workgroup has its turn.
const GROUP_SLICE: usize = 1024;
/// The waves that a thread keeps for its next dispatch.
const MAX_SPARE_WAVES: usize = 32;

/// Boxed, because a wave is large and moves between lists.
type SpareWaves = Vec<Box<Wave>>;

thread_local! {
    static SPARE_WAVES: RefCell<SpareWaves> = const { RefCell::new(Vec::new()) };
}

/// Why a grid stopped, and where.
pub struct Stop {
    pub kind: FaultKind,
    pub block: [u32; 3],
    pub thread: [u32; 3],
    /// The instruction's device address, if one was running.
    pub address: Option<u64>,
}

impl Stop {
    fn outside_code(kind: FaultKind) -> Box<Self> {
        Box::new(Self { kind, block: [0; 3], thread: [0; 3], address: None })
    }
}

/// Why a wave gave up its turn.
enum Pause {
    Yielded,
    AtBarrier,
    Ended,
}

struct Group {
    position: Position,
    lds: Vec<u64>,
    cache: VectorCache,
    ready: VecDeque<Box<Wave>>,
    at_barrier: VecDeque<Box<Wave>>,
}

struct Scheduler<'a> {
    code: &'a Code,
    launch: Launch,
    bus: Bus<'a>,
    counts: Counts,
    spare_waves: SpareWaves,
}

pub fn run(arch: Arch, code: &Code, dispatch: &Dispatch, device: &dyn Device) -> Result<Counts, Box<Stop>> {
    mode::reset_host_mode();
    let mut bus = Bus::new(device);
    let launch =
        Launch::new(arch, dispatch, &mut bus).map_err(|why| Stop::outside_code(FaultKind::InvalidDispatch(why)))?;
    let mut scheduler = Scheduler { code, launch, bus, counts: Counts::default(), spare_waves: SPARE_WAVES.take() };
    scheduler.run_grid()?;
    scheduler.spare_waves.truncate(MAX_SPARE_WAVES);
    SPARE_WAVES.set(scheduler.spare_waves);
    Ok(scheduler.counts)
}

impl Scheduler<'_> {
    fn run_grid(&mut self) -> Result<(), Box<Stop>> {
        let mut positions = self.launch.positions();
        let mut resident = VecDeque::new();
        let mut idle = Idle::default();
        loop {
            if resident.len() < MAX_RESIDENT_GROUPS
                && let Some(position) = positions.next()
            {
                resident.push_back(self.start_group(position));
                idle = Idle::default();
            }
            let Some(mut group) = resident.pop_front() else { return Ok(()) };
            if self.bus.device.should_stop() {
                return Err(Stop::outside_code(FaultKind::Stopped));
            }
            std::mem::swap(&mut self.bus.lds, &mut group.lds);
            std::mem::swap(&mut self.bus.vector_cache, &mut group.cache);
            let activity = self.run_group(&mut group)?;
            std::mem::swap(&mut self.bus.vector_cache, &mut group.cache);
            std::mem::swap(&mut self.bus.lds, &mut group.lds);
            if !group.ready.is_empty() {
                resident.push_back(group);
            }
            if activity.is_waiting() { idle.note_turn(resident.len()) } else { idle = Idle::default() }
        }
    }

    fn start_group(&mut self, position: Position) -> Group {
        let waves = (0..position.threads().div_ceil(self.launch.wave_size)).map(|index| {
            let mut wave = self.spare_waves.pop().unwrap_or_default();
            self.launch.start(&mut wave, &position, index);
            wave
        });
        let ready = waves.collect();
        Group {
            position,
            lds: vec![POISON_PAIR; self.launch.lds_len],
            cache: VectorCache::default(),
            ready,
            at_barrier: VecDeque::new(),
        }
    }

    /// Runs a workgroup until it ends, waits, or has had its share. Returns what it did, if it is still alive.
    fn run_group(&mut self, group: &mut Group) -> Result<Activity, Box<Stop>> {
        let mut turn = Activity::default();
        for _ in 0..GROUP_SLICE {
            let mut round = Activity::default();
            for _ in 0..group.ready.len() {
                let Some(mut wave) = group.ready.pop_front() else { break };
                let pause = self.run_wave(&mut wave).map_err(|(fault, address)| {
                    let lane = fault.lane.unwrap_or(wave.scalars.exec().trailing_zeros() as usize % 64);
                    let thread = group.position.thread(wave.index as usize * self.launch.wave_size + lane);
                    Box::new(Stop { kind: fault.kind, block: group.position.id, thread, address: Some(address) })
                })?;
                round |= std::mem::take(&mut wave.activity);
                match pause {
                    Pause::Yielded => group.ready.push_back(wave),
                    Pause::AtBarrier => group.at_barrier.push_back(wave),
                    Pause::Ended => self.spare_waves.push(wave),
                }
            }
            // Waves that have ended do not hold up a barrier.
            if group.ready.is_empty() {
                if group.at_barrier.is_empty() {
                    return Ok(Activity::default());
                }
                std::mem::swap(&mut group.ready, &mut group.at_barrier);
            }
            turn |= round;
            if round.is_waiting() {
                break;
            }
        }
        Ok(turn)
    }

    /// A fault comes with the address of its instruction.
    fn run_wave(&mut self, wave: &mut Wave) -> Result<Pause, (Box<LaneFault>, u64)> {
        let mut came_from = wave.pc;
        for _ in 0..WAVE_SLICE {
            let Some(block) = self.code.block(wave.pc) else {
                return Err((LaneFault::new(FaultKind::WildJump(wave.pc), None), came_from));
            };
            for (index, step) in block.steps.iter().enumerate() {
                step(wave, &mut self.bus).map_err(|fault| (fault, block.addresses[index]))?;
            }
            self.counts += block.counts;
            (came_from, wave.pc) = (block.transfer_address, block.next);
            match &block.transfer {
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
}

/// Gives the host's core away while every workgroup waits for something outside the grid.
#[derive(Default)]
struct Idle {
    turns: usize,
    /// When the wait began, and when the thread last woke.
    times: Option<(Instant, Instant)>,
}

impl Idle {
    /// Polling may be work that only looks like waiting, so the grid always gets this long between naps.
    const AWAKE: Duration = Duration::from_micros(200);
    const LONGEST_NAP: Duration = Duration::from_millis(1);

    fn note_turn(&mut self, resident_groups: usize) {
        self.turns += 1;
        if self.turns < resident_groups {
            return;
        }
        self.turns = 0;
        let now = Instant::now();
        let (began, woke) = self.times.get_or_insert((now, now));
        if now - *woke >= Self::AWAKE {
            std::thread::sleep(((now - *began) / 64).min(Self::LONGEST_NAP));
            *woke = Instant::now();
        }
    }
}
