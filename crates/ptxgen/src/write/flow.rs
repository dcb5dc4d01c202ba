//! The order of blocks, branches, and the copies that stand for phis.

use rustc_hash::FxHashMap;

use super::Writer;
use super::code::{Lane, Lanes, Space};
use crate::Result;
use crate::syntax::{Block, Operation};
use crate::types::Type;

/// The blocks that can be reached, each after those that dominate it.
pub fn ordered<'b, 'a>(blocks: &'b [Block<'a>]) -> Vec<&'b Block<'a>> {
    let mut unseen: FxHashMap<_, _> = blocks.iter().skip(1).map(|block| (block.label, block)).collect();
    let visit =
        |block: &'b Block<'a>| (block, block.operations.last().map_or(&[][..], |last| &last.labels).iter().rev());
    let (mut path, mut order) = (Vec::from_iter(blocks.first().map(visit)), Vec::new());
    while let Some((block, successors)) = path.last_mut() {
        match successors.find_map(|label| unseen.remove(label)) {
            Some(next) => path.push(visit(next)),
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

/// The blocks of the function that is being written.
pub struct Graph<'b, 'a> {
    pub blocks: Vec<&'b Block<'a>>,
    indices: FxHashMap<&'a str, usize>,
    /// For each edge, the phis of its target and the place of its value in each.
    edges: FxHashMap<[usize; 2], Vec<(&'b Operation<'a>, usize)>>,
}

impl<'b, 'a> Graph<'b, 'a> {
    /// LLVM prints no label for an entry block that has only a number, so `entry` gives that.
    pub fn new(blocks: Vec<&'b Block<'a>>, entry: &str) -> Self {
        let indices: FxHashMap<_, _> = blocks.iter().enumerate().map(|(index, block)| (block.label, index)).collect();
        let mut edges = FxHashMap::<_, Vec<(&Operation<'a>, _)>>::default();
        for (to, block) in blocks.iter().enumerate() {
            for phi in block.operations.iter().take_while(|operation| operation.opcode == "phi") {
                for (position, label) in phi.labels.iter().enumerate() {
                    let Some(from) = indices.get(label).copied().or((*label == entry).then_some(0)) else { continue };
                    let phis = edges.entry([from, to]).or_default();
                    if phis.last().is_none_or(|last| last.0.result != phi.result) {
                        phis.push((phi, position));
                    }
                }
            }
        }
        Self { blocks, indices, edges }
    }

    fn index(&self, label: &str) -> Result<usize> {
        self.indices.get(label).copied().ok_or_else(|| format!("there is no block `{label}`"))
    }
}

impl<'a> Writer<'_, 'a> {
    /// The registers of a phi, which are chosen when it is first met.
    pub fn phi(&mut self, phi: &Operation<'a>) -> Result<Lanes> {
        let name = phi.result.unwrap_or_default();
        if !self.values.contains_key(name) {
            let space = self.spaces.get(name).copied().filter(|_| matches!(phi.ty, Type::Leaf(_)));
            let space = space.filter(|&space| space != Space::Parameter).unwrap_or(Space::Generic);
            let lanes = phi.ty.leaves()?.into_iter().map(|(leaf, _)| Lane { space, ..self.code.lane(leaf) }).collect();
            self.values.insert(name, lanes);
        }
        Ok(self.values[name].clone())
    }

    /// Sets the phis of `to`, all at once, and goes there.
    fn take_edge(&mut self, graph: &Graph<'_, 'a>, from: usize, to: usize) -> Result<()> {
        let mut copies = Vec::new();
        for &(phi, position) in graph.edges.get(&[from, to]).into_iter().flatten() {
            for (target, source) in self.phi(phi)?.into_iter().zip(self.lanes(phi, position)?) {
                let mut source = self.code.in_space(source, target.space);
                // Only along a back edge can a source be one of the phis that are being set.
                if to <= from && source.known().is_none() {
                    let saved = self.code.lane(source.leaf);
                    self.code.copy(saved, source);
                    source = saved;
                }
                copies.push((target, source));
            }
        }
        copies.into_iter().for_each(|(target, source)| self.code.copy(target, source));
        self.code.line(format_args!("bra $_block{to}"));
        Ok(())
    }

    /// `br` and `switch`, at the end of the block `from`.
    pub fn branch(&mut self, graph: &Graph<'_, 'a>, from: usize, operation: &Operation<'a>) -> Result<()> {
        let mut targets = operation.labels.iter().map(|label| graph.index(label)).collect::<Result<Vec<_>>>()?;
        if operation.opcode == "switch" {
            let default = targets.remove(0);
            // An edge that is never taken would still keep the threads from meeting again.
            let is_dead = graph.blocks[default].operations.first().is_some_and(|first| first.opcode == "unreachable");
            targets.extend((!is_dead || targets.is_empty()).then_some(default));
        }
        let (&otherwise, guarded) = targets.split_last().ok_or("a branch has no target")?;
        let mut detours = Vec::new();
        for (index, &to) in guarded.iter().enumerate() {
            let mut condition = self.scalar(operation, 0)?;
            if operation.opcode == "switch" {
                let case = self.scalar(operation, index + 1)?;
                condition = self.code.compare("eq", condition, case);
            }
            let (condition, has_copies) = (self.code.in_register(condition.low), graph.edges.contains_key(&[from, to]));
            let label = if has_copies { format!("$_edge{from}_{to}") } else { format!("$_block{to}") };
            self.code.line(format_args!("@{condition} bra {label}"));
            detours.extend(has_copies.then_some(to));
        }
        self.take_edge(graph, from, otherwise)?;
        detours.sort_unstable();
        detours.dedup();
        detours.into_iter().try_for_each(|to| {
            self.code.text += &format!("$_edge{from}_{to}:\n");
            self.take_edge(graph, from, to)
        })
    }
}
