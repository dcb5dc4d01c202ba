//! Runs a grid on host threads, sharing them among workgroups so that none that is resident can starve another.
//!
//! A thread usually runs one workgroup to its end before it starts the next. It takes on more only when that waits or
//! runs long. The calling thread begins alone, since most grids end sooner than a thread would start.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::Scope;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::check::Reporter;
use crate::code::Code;
use crate::group::{Group, Stop, Waves};
use crate::launch::{Launch, Position, ThreadIds};
use crate::memory::{Bus, ScalarCache, VectorCache};
use crate::wave::{Activity, POISON_PAIR};
use crate::{Arch, Counts, Device, Dispatch, FaultKind, mode};

/// The times that each wave runs before the next workgroup has its turn.
const GROUP_SLICE: usize = 1024;
/// A thread starts another once it has worked for the first time, if the grid will take the second at its pace so far.
const RECRUITING_TIMES: [Duration; 2] = [Duration::from_micros(20), Duration::from_micros(200)];
/// The rounds between two looks at the clock.
const ROUNDS_PER_LOOK: usize = 8;
/// The waves that a thread leaves for a later one.
const MAX_SPARE_WAVES: usize = 32;

static SPARE_WAVES: Mutex<Vec<Waves>> = Mutex::new(Vec::new());

/// What the threads of one dispatch share.
struct Grid<'a> {
    code: &'a Code,
    launch: Launch,
    dispatch: &'a Dispatch,
    device: &'a dyn Device,
    report: Reporter<'a>,
    /// As it was when the dispatch began.
    scalar_cache: ScalarCache,
    began: Instant,
    progress: Mutex<Progress>,
    has_stopped: AtomicBool,
    threads_left: AtomicUsize,
}

struct Progress {
    started_groups: u64,
    free_seats: VecDeque<u32>,
    counts: Counts,
    /// That of the first workgroup that has one, so that the report does not depend on the threads' speed.
    stop: Option<(u64, Box<Stop>)>,
}

pub fn run(
    arch: Arch,
    code: &Code,
    dispatch: &Dispatch,
    device: &dyn Device,
    report: Reporter,
) -> Result<Counts, Box<Stop>> {
    let mut bus = Bus::new(device, ScalarCache::default());
    let launch =
        Launch::new(arch, dispatch, &mut bus).map_err(|why| Stop::outside_code(FaultKind::InvalidDispatch(why)))?;
    let free_seats = (0..u64::from(launch.residency.seats()).min(launch.groups) as u32).collect();
    let grid = Grid {
        code,
        launch,
        dispatch,
        device,
        report,
        scalar_cache: bus.scalar_cache.clone(),
        began: Instant::now(),
        progress: Mutex::new(Progress { started_groups: 0, free_seats, counts: Counts::default(), stop: None }),
        has_stopped: AtomicBool::new(false),
        threads_left: AtomicUsize::new(device.settings().threads.saturating_sub(1)),
    };
    std::thread::scope(|scope| grid.work(bus, scope));
    let Progress { counts, stop, .. } = grid.progress.into_inner();
    stop.map_or(Ok(counts), |(_, stop)| Err(stop))
}

impl Grid<'_> {
    fn work<'scope>(&'scope self, bus: Bus<'scope>, scope: &'scope Scope<'scope, '_>) {
        mode::reset_host_mode();
        let mut worker = Worker {
            bus,
            counts: Counts::default(),
            spare_waves: SPARE_WAVES.lock().pop().unwrap_or_default(),
            spare_group: None,
            thread_ids: ThreadIds::default(),
        };
        let (mut rounds, mut since) = (0, Instant::now());
        let outcome = worker.run(self, &mut || {
            rounds += 1;
            if rounds % ROUNDS_PER_LOOK == 1
                && self.threads_left.load(Relaxed) != 0
                && since.elapsed() > RECRUITING_TIMES[0]
            {
                self.recruit(scope);
                since = Instant::now();
            }
        });
        worker.spare_waves.truncate(MAX_SPARE_WAVES);
        SPARE_WAVES.lock().push(worker.spare_waves);

        let mut progress = self.progress.lock();
        progress.counts += worker.counts;
        progress.counts.1 += worker.bus.bank_conflicts;
        if let Err(stop) = outcome {
            self.has_stopped.store(true, Relaxed);
            progress.stop = progress.stop.take().into_iter().chain([stop]).min_by_key(|(index, _)| *index);
        }
    }

    fn recruit<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        let has_work = |progress: &Progress| {
            let left = (self.launch.groups - progress.started_groups) as f32 / progress.started_groups as f32;
            self.began.elapsed().as_secs_f32() * left > RECRUITING_TIMES[1].as_secs_f32()
                && !progress.free_seats.is_empty()
        };
        if has_work(&self.progress.lock())
            && self.threads_left.try_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok()
        {
            let work = move || self.work(Bus::new(self.device, self.scalar_cache.clone()), scope);
            // Without it, the threads that there are do the work.
            let _ = std::thread::Builder::new().name("mock-kernel".into()).spawn_scoped(scope, work);
        }
    }

    /// Gives back a seat, if any, and takes the next workgroup if there is room for it.
    fn next_group(&self, vacated: Option<u32>) -> Option<(Position, u32)> {
        let mut progress = self.progress.lock();
        progress.free_seats.extend(vacated);
        let index = Some(progress.started_groups).filter(|index| *index < self.launch.groups)?;
        let seat = progress.free_seats.pop_front()?;
        progress.started_groups += 1;
        drop(progress);
        Some((self.launch.position(index), seat))
    }
}

