//! Where a register holds a value that may still be read.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{Function, Graph};
use crate::syntax::Register;

pub struct Liveness {
    predecessors: Vec<SmallVec<[usize; 2]>>,
    /// The registers that each block is sure to write.
    written: Vec<FxHashSet<Register>>,
    /// The blocks that may read each register before they write it.
    readers: FxHashMap<Register, Vec<usize>>,
}

impl Liveness {
    pub fn of(function: &Function<'_>, graph: &Graph) -> Self {
        let mut written = vec![FxHashSet::default(); graph.blocks.len()];
        let mut readers = FxHashMap::<_, Vec<_>>::default();
        for (index, (block, written)) in graph.blocks.iter().zip(&mut written).enumerate() {
            let mut read = |register, written: &FxHashSet<_>| {
                if !written.contains(&register) {
                    readers.entry(register).or_default().push(index);
                }
            };
            for (_, instruction, facts) in function.instructions_in(block.statements.clone()) {
                let (results, operands) = function.registers(instruction, facts);
                operands.into_iter().for_each(|register| read(register, written));
                written.extend(results.into_iter().filter(|_| instruction.guard.is_none()));
            }
            block.condition.into_iter().for_each(|register| read(register, written));
        }
        Self { predecessors: graph.predecessors(), written, readers }
    }

    pub fn written_in(&self, blocks: impl Iterator<Item = usize>) -> Vec<Register> {
        let mut registers: Vec<_> = blocks.flat_map(|block| &self.written[block]).copied().collect();
        registers.sort_unstable_by_key(|register| register.id);
        registers.dedup();
        registers
    }

    pub fn is_live_before(&self, register: Register, block: usize) -> bool {
        let (mut pending, mut live) = (self.readers.get(&register).cloned().unwrap_or_default(), FxHashSet::default());
        while let Some(next) = pending.pop() {
            if live.insert(next) {
                pending.extend(self.predecessors[next].iter().filter(|&&from| !self.written[from].contains(&register)));
            }
        }
        live.contains(&block)
    }
}
