//! The generators that give NVIDIA's numbers, on the GPU and on the host.
//!
//! Each is many sequences, its lanes, which take turns to give a few values. A call may end inside a turn. The lane's
//! state then stays as it was, and the next call does that turn again and skips the values that were given. The states
//! of a GPU's generator lie on the GPU, so a graph gives new numbers at each launch.

mod kernel;
mod mt19937;
mod mtgp32;
mod philox;
mod recipe;
mod sobol;
mod xorwow;

use cuhip_bridge::Queue;

use crate::generator::Maker;
use crate::gpu::{Gpu, Memory};
use crate::prelude::*;
use crate::request::{Law, Request};
use crate::settings::Settings;
use kernel::Code;
use recipe::Recipe;
pub use sobol::Sobol;

/// Where a seeding puts the lanes.
#[derive(Clone, Copy, Default)]
pub struct Start {
    pub seed: u64,
    pub lanes: u64,
    /// How many turns each lane has had.
    pub rounds: u64,
    /// The lane whose turn is next. Those before it have had one more.
    pub next: u64,
    /// How many values each dimension gets, for Sobol alone.
    pub points: u64,
    /// Whether each lane has a seed of its own, for XORWOW alone. Only the host seeds those.
    pub has_many_seeds: bool,
}

pub trait Engine: Code {
    /// The default ordering has the most.
    fn lanes(&self, ordering: curandOrdering_t) -> u64;
    /// The states of all lanes, or of the first if it has a `doubler`.
    fn seed_on_host(&self, start: Start) -> Vec<u32>;
    /// Fills `words`, and moves the lane's state on.
    fn draw(&self, seed: u64, lane: u64, state: &mut [u32], words: &mut [u32]);

    /// # Safety
    /// `states` must have room for all lanes.
    unsafe fn seed_on_gpu(&self, queue: &Queue, states: u64, start: Start) -> Result;

    /// If its lanes cost so much to seed that each waits until it is needed.
    fn doubler(&self) -> Option<&'static dyn Doubler> {
        None
    }
}

/// Seeds as many lanes again as there are.
pub trait Doubler {
    fn on_host(&self, states: &mut Vec<u32>);

    /// # Safety
    /// `states` must have room for them.
    unsafe fn on_gpu(&self, queue: &Queue, states: u64, lanes: u64) -> Result;
}

enum States {
    Host(Vec<u32>),
    Device(Gpu, Memory),
}

pub struct Own {
    engine: &'static dyn Engine,
    states: States,
    /// Its `next` moves on.
    start: Start,
    /// How many values of the next turn have been given.
    skip: u64,
    /// How many lanes are seeded.
    ready: u64,
}

impl Own {
    pub fn engine(kind: curandRngType_t) -> Option<&'static dyn Engine> {
        match kind {
            CURAND_RNG_PSEUDO_XORWOW => Some(&xorwow::Xorwow),
            CURAND_RNG_PSEUDO_PHILOX4_32_10 => Some(&philox::Philox),
            CURAND_RNG_PSEUDO_MTGP32 => Some(&mtgp32::Mtgp32),
            CURAND_RNG_PSEUDO_MT19937 => Some(&mt19937::Mt19937),
            _ => None,
        }
    }

    pub fn new(engine: &'static dyn Engine, is_on_host: bool) -> Result<Self> {
        let states = if is_on_host {
            States::Host(Vec::new())
        } else {
            let words = engine.lanes(CURAND_ORDERING_PSEUDO_DEFAULT) as usize * engine.state_words();
            let gpu = Gpu::current()?;
            let memory = Memory::new(gpu.context, words * size_of::<u32>())?;
            States::Device(gpu, memory)
        };
        Ok(Self { engine, states, start: Start::default(), skip: 0, ready: 0 })
    }
}

/// Reads a table of hexadecimal numbers, with comments.
fn numbers(table: &str) -> impl Iterator<Item = u64> {
    let words = table.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace);
    words.map(|word| u64::from_str_radix(word, 16).expect("the table holds only numbers"))
}

/// Writes one of the values that some words give to its position on the host.
fn put(request: &Request, position: u64, recipe: Recipe, words: &[u32], index: usize) {
    let (bits, bytes) = (recipe.value(words, index, request.parameters).to_le_bytes(), request.law.bytes());
    assert!(position < request.count as u64);
    // SAFETY: the request's maker vouches for the output.
    unsafe { ((request.out + position * bytes as u64) as *mut u8).copy_from_nonoverlapping(bits.as_ptr(), bytes) };
}

