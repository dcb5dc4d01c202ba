//! Finds barriers and warp operations that threads may reach from different places.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::divergence::{Among, Region};
use super::{Divergence, Function, Graph, Program};
use crate::decode::{Effect, Facts, Flow};
use crate::syntax::{Instruction, OperandKind};

/// A barrier, a warp operation, or a call that may reach one.
#[derive(Clone, Copy, PartialEq)]
struct Site<'a> {
    /// `None` for a call.
    opcode: Option<&'a str>,
    /// `None` for a call.
    mask: Option<OperandKind<'a>>,
}

impl Site<'_> {
    fn is_like(self, other: Self) -> bool {
        self.opcode.zip(other.opcode).is_none_or(|(a, b)| a == b)
    }

    fn lanes(self) -> Option<u32> {
        if let OperandKind::Constant(constant) = self.mask? { Some(constant.integer()? as u32) } else { None }
    }

    fn has_mask_of(self, other: Self) -> bool {
        self.mask.zip(other.mask).is_none_or(|(a, b)| a == b) || self.lanes().is_some() && self.lanes() == other.lanes()
    }
}

/// Whether lanes in lockstep might not all reach some barrier or warp operation together.
pub fn has_split_meeting(program: &Program<'_>, function: &Function<'_>) -> bool {
    function.effects.has_meeting() && !split_blocks(program, function, &Graph::of(function)).is_empty()
}

/// The blocks in which they might not, with the branches that part them.
pub fn split_blocks(program: &Program<'_>, function: &Function<'_>, graph: &Graph) -> Vec<usize> {
    let search = |effect| function.effects.has(effect).then(|| Search::new(program, function, graph, effect));
    let mut blocks = Vec::new();
    if let Some(barriers) = search(Effect::BlockBarrier) {
        blocks.extend(barriers.skipped_by_some().iter().flat_map(Region::all_blocks));
        blocks.extend(barriers.some_threads_exit_in_a_call().then_some(0));
    }
    // Before sm_70, the lanes of a warp operation had to execute the same instruction.
    if let Some(warps) = search(Effect::WarpSync).filter(|_| program.contents.preamble.sm >= 70) {
        blocks.extend(warps.on_two_sides().iter().flat_map(Region::all_blocks));
        blocks.extend(warps.one_after_another());
    }
    blocks
}

struct Search<'s, 'a> {
    program: &'s Program<'s>,
    function: &'s Function<'a>,
    graph: &'s Graph,
    /// Those of each block.
    sites: Vec<SmallVec<[Site<'a>; 1]>>,
}

impl<'s, 'a> Search<'s, 'a> {
    fn new(program: &'s Program<'s>, function: &'s Function<'a>, graph: &'s Graph, effect: Effect) -> Self {
        let site = |(_, instruction, facts): (usize, &Instruction<'a>, Facts)| {
            let own = (facts.flow == Flow::Next).then_some(instruction);
            program.effects(function, facts).has(effect).then(|| Site {
                opcode: own.map(|own| own.opcode),
                mask: own.and_then(|own| function.operands(own).last()).map(|mask| function.original(mask.kind)),
            })
        };
        let sites = graph
            .blocks
            .iter()
            .map(|block| function.instructions_in(block.statements.clone()).filter_map(site).collect());
        Self { program, function, graph, sites: sites.collect() }
    }

    fn any_in(&self, block: usize, holds: impl Fn(Facts) -> bool) -> bool {
        self.function.facts[self.graph.blocks[block].statements.clone()].iter().any(|&facts| holds(facts))
    }

    /// Whether threads return or exit in this block, other than with a fault.
    fn is_end(&self, block: usize) -> bool {
        self.graph.blocks[block].successors.is_empty() && !self.any_in(block, |facts| facts.effects.has(Effect::Faults))
    }

    /// Threads that can reach no site, and no block that `matters`, count as gone.
    fn regions(&self, among: Among, matters: impl Fn(usize) -> bool) -> Vec<Region> {
        let relevant = self.graph.leads_to(|block| !self.sites[block].is_empty() || matters(block));
        let is_branch =
            |block: &super::graph::Block| block.successors.iter().filter(|&&next| relevant[next]).count() > 1;
        if !self.graph.blocks.iter().any(is_branch) {
            return Vec::new();
        }
        Divergence::of(self.program, self.function, self.graph, &relevant, among).regions
    }

