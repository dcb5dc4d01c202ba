//! Which writes a read may see. nvcc gives one register several jobs, such as holding a zero and then a sum.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{Function, Graph};
use crate::syntax::Register;

/// Stands for the statement that gives a function's parameters their values.
pub const CALLER: usize = usize::MAX;

type Statements = SmallVec<[usize; 2]>;

pub struct Reaching<'g> {
    graph: &'g Graph,
    predecessors: Vec<Statements>,
    parameters: FxHashSet<u32>,
    /// The statements that write each register, in order, and whether they have a guard.
    writes: FxHashMap<u32, SmallVec<[(usize, bool); 1]>>,
    /// What is known for the start of a block.
    inherited: FxHashMap<(usize, u32), Statements>,
}

impl<'g> Reaching<'g> {
    pub fn new(function: &Function<'_>, graph: &'g Graph) -> Self {
        let mut writes = FxHashMap::<_, SmallVec<_>>::default();
        for (index, instruction, facts) in function.instructions_in(0..function.facts.len()) {
            for written in function.registers(instruction, facts).0 {
                writes.entry(written.id).or_default().push((index, instruction.guard.is_some()));
            }
        }
        let parameters = function.formal_registers(&function.body.parameters).collect();
        Self { graph, predecessors: graph.predecessors(), parameters, writes, inherited: FxHashMap::default() }
    }

    /// The statements whose value a register may have just before `statement`, which is in `block` or is its end.
    pub fn writers(&mut self, Register { id, .. }: Register, block: usize, statement: usize) -> Statements {
        let (all, is_parameter) = (self.writes.get(&id).map_or(&[][..], |all| all), self.parameters.contains(&id));
        if all.len() + usize::from(is_parameter) <= 1 {
            return all.iter().map(|&(writer, _)| writer).chain(is_parameter.then_some(CALLER)).collect();
        }
        let (mut found, blocks) = (Statements::new(), &self.graph.blocks);
        if lets_through(all, blocks[block].statements.start..statement, &mut found) {
            found.extend_from_slice(self.inherited.entry((block, id)).or_insert_with(|| {
                let (mut found, mut pending, mut seen) = (Statements::new(), vec![block], FxHashSet::default());
                while let Some(next) = pending.pop() {
                    found.extend((next == 0 && is_parameter).then_some(CALLER));
                    let earlier = self.predecessors[next].iter().filter(|&&from| seen.insert(from));
                    pending.extend(
                        earlier.filter(|&&from| lets_through(all, blocks[from].statements.clone(), &mut found)),
                    );
                }
                found
            }));
        }
        found
    }
}

/// Adds the `writes` that may be the last in a run of statements, and says whether an earlier value may outlast the run.
fn lets_through(writes: &[(usize, bool)], run: Range<usize>, found: &mut Statements) -> bool {
    let before = &writes[..writes.partition_point(|&(writer, _)| writer < run.end)];
    before.iter().rev().take_while(|(writer, _)| run.contains(writer)).all(|&(writer, is_guarded)| {
        found.push(writer);
        is_guarded
    })
}
