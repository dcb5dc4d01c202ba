//! The places where a thread that skipped a barrier or a warp operation comes back to the path of those that did not.

use std::collections::BTreeSet;

use super::{Function, Graph, Program};
use crate::decode::{Effect, Flow};

/// A statement that both sides of a branch lead to, and whether one side has a barrier, or else a warp operation.
pub type Join = (usize, bool);

/// A join at which the function only returns is left out, since threads may exit early.
pub fn joins(program: &Program<'_>, function: &Function<'_>) -> BTreeSet<Join> {
    let (graph, mut joins) = (Graph::of(function), BTreeSet::new());
    let (blocks, meets) = (&graph.blocks, post_dominators(&graph));
    let instructions = |block: usize| function.instructions_in(blocks[block].statements.clone());
    let only_returns =
        |block| instructions(block).all(|(.., facts)| matches!(facts.flow, Flow::Jump(_) | Flow::Return | Flow::Exit));
    let works = graph.leads_to(|block| !only_returns(block));
    for (effect, is_barrier) in [(Effect::BlockBarrier, true), (Effect::WarpSync, false)] {
        let has = |block| instructions(block).any(|(.., facts)| program.effects(function, facts).has(effect));
        let has: Vec<bool> = (0..blocks.len()).map(has).collect();
        // For each block, the last branch whose sides were found to hold it.
        let mut seen = vec![usize::MAX; blocks.len()];
        for (branch, block) in blocks.iter().enumerate().filter(|(_, block)| block.successors.len() > 1) {
            let Some(join) = meets[branch].filter(|&join| join < blocks.len() && works[join]) else { continue };
            let mut pending = block.successors.to_vec();
            while let Some(side) = pending.pop() {
                if side == join || std::mem::replace(&mut seen[side], branch) == branch {
                    continue;
                } else if has[side] {
                    joins.insert((blocks[join].statements.start, is_barrier));
                    break;
                }
                pending.extend(&blocks[side].successors);
            }
        }
    }
    joins
}

/// For each block that can end, the first that all its ways to the end go through. The end is the block after the last.
fn post_dominators(graph: &Graph) -> Vec<Option<usize>> {
    let (blocks, end) = (&graph.blocks, graph.blocks.len());
    let mut predecessors = graph.predecessors();
    predecessors.push((0..end).filter(|&block| blocks[block].successors.is_empty()).collect());
    // A search from the end finds each block after all that its ways must go through.
    let (mut order, mut ranks) = (vec![end], vec![usize::MAX; end + 1]);
    ranks[end] = 0;
    for next in 0.. {
        let Some(&block) = order.get(next) else { break };
        for &predecessor in &predecessors[block] {
            if ranks[predecessor] == usize::MAX {
                ranks[predecessor] = order.len();
                order.push(predecessor);
            }
        }
    }
    let mut meets = vec![None; end + 1];
    meets[end] = Some(end);
    loop {
        let mut has_changed = false;
        for &block in &order[1..] {
            let common = |mut one: usize, mut other: usize| {
                while one != other {
                    let later = if ranks[one] > ranks[other] { &mut one } else { &mut other };
                    *later = meets[*later].unwrap_or(end);
                }
                one
            };
            let known = blocks[block].successors.iter().copied().filter(|&successor| meets[successor].is_some());
            let meet = Some(known.reduce(common).unwrap_or(end));
            has_changed |= std::mem::replace(&mut meets[block], meet) != meet;
        }
        if !has_changed {
            return meets;
        }
    }
}
