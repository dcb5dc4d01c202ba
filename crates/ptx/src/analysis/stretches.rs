//! Finds the stretches of a kernel in which lanes must take turns, so that the rest can be plain code.
//!
//! A stretch has one way in, which the lanes of a wave take together. It has at most one way out, apart from the thread's
//! end, and that leads straight to a barrier that all threads reach. A lane that waits there for the rest of its wave
//! would have waited at the barrier anyway.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::divergence::{Among, Region};
use super::liveness::Liveness;
use super::{Divergence, Function, Graph, Program, meetings};
use crate::decode::{Effect, Facts, Flow};
use crate::syntax::Register;

/// A stretch makes more values vary, which may call for more stretches. The search gives up after this many rounds.
const MOST_ROUNDS: usize = 8;

pub struct Stretch {
    /// The statement at which it is entered.
    pub first: usize,
    /// The statement that follows it, unless all threads end inside.
    pub after: Option<usize>,
    /// If it runs more than once, the registers that it writes and whose last values it cannot see.
    pub fresh: Vec<Register>,
}

pub struct Stretches {
    pub all: Vec<Stretch>,
    /// For each statement, the index of its stretch.
    pub owners: Vec<Option<usize>>,
}

impl Stretches {
    /// `None` if lanes must take turns throughout the kernel.
    pub fn of(program: &Program<'_>) -> Option<Self> {
        let kernel = program.kernel();
        if !can_be_divided(program) {
            return None;
        }
        let mut graph = Graph::cut_before(kernel, Self::starts_block);
        for _ in 0..MOST_ROUNDS {
            let areas = Search::new(program, &graph).areas();
            let mut has_grown = false;
            for &block in areas.iter().flat_map(|area| &area.blocks) {
                has_grown |= !std::mem::replace(&mut graph.blocks[block].takes_turns, true);
            }
            if !has_grown {
                let stretches = Self::from_areas(kernel, &graph, &areas);
                // Code that cannot be reached is in no block, but must still be lowered.
                let is_covered = |index: usize| stretches.owners[index].is_some() || !waits(kernel, index);
                return (0..kernel.facts.len()).all(is_covered).then_some(stretches);
            }
        }
        None
    }

    /// Whether a stretch may start or end at such an instruction.
    pub(super) fn starts_block(facts: Facts) -> bool {
        matches!(facts.flow, Flow::Jump(_))
            || facts.effects.has(Effect::BlockBarrier)
            || facts.effects.has(Effect::Waits)
    }

    fn from_areas(kernel: &Function<'_>, graph: &Graph, areas: &[Area]) -> Self {
        let mut owners = vec![None; kernel.facts.len()];
        for (owner, area) in areas.iter().enumerate() {
            for block in area.blocks.iter().map(|&block| &graph.blocks[block]) {
                owners[block.statements.clone()].fill(Some(owner));
                // A guarded `ret` has a block of its own, but its guard is tested in this one.
                let (end, facts) = (block.statements.end, &kernel.facts);
                let is_guard = |&next: &usize| graph.blocks[next].statements == (end..end + 1);
                let returns = facts.get(end).is_some_and(|facts| matches!(facts.flow, Flow::Return | Flow::Exit));
                if returns && block.successors.iter().any(is_guard) {
                    owners[end] = Some(owner);
                }
            }
        }
        let liveness = std::cell::LazyCell::new(|| Liveness::of(kernel, graph));
        let stretch = |area: &Area| {
            let start = |block: usize| graph.blocks[block].statements.start;
            let is_repeated = graph.loop_around(area.entry).is_some();
            let mut fresh = if is_repeated { liveness.written_in(area.blocks.iter().copied()) } else { Vec::new() };
            fresh.retain(|&register| !liveness.is_live_before(register, area.entry));
            Stretch { first: start(area.entry), after: area.gate.map(start), fresh }
        };
        Self { all: areas.iter().map(stretch).collect(), owners }
    }
}

/// Whether the kernel's graph shows all that its threads do to each other, and each way that they can go.
fn can_be_divided(program: &Program<'_>) -> bool {
    let kernel = program.kernel();
    let mut instructions = kernel.instructions_in(0..kernel.facts.len());
    !kernel.reaches_recursion
        && !program.exits_in_a_call()
        && !program.functions[1..].iter().any(Function::must_share_turns)
        && !instructions.any(|(_, jump, facts)| matches!(facts.flow, Flow::JumpIndirect(_)) && jump.guard.is_some())
}

fn waits(kernel: &Function<'_>, statement: usize) -> bool {
    kernel.facts[statement].effects.has(Effect::Waits) || kernel.yield_points.binary_search(&statement).is_ok()
}

/// A stretch, as blocks of the graph.
struct Area {
    blocks: BTreeSet<usize>,
    entry: usize,
    gate: Option<usize>,
}