    /// The different sites in a region, each with the sides that lead to it.
    fn sites_in(&self, region: &Region) -> SmallVec<[(Site<'a>, u64); 4]> {
        let mut found = SmallVec::new();
        for site in
            region.blocks.iter().flat_map(|&(block, sides)| self.sites[block].iter().map(move |&site| (site, sides)))
        {
            if !found.contains(&site) {
                found.push(site);
            }
        }
        found
    }

    /// Any barrier pairs with any other, so one that only some threads reach is enough. It must also wait for a thread
    /// that stores on its way out, or returns to a caller that might.
    fn skipped_by_some(&self) -> Vec<Region> {
        let writes = |facts| self.program.effects(self.function, facts).has(Effect::Writes);
        let matters = |block| self.any_in(block, writes) || !self.function.header.is_kernel && self.is_end(block);
        let has_site = |region: &Region| region.blocks.iter().any(|&(block, _)| !self.sites[block].is_empty());
        self.regions(Among::Block, matters).into_iter().filter(has_site).collect()
    }

    /// The graph does not show that way out, nor what the threads do on it.
    fn some_threads_exit_in_a_call(&self) -> bool {
        if !self.program.exits_in_a_call() {
            return false;
        }
        let may_exit =
            |facts: Facts| facts.flow != Flow::Exit && self.program.effects(self.function, facts).has(Effect::Exits);
        let comes_before = self.graph.leads_to(|block| !self.sites[block].is_empty());
        (0..comes_before.len()).any(|block| comes_before[block] && self.any_in(block, may_exit))
    }

    /// A warp operation on one side alone nearly always has a mask for that side, so it takes one on each.
    fn on_two_sides(&self) -> Vec<Region> {
        let mut regions = self.regions(Among::Block, |_| false);
        regions.retain(|region| {
            let sites = self.sites_in(region);
            sites.iter().any(|&(a, these)| sites.iter().any(|&(b, those)| these & those == 0 && a.is_like(b)))
        });
        regions
    }

    /// The lanes that skip a warp operation may come to it on a later round, or to its like after a later branch.
    fn one_after_another(&self) -> FxHashSet<usize> {
        let with_sites = |region| Some((self.sites_in(&region), region)).filter(|(sites, _)| !sites.is_empty());
        let regions: Vec<_> =
            self.regions(Among::Block, |block| self.is_end(block)).into_iter().filter_map(with_sites).collect();
        let mut blocks = FxHashSet::default();
        if regions.is_empty() {
            return blocks;
        }
        let splitting: FxHashSet<_> =
            self.regions(Among::Warp, |block| self.is_end(block)).iter().map(|region| region.branch).collect();
        for (later_sites, later) in &regions {
            let has_fixed_mask = later_sites.iter().any(|(site, _)| site.lanes().is_some());
            if has_fixed_mask && splitting.contains(&later.branch) && self.is_repeated(later.branch) {
                blocks.extend(later.all_blocks());
            }
            let comes_before = std::cell::LazyCell::new(|| self.graph.leads_to(|block| block == later.branch));
            let apart = regions.iter().filter(|(_, other)| {
                other.branch != later.branch && !other.contains(later.branch) && !later.contains(other.branch)
            });
            for (earlier_sites, earlier) in apart {
                let splits_warps = splitting.contains(&earlier.branch) && splitting.contains(&later.branch);
                let may_meet = |&(a, these): &(Site<'_>, u64), &(b, those): &(Site<'_>, u64)| {
                    let are_others = self.are_opposite((earlier.branch, these), (later.branch, those));
                    a.is_like(b) && a.has_mask_of(b) && are_others.unwrap_or(splits_warps)
                };
                if earlier_sites.iter().any(|a| later_sites.iter().any(|b| may_meet(a, b)))
                    && comes_before[earlier.branch]
                {
                    blocks.extend(earlier.all_blocks().chain(later.all_blocks()));
                }
            }
        }
        blocks
    }

    /// Whether the lanes on both sides of a branch may come to it again.
    fn is_repeated(&self, branch: usize) -> bool {
        match self.graph.loop_around(branch) {
            Some(blocks) => self.graph.blocks[branch].successors.iter().all(|next| blocks.contains(next)),
            None => !self.function.header.is_kernel,
        }
    }

    /// For a side each of two branches on one predicate, whether it differs between them.
    fn are_opposite(&self, first: (usize, u64), second: (usize, u64)) -> Option<bool> {
        let [first, second] = [first, second].map(|(branch, sides)| {
            let block = &self.graph.blocks[branch];
            let is_fixed = self.function.sole_writer(block.condition?).is_some() && sides.count_ones() == 1;
            is_fixed.then_some((block.condition, sides == 1 << block.side_if_true))
        });
        first.zip(second).filter(|(a, b)| a.0 == b.0).map(|(a, b)| a.1 != b.1)
    }
}