/// One thread's part of a dispatch.
struct Worker<'a> {
    bus: Bus<'a>,
    counts: Counts,
    spare_waves: Waves,
    /// The last that ended. Its lists and its LDS serve the next.
    spare_group: Option<Box<Group>>,
    thread_ids: ThreadIds,
}

impl Worker<'_> {
    /// Calls `tick` after each round of work. An error comes with the index of its workgroup.
    fn run(&mut self, grid: &Grid, tick: &mut dyn FnMut()) -> Result<(), (u64, Box<Stop>)> {
        let (mut resident, mut idle, mut vacated) = (VecDeque::new(), Idle::default(), None);
        while !grid.has_stopped.load(Relaxed) {
            if let Some((position, seat)) = grid.next_group(vacated.take()) {
                resident.push_back(self.start_group(grid, position, seat));
                idle = Idle::default();
            }
            let Some(mut group) = resident.pop_front() else { break };
            if grid.device.should_stop() {
                return Err((u64::MAX, Stop::outside_code(FaultKind::Stopped)));
            }
            group.swap_memory(&mut self.bus);
            let activity = self.run_turn(grid, &mut group, tick).map_err(|stop| (group.position.index, stop))?;
            group.swap_memory(&mut self.bus);
            if group.has_ended() {
                vacated = Some(group.seat);
                self.spare_waves.append(&mut group.ended);
                self.spare_group = Some(group);
            } else {
                resident.push_back(group);
            }
            if activity.is_waiting() { idle.note_turn(resident.len()) } else { idle = Idle::default() }
        }
        Ok(())
    }

    fn start_group(&mut self, grid: &Grid, position: Position, seat: u32) -> Box<Group> {
        let mut group = self.spare_group.take().unwrap_or_default();
        (group.position, group.seat, group.cache) = (position, seat, VectorCache::default());
        group.random.seed(self.bus.settings.seed.rotate_left(32) ^ position.index);
        if self.bus.settings.is_checked {
            group.checker.get_or_insert_default().start(position, grid.dispatch);
        }
        group.lds.clear();
        group.lds.resize(grid.launch.lds_len, POISON_PAIR);
        let ids = self.thread_ids.of(&position);
        for (index, ids) in ids.chunks(grid.launch.wave_size).enumerate() {
            let mut wave = self.spare_waves.pop_back().unwrap_or_default();
            grid.launch.start(&mut wave, &position, seat, index, ids);
            group.at_barrier.push_back(wave);
        }
        group
    }

    /// Runs a workgroup until it ends, waits, or has had its share. Returns what it did, if it is still alive.
    fn run_turn(&mut self, grid: &Grid, group: &mut Group, tick: &mut dyn FnMut()) -> Result<Activity, Box<Stop>> {
        let mut turn = Activity::default();
        for _ in 0..GROUP_SLICE {
            let round = group.run_round(grid.code, &mut self.bus, &mut self.counts);
            self.bus.checker.iter_mut().for_each(|checker| checker.hand_over(group.has_ended(), grid.report));
            let round = round?;
            turn |= round;
            if round.is_waiting() && !group.has_ended() {
                break;
            }
            tick();
            if group.has_ended() {
                return Ok(Activity::default());
            }
        }
        Ok(turn)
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
