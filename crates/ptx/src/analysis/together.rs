//! Finds the code that all lanes of a wave run together, in a launch that [fills its waves](crate::LaunchNeeds::suits).

use super::divergence::Among;
use super::{Divergence, Graph, Program, Stretches};
use crate::decode::{Effect, Facts, Flow};

pub struct Together {
    /// Jumps and barriers start blocks.
    pub graph: Graph,
    /// For each block, whether the whole wave runs it at once.
    pub is_whole: Vec<bool>,
    /// For each block, whether the lanes may go different ways at its end.
    parts: Vec<bool>,
    /// The block of each statement that can be reached.
    block_of: Vec<Option<usize>>,
}

impl Together {
    /// `None` if the kernel's graph does not show all its ways, or if a loop has a second way in.
    pub fn of(program: &Program<'_>, stretches: Option<&Stretches>, is_one_warp: bool) -> Option<Self> {
        let kernel = program.kernel();
        let is_hidden = |facts: &Facts| matches!(facts.flow, Flow::JumpIndirect(_));
        if program.exits_in_a_call() || kernel.facts.iter().any(is_hidden) {
            return None;
        }
        let mut graph = Graph::cut_before(kernel, Stretches::starts_block);
        if !graph.is_reducible() {
            return None;
        }
        let mut block_of = vec![None; kernel.facts.len()];
        for (index, block) in graph.blocks.iter_mut().enumerate() {
            block_of[block.statements.clone()].fill(Some(index));
            let owners = stretches.map_or(&[][..], |all| &all.owners[block.statements.clone()]);
            block.takes_turns = owners.iter().any(Option::is_some);
        }
        let (count, among) = (graph.blocks.len(), if is_one_warp { Among::Row } else { Among::Block });
        let (mut is_whole, mut parts) = (vec![true; count], vec![false; count]);
        for region in Divergence::of(program, kernel, &graph, &vec![true; count], among).regions {
            parts[region.branch] = true;
            region.blocks.iter().for_each(|&(block, _)| is_whole[block] = false);
        }
        for (block, is_whole) in graph.blocks.iter().zip(&mut is_whole) {
            let mut instructions = kernel.instructions_in(block.statements.clone());
            let has_aligned =
                instructions.any(|(_, it, facts)| facts.effects.has(Effect::WarpAligned) && it.guard.is_none());
            *is_whole = (*is_whole || is_one_warp && has_aligned) && !block.takes_turns;
        }
        Some(Self { graph, is_whole, parts, block_of })
    }

    pub fn block_of(&self, statement: usize) -> Option<usize> {
        self.block_of[statement]
    }

    pub fn runs_whole(&self, statement: usize) -> bool {
        self.block_of[statement].is_some_and(|block| self.is_whole[block])
    }

    /// Whether the whole wave goes from one block to the next whenever a lane does.
    pub fn goes_whole(&self, from: usize, to: usize) -> bool {
        self.is_whole[from] && self.is_whole[to] && !self.parts[from]
    }
}
