//! A function's control-flow graph, in the order in which a wave runs the blocks.
//!
//! That order is topological but for back edges, and keeps each loop together. Blocks are numbered in it.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::Function;
use crate::decode::{Facts, Flow};
use crate::syntax::{Body, Label, OperandKind, Register, Statement, Table};

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub statements: Range<usize>,
    /// A block that returns or exits has none.
    pub successors: SmallVec<[usize; 2]>,
    /// The register that chooses among the successors.
    pub condition: Option<Register>,
    /// Which successor is taken when that is a true predicate.
    pub side_if_true: usize,
    /// If the block heads a loop, the first block after that loop.
    pub loop_end: Option<usize>,
    /// Whether lanes are known to run it at different times, so that one address may give them different values.
    pub takes_turns: bool,
}

/// The blocks that can be reached. The first is the entry.
pub struct Graph {
    pub blocks: Vec<Block>,
}

impl Graph {
    pub fn of(function: &Function<'_>) -> Self {
        Self::cut_before(function, |_| false)
    }

    /// The same, but each instruction that `is_first` picks is the first of its block.
    pub fn cut_before(function: &Function<'_>, is_first: impl Fn(Facts) -> bool) -> Self {
        let blocks = split(function, is_first);
        let blocks = renumbered(&blocks, &reverse_postorder(&blocks));
        let parents = loop_parents(&blocks);
        let (order, sizes) = loops_together(&blocks, &parents);
        let mut blocks = renumbered(&blocks, &order);
        for (index, block) in blocks.iter_mut().enumerate() {
            block.loop_end = sizes[order[index]].map(|size| index + size);
        }
        Self { blocks }
    }

    /// The blocks of each loop. The first is its header.
    pub fn loops(&self) -> impl Iterator<Item = Range<usize>> {
        self.blocks.iter().enumerate().filter_map(|(index, block)| Some(index..block.loop_end?))
    }

    /// The blocks of the innermost loop that holds `block`.
    pub fn loop_around(&self, block: usize) -> Option<Range<usize>> {
        (0..=block)
            .rev()
            .filter_map(|header| Some(header..self.blocks[header].loop_end?))
            .find(|blocks| block < blocks.end)
    }

    /// Whether each loop is entered only at its header.
    pub fn is_reducible(&self) -> bool {
        let predecessors = self.predecessors();
        let heads = |to: usize, from: usize| self.blocks[to].loop_end.is_some_and(|end| from < end);
        predecessors.iter().enumerate().all(|(to, all)| all.iter().all(|&from| from < to || heads(to, from)))
            && self
                .loops()
                .all(|blocks| predecessors[blocks.clone()][1..].iter().flatten().all(|from| blocks.contains(from)))
    }

    pub fn predecessors(&self) -> Vec<SmallVec<[usize; 2]>> {
        predecessors(&self.blocks)
    }

    /// Whether each block is a goal or can reach one.
    pub fn leads_to(&self, is_goal: impl Fn(usize) -> bool) -> Vec<bool> {
        let (predecessors, mut leads) = (predecessors(&self.blocks), vec![false; self.blocks.len()]);
        let mut pending: Vec<usize> = (0..leads.len()).filter(|&block| is_goal(block)).collect();
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut leads[block], true) {
                pending.extend(&predecessors[block]);
            }
        }
        leads
    }
}

fn predecessors(blocks: &[Block]) -> Vec<SmallVec<[usize; 2]>> {
    let mut predecessors = vec![SmallVec::new(); blocks.len()];
    for (index, block) in blocks.iter().enumerate() {
        block.successors.iter().for_each(|&successor| predecessors[successor].push(index));
    }
    predecessors
}