struct Search<'s> {
    program: &'s Program<'s>,
    graph: &'s Graph,
    predecessors: Vec<SmallVec<[usize; 2]>>,
    /// For each block, whether a thread that comes to it does anything more than end.
    has_work: Vec<bool>,
    regions: Vec<Region>,
    /// For each block, the regions that hold it.
    enclosing: Vec<SmallVec<[usize; 2]>>,
}

impl<'s> Search<'s> {
    fn new(program: &'s Program<'s>, graph: &'s Graph) -> Self {
        let kernel = program.kernel();
        let is_work = |facts: Facts| {
            facts.effects.has(Effect::Faults) || !matches!(facts.flow, Flow::Jump(_) | Flow::Return | Flow::Exit)
        };
        let has_work = graph.leads_to(|block| {
            kernel.instructions_in(graph.blocks[block].statements.clone()).any(|(.., facts)| is_work(facts))
        });
        let regions = Divergence::of(program, kernel, graph, &has_work, Among::Block).regions;
        let mut enclosing = vec![SmallVec::new(); graph.blocks.len()];
        for (index, region) in regions.iter().enumerate() {
            region.blocks.iter().for_each(|&(block, _)| enclosing[block].push(index));
        }
        Self { program, graph, predecessors: graph.predecessors(), has_work, regions, enclosing }
    }

    fn areas(&self) -> Vec<Area> {
        let (kernel, blocks) = (self.program.kernel(), &self.graph.blocks);
        let mut seeds: BTreeSet<usize> = meetings::split_blocks(self.program, kernel, self.graph).into_iter().collect();
        seeds.extend((0..blocks.len()).filter(|&block| {
            blocks[block].takes_turns || blocks[block].statements.clone().any(|statement| waits(kernel, statement))
        }));
        let mut areas = Vec::<Area>::new();
        for seed in seeds.into_iter().filter(|&seed| self.has_work[seed]) {
            if !areas.iter().any(|area| area.blocks.contains(&seed)) {
                let area = self.grow(seed, &mut areas);
                areas.push(area);
            }
        }
        areas
    }

    /// Widens one block to a stretch, which takes in any of the `others` that it touches.
    fn grow(&self, seed: usize, others: &mut Vec<Area>) -> Area {
        let (mut blocks, mut entries, mut gates) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        let (mut pending, mut is_taken) = (vec![seed], vec![false; self.regions.len()]);
        let mut runs_to_end = false;
        loop {
            while let Some(block) = pending.pop() {
                if !self.has_work[block] || !blocks.insert(block) {
                    continue;
                }
                entries.insert(block);
                if let Some(other) = others.iter().position(|other| other.blocks.contains(&block)) {
                    pending.extend(others.swap_remove(other).blocks);
                }
                for &index in &self.enclosing[block] {
                    if !std::mem::replace(&mut is_taken[index], true) {
                        let region = &self.regions[index];
                        pending.extend(region.all_blocks());
                        runs_to_end |= !self.is_balanced(region);
                    }
                }
                for &next in &self.graph.blocks[block].successors {
                    if self.is_gate(next) { _ = gates.insert(next) } else { pending.push(next) }
                }
            }
            let outside = |block: usize| self.predecessors[block].iter().filter(|&from| !blocks.contains(from));
            entries.retain(|&block| block == 0 || outside(block).next().is_some());
            gates.retain(|gate| !blocks.contains(gate));
            let entry = *entries.first().expect("every block can be reached from the first");
            pending.extend(entries.iter().skip(1).flat_map(|&block| outside(block)));
            if pending.is_empty() && (runs_to_end || gates.len() > 1) {
                // The one that a wave comes to first. Those before the entry are the tops of loops.
                pending.extend(gates.range(entry..).next().or(gates.last()));
            }
            if pending.is_empty() {
                return Area { blocks, entry, gate: gates.first().copied() };
            }
        }
    }

    /// Whether a block starts with a barrier that the threads come to together.
    fn is_gate(&self, block: usize) -> bool {
        let first = self.program.kernel().instructions_in(self.graph.blocks[block].statements.clone()).next();
        self.enclosing[block].is_empty()
            && first.is_some_and(|(_, it, facts)| facts.effects.has(Effect::BlockBarrier) && it.guard.is_none())
    }

    /// Whether each way through a region passes as many barriers. If not, any later one may pair with any other.
    fn is_balanced(&self, region: &Region) -> bool {
        let (mut passed, mut at_end) = (FxHashMap::default(), None);
        let mut pending = vec![(region.branch, 0)];
        while let Some((from, count)) = pending.pop() {
            for &block in self.graph.blocks[from].successors.iter().filter(|&&block| self.has_work[block]) {
                let known = if region.contains(block) { passed.insert(block, count) } else { at_end.replace(count) };
                if known.is_some_and(|known| known != count) {
                    return false;
                }
                if known.is_none() && region.contains(block) {
                    let facts = &self.program.kernel().facts[self.graph.blocks[block].statements.clone()];
                    let barriers = facts.iter().filter(|facts| facts.effects.has(Effect::BlockBarrier)).count();
                    pending.push((block, count + barriers));
                }
            }
        }
        true
    }
}
