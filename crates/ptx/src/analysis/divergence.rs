//! Finds the values that can differ between the threads of a block, and the code that only some threads run.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::reaching::{CALLER, Reaching};
use super::{Function, Graph, Program, warps};
use crate::decode::{Effect, Flow};

/// The blocks that run between a varying branch and the point where its lanes are together again.
pub struct Region {
    pub branch: usize,
    /// Each block, with a bit for each of the branch's successors that leads to it.
    pub blocks: Vec<(usize, u64)>,
}

/// The threads among which values are compared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Among {
    Block,
    /// See [`warps`] for what this assumes.
    Warp,
    /// A warp of a block whose rows are whole warps. This assumes nothing more.
    Row,
}

pub struct Divergence {
    pub regions: Vec<Region>,
}

/// Where the values of a function are used. Each goes by the statement that makes it.
#[derive(Default)]
struct Uses {
    /// The values that are computed from each.
    dependents: FxHashMap<usize, Vec<usize>>,
    /// The blocks that branch on each.
    branches: FxHashMap<usize, Vec<usize>>,
    /// The blocks from the first to the last that read each register.
    readers: FxHashMap<u32, Range<usize>>,
    /// The registers that each block writes, with the values.
    written: Vec<Vec<(u32, usize)>>,
    /// The values that vary whatever the others do.
    sources: Vec<usize>,
}

impl Divergence {
    /// Blocks that are not `relevant` are left out, as if the threads that go there had exited.
    pub fn of(program: &Program<'_>, function: &Function<'_>, graph: &Graph, relevant: &[bool], among: Among) -> Self {
        let mut uses = Uses::of(program, function, graph, among);
        let (mut varying, mut parting, mut regions) = (FxHashSet::default(), FxHashSet::default(), Vec::new());
        while let Some(value) = uses.sources.pop() {
            if !varying.insert(value) {
                continue;
            }
            uses.sources.extend(uses.dependents.get(&value).into_iter().flatten());
            for &branch in uses.branches.get(&value).into_iter().flatten().filter(|&&branch| parting.insert(branch)) {
                let region = Region::after(graph, branch, relevant);
                let (Some(&(first, _)), Some(&(last, _))) = (region.blocks.first(), region.blocks.last()) else {
                    continue;
                };
                let is_read_outside = |(id, _): &&(u32, usize)| {
                    uses.readers.get(id).is_some_and(|read| read.start < first || read.end > last + 1)
                };
                let written = region.blocks.iter().flat_map(|&(block, _)| &uses.written[block]);
                uses.sources.extend(written.filter(is_read_outside).map(|&(_, value)| value));
                regions.push(region);
            }
        }
        Self { regions }
    }
}

impl Uses {
    fn of(program: &Program<'_>, function: &Function<'_>, graph: &Graph, among: Among) -> Self {
        let mut uses = Self { written: vec![Vec::new(); graph.blocks.len()], ..Self::default() };
        uses.sources.push(CALLER);
        let mut reaching = Reaching::new(function, graph);
        let has_windows = program.kernel().effects.has(Effect::GenericWindow);
        let all_read = std::cell::LazyCell::new(|| function.read_registers());
        let is_alone_read = |written: &[_]| written.iter().skip(1).all(|other| !all_read.contains(other));
        for (index, block) in graph.blocks.iter().enumerate() {
            if let Some(condition) = block.condition {
                for value in reaching.writers(condition, index, block.statements.end) {
                    uses.branches.entry(value).or_default().push(index);
                }
            }
            for (statement, instruction, facts) in function.instructions_in(block.statements.clone()) {
                let (written, read) = function.registers(instruction, facts);
                let (has, is_call) = (|effect| facts.effects.has(effect), facts.flow != Flow::Next);
                let is_uniform = has(Effect::Uniform)
                    || match among {
                        Among::Block => false,
                        Among::Warp => warps::is_uniform(function, instruction, false),
                        Among::Row => {
                            instruction.guard.is_none()
                                && !block.takes_turns
                                && is_alone_read(&written)
                                && warps::is_uniform(function, instruction, true)
                        }
                    };
                let is_private = has(Effect::LocalSpace) || has(Effect::GenericLoad) && has_windows;
                let is_unsettled = block.takes_turns && (has(Effect::Reads) || has(Effect::Polls));
                // Lanes that take turns may bring a shuffle different values from different places.
                let copies_a_lane = instruction.opcode == "shfl" && !block.takes_turns && is_alone_read(&written);
                if !is_uniform && (has(Effect::Varying) && !copies_a_lane || is_private || is_unsettled || is_call) {
                    uses.sources.push(statement);
                }
                for register in read {
                    uses.readers.entry(register.id).or_insert(index..index).end = index + 1;
                    if !is_uniform && !written.is_empty() {
                        for value in reaching.writers(register, index, statement) {
                            uses.dependents.entry(value).or_default().push(statement);
                        }
                    }
                }
                uses.written[index].extend(written.iter().map(|register| (register.id, statement)));
            }
        }
        uses
    }
}

/// Where some lanes wait for the wave to get to. The end of a loop comes before the block that follows it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Stop {
    block: usize,
    /// The number of blocks in the loop that ends before `block`, or `usize::MAX` for the block itself.
    loop_size: usize,
}

impl Region {
    /// The branch, and the blocks after it.
    pub fn all_blocks(&self) -> impl Iterator<Item = usize> {
        self.blocks.iter().map(|&(block, _)| block).chain([self.branch])
    }

    pub fn contains(&self, block: usize) -> bool {
        self.blocks.binary_search_by_key(&block, |&(block, _)| block).is_ok()
    }

    /// Follows the lanes as a wave would run them, always taking the earliest stop, until only one is left.
    fn after(graph: &Graph, branch: usize, relevant: &[bool]) -> Self {
        let stop = |from: usize, to: usize| match graph.blocks[to].loop_end {
            Some(end) if to <= from => Stop { block: end, loop_size: end - to },
            _ => Stop { block: to.max(from + 1), loop_size: usize::MAX },
        };
        let successors = |block: usize| graph.blocks[block].successors.iter().copied().filter(|&next| relevant[next]);
        let (mut stops, mut blocks) = (BTreeMap::<Stop, u64>::new(), BTreeMap::<usize, u64>::new());
        for (side, &successor) in
            graph.blocks[branch].successors.iter().enumerate().filter(|&(_, &next)| relevant[next])
        {
            *stops.entry(stop(branch, successor)).or_default() |= 1 << (side % 64);
        }
        // A side that ends without meeting the others leaves them apart for good.
        let all_sides = stops.values().fold(0, |all, sides| all | sides);
        while (stops.len() > 1 || stops.values().any(|&sides| sides != all_sides))
            && let Some((Stop { block: place, loop_size }, sides)) = stops.pop_first()
        {
            let run = if loop_size == usize::MAX { place..place + 1 } else { place - loop_size..place };
            for block in run.clone().filter(|&block| relevant.get(block) == Some(&true)) {
                *blocks.entry(block).or_default() |= sides;
                for next in successors(block).filter(|next| loop_size == usize::MAX || !run.contains(next)) {
                    *stops.entry(stop(run.end - 1, next)).or_default() |= sides;
                }
            }
        }
        Self { branch, blocks: blocks.into_iter().collect() }
    }
}