/// The blocks in source order. A guard makes a branch of a call, a return or a meeting, as it does of a jump.
fn split(function: &Function<'_>, is_first: impl Fn(Facts) -> bool) -> Vec<Block> {
    let body = &function.body;
    let (mut blocks, mut start) = (Vec::<Block>::new(), 0);
    let mut label_blocks = vec![0; body.label_count as usize];
    let mut jumps: Vec<(usize, Label)> = Vec::new();
    let mut close = |blocks: &mut Vec<Block>, end, successors, condition| {
        blocks.push(Block {
            statements: std::mem::replace(&mut start, end)..end,
            successors,
            condition,
            ..Block::default()
        });
    };
    for (index, (statement, facts)) in body.statements.iter().zip(&function.facts).enumerate() {
        let start = blocks.last().map_or(0, |last| last.statements.end);
        if is_first(*facts) && function.instructions_in(start..index).next().is_some() {
            let next = blocks.len() + 1;
            close(&mut blocks, index, smallvec![next], None);
        }
        let next = blocks.len() + 1;
        let instruction = match statement {
            Statement::Label(label) => {
                close(&mut blocks, index, smallvec![next], None);
                label_blocks[label.0 as usize] = next;
                continue;
            }
            Statement::Instruction(instruction) => instruction,
        };
        let guard = instruction.guard.map(|guard| guard.register);
        let if_skipped = guard.map(|_| next).into_iter().collect();
        match facts.flow {
            Flow::Jump(label) => {
                jumps.push((blocks.len(), label));
                close(&mut blocks, index + 1, if_skipped, guard);
            }
            Flow::Return | Flow::Exit => {
                if guard.is_some() {
                    close(&mut blocks, index, smallvec![next + 1, next], guard);
                }
                close(&mut blocks, index + 1, SmallVec::new(), None);
            }
            Flow::JumpIndirect(table) => {
                close(&mut blocks, index, guard.map(|_| next + 1).into_iter().chain([next]).collect(), guard);
                jumps.extend(branch_targets(body, table).map(|label| (next, label)));
                let selector = instruction.operands.of(&body.operands).first().and_then(|operand| match operand.kind {
                    OperandKind::Register(register) => Some(register),
                    _ => None,
                });
                close(&mut blocks, index + 1, SmallVec::new(), selector);
            }
            flow if guard.is_some() && (flow != Flow::Next || facts.effects.has_meeting()) => {
                close(&mut blocks, index, smallvec![next + 1, next], guard);
                close(&mut blocks, index + 1, smallvec![next + 1], None);
            }
            _ => continue,
        }
        blocks[next - 1].side_if_true = instruction.guard.is_some_and(|guard| !guard.negated).into();
    }
    close(&mut blocks, body.statements.len(), SmallVec::new(), None);
    jumps.into_iter().for_each(|(block, label)| blocks[block].successors.push(label_blocks[label.0 as usize]));
    blocks
}

fn branch_targets(body: &Body<'_>, table: u32) -> impl Iterator<Item = Label> {
    let jumps = if let Table::BranchTargets(jumps) = &body.tables[table as usize] { &jumps[..] } else { &[] };
    jumps.iter().map(|jump| body.jumps[jump.0 as usize])
}

fn reverse_postorder(blocks: &[Block]) -> Vec<usize> {
    let (mut order, mut seen, mut stack) = (Vec::new(), vec![false; blocks.len()], vec![(0, 0)]);
    seen[0] = true;
    while let Some((block, visited)) = stack.pop() {
        let Some(&successor) = blocks[block].successors.get(visited) else {
            order.push(block);
            continue;
        };
        stack.push((block, visited + 1));
        if !std::mem::replace(&mut seen[successor], true) {
            stack.push((successor, 0));
        }
    }
    order.reverse();
    order
}

/// The blocks that `order` lists, which must include all their successors.
fn renumbered(blocks: &[Block], order: &[usize]) -> Vec<Block> {
    let mut numbers = vec![0; blocks.len()];
    order.iter().enumerate().for_each(|(number, &block)| numbers[block] = number);
    let renumber = |&block: &usize| {
        let successors = blocks[block].successors.iter().map(|&successor| numbers[successor]).collect();
        Block { successors, ..blocks[block].clone() }
    };
    order.iter().map(renumber).collect()
}

/// For blocks in reverse postorder, the header of the innermost other loop that holds each.
fn loop_parents(blocks: &[Block]) -> Vec<Option<usize>> {
    let predecessors = predecessors(blocks);
    let mut parents = vec![None; blocks.len()];
    // Inner loops come first, and each then stands for all its blocks.
    let mut outermost: Vec<usize> = (0..blocks.len()).collect();
    for header in (0..blocks.len()).rev() {
        let mut pending = predecessors[header].to_vec();
        while let Some(mut block) = pending.pop() {
            while outermost[block] != block {
                outermost[block] = outermost[outermost[block]];
                block = outermost[block];
            }
            if block > header {
                (parents[block], outermost[block]) = (Some(header), header);
                pending.extend(&predecessors[block]);
            }
        }
    }
    parents
}

/// An order in which each loop's blocks follow its header, and the number of blocks in each header's loop.
fn loops_together(blocks: &[Block], parents: &[Option<usize>]) -> (Vec<usize>, Vec<Option<usize>>) {
    let is_own_loop = |(index, block): (usize, &Block)| block.successors.contains(&index).then_some(1);
    let mut sizes: Vec<Option<usize>> = blocks.iter().enumerate().map(is_own_loop).collect();
    for (block, parent) in parents.iter().enumerate().rev() {
        if let &Some(parent) = parent {
            sizes[parent] = Some(sizes[parent].unwrap_or(1) + sizes[block].unwrap_or(1));
        }
    }
    let (mut order, mut next_inside, mut next_outside) = (vec![0; blocks.len()], vec![0; blocks.len()], 0);
    for (block, parent) in parents.iter().enumerate() {
        let next = parent.map_or(&mut next_outside, |parent| &mut next_inside[parent]);
        let place = std::mem::replace(next, *next + sizes[block].unwrap_or(1));
        (order[place], next_inside[block]) = (block, place + 1);
    }
    (order, sizes)
}