fn generate_on_host(engine: &dyn Engine, states: &mut [u32], start: Start, skip: u64, request: &Request) {
    let (recipe, end) = (engine.recipe(request.law), skip + request.count as u64);
    let mut words = vec![0; recipe.words_for(recipe.turn)];
    for (turn, first) in (0..end).step_by(recipe.turn).enumerate() {
        let lane = (start.next + turn as u64) % start.lanes;
        let state = &mut states[lane as usize * engine.state_words()..][..engine.state_words()];
        let is_whole = first + recipe.turn as u64 <= end;
        let mut copy = if is_whole { Vec::new() } else { state.to_vec() };
        engine.draw(start.seed, lane, if is_whole { state } else { &mut copy }, &mut words);
        for position in first.max(skip)..end.min(first + recipe.turn as u64) {
            put(request, position - skip, recipe, &words, (position - first) as usize);
        }
    }
}

impl Maker for Own {
    fn gpu(&self) -> Option<&Gpu> {
        if let States::Device(gpu, _) = &self.states { Some(gpu) } else { None }
    }

    fn seed(&mut self, settings: &Settings, stream: cudaStream_t) -> Result {
        let (lanes, turn) = (self.engine.lanes(settings.ordering), self.engine.recipe(Law::Bits).turn as u64);
        let turns = settings.offset / turn;
        let (seed, has_many_seeds) = (settings.seed, settings.ordering == CURAND_ORDERING_PSEUDO_SEEDED);
        self.start = Start { seed, lanes, rounds: turns / lanes, next: turns % lanes, points: 0, has_many_seeds };
        self.ready = if self.engine.doubler().is_some() { 1 } else { lanes };
        // NVIDIA's Philox keeps its place in the first turn.
        if settings.offset != 0 || !settings.can_skip() {
            self.skip = settings.offset % turn;
        }
        match &mut self.states {
            States::Host(states) => *states = self.engine.seed_on_host(self.start),
            States::Device(gpu, memory) if has_many_seeds => {
                gpu.context.wait_for(stream)?;
                memory.write(0, &self.engine.seed_on_host(self.start)[..])?;
            }
            States::Device(gpu, memory) => {
                // SAFETY: `new` made room for the most lanes.
                gpu.run(stream, &mut |queue| unsafe { self.engine.seed_on_gpu(queue, memory.address, self.start) })?;
            }
        }
        Ok(())
    }

    fn lacks_lanes(&self, count: usize) -> bool {
        let turns = (self.skip + count as u64).div_ceil(self.engine.recipe(Law::Bits).turn as u64);
        self.ready < self.start.lanes.min(self.start.next + turns)
    }

    fn add_lanes(&mut self, count: usize, stream: cudaStream_t) -> Result {
        while let Some(doubler) = self.engine.doubler().filter(|_| self.lacks_lanes(count)) {
            match &mut self.states {
                States::Host(states) => doubler.on_host(states),
                States::Device(gpu, memory) => {
                    // SAFETY: the number of all lanes is a power of 2.
                    gpu.run(stream, &mut |queue| unsafe { doubler.on_gpu(queue, memory.address, self.ready) })?;
                }
            }
            self.ready *= 2;
        }
        Ok(())
    }

    /// The offset counts whole turns, as NVIDIA's does.
    fn generate(&mut self, request: &Request, stream: cudaStream_t) -> Result<u64> {
        let (engine, start, skip) = (self.engine, self.start, self.skip);
        match &mut self.states {
            States::Host(states) => generate_on_host(engine, states, start, skip, request),
            States::Device(gpu, memory) => {
                // SAFETY: the states are seeded for these lanes.
                gpu.run(stream, &mut |queue| unsafe {
                    kernel::run(engine, queue, memory.address, start, skip, request)
                })?;
            }
        }
        let (end, turn) = (skip + request.count as u64, engine.recipe(request.law).turn as u64);
        (self.start.next, self.skip) = ((start.next + end / turn) % start.lanes, end % turn);
        Ok(end / turn)
    }

    fn rewind(&mut self) {
        self.skip = 0;
    }
}
