//! Finds barriers and warp operations that threads may reach from different sides of a branch.

use smallvec::SmallVec;

use super::divergence::Region;
use super::{Divergence, Function, Graph, Program};
use crate::decode::{Effect, Flow};

/// A barrier, a warp operation, or a call that may reach one.
#[derive(Clone, Copy)]
struct Site<'a> {
    at: u32,
    /// `None` for a call.
    opcode: Option<&'a str>,
}

type Sites<'a> = Vec<SmallVec<[Site<'a>; 1]>>;

/// The offset of a barrier or warp operation that lanes in lockstep could not all reach together.
pub fn split_meeting(program: &Program<'_>, function: &Function<'_>) -> Option<u32> {
    if !function.effects.has_meeting() {
        return None;
    }
    let graph = Graph::of(function);
    let search = |effect, is_split: fn(&Sites<'_>, &Region) -> Option<u32>| {
        let sites = sites(program, function, &graph, effect);
        let relevant = leads_to_site(&graph, &sites);
        let is_branch =
            |block: &super::graph::Block| block.successors.iter().filter(|&&next| relevant[next]).count() > 1;
        let divergence =
            graph.blocks.iter().any(is_branch).then(|| Divergence::of(program, function, &graph, &relevant))?;
        divergence.regions.iter().find_map(|region| is_split(&sites, region))
    };
    // Before sm_70, the lanes of a warp operation had to execute the same instruction.
    let lanes_meet = program.contents.preamble.sm >= 70;
    search(Effect::BlockBarrier, any_site)
        .or_else(|| lanes_meet.then(|| search(Effect::WarpSync, sites_on_two_sides))?)
}

fn sites<'a>(program: &Program<'_>, function: &Function<'a>, graph: &Graph, effect: Effect) -> Sites<'a> {
    let in_block = |block: &super::graph::Block| {
        let instructions = function.instructions_in(block.statements.clone());
        let found = instructions.filter(|&(.., facts)| program.effects(function, facts).has(effect));
        found
            .map(|(_, instruction, facts)| Site {
                at: instruction.at,
                opcode: (facts.flow == Flow::Next).then_some(instruction.opcode),
            })
            .collect()
    };
    graph.blocks.iter().map(in_block).collect()
}

/// Whether a site can be reached from each block.
fn leads_to_site(graph: &Graph, sites: &Sites<'_>) -> Vec<bool> {
    let predecessors = graph.predecessors();
    let mut leads = vec![false; sites.len()];
    let mut pending: Vec<usize> = (0..sites.len()).filter(|&block| !sites[block].is_empty()).collect();
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut leads[block], true) {
            pending.extend(&predecessors[block]);
        }
    }
    leads
}

/// Any barrier pairs with any other, so one that only some lanes reach is enough.
fn any_site(sites: &Sites<'_>, region: &Region) -> Option<u32> {
    region.blocks.iter().find_map(|&(block, _)| sites[block].first()).map(|site| site.at)
}

/// A warp operation on one side alone nearly always has a mask for that side, so it takes one on each.
fn sites_on_two_sides(sites: &Sites<'_>, region: &Region) -> Option<u32> {
    let mut seen = SmallVec::<[(Option<&str>, u64); 8]>::new();
    for &(block, sides) in &region.blocks {
        for site in &sites[block] {
            let is_alike = |opcode: Option<&str>| opcode.zip(site.opcode).is_none_or(|(a, b)| a == b);
            if seen.iter().any(|&(opcode, other)| other & sides == 0 && is_alike(opcode)) {
                return Some(site.at);
            }
            if !seen.contains(&(site.opcode, sides)) {
                seen.push((site.opcode, sides));
            }
        }
    }
    None
}
