//! Finds a wide value for each operand of each site: another site's result, a load, or failing those a conversion.
//!
//! Where ways meet, as at the top of a loop, each of them fills one wide value for the registers that a site will want.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::loads::Loads;
use super::mapped::Mapping;
use super::origins::{Origin, Origins};
use super::sites::{Group, Key, Site};
use super::{Action, Form, Supply, Wide};
use crate::analysis::{Function, Together};
use crate::decode::Flow;
use crate::syntax::Register;

/// Through how many meetings of ways and steps of arithmetic a wide value is looked for.
const DEEPEST_SEARCH: usize = 8;

#[derive(Default)]
pub struct Planned {
    pub forms: Vec<Form>,
    pub on_arrival: FxHashMap<usize, Vec<Action>>,
    pub before: FxHashMap<usize, Vec<Action>>,
    /// How many sites have results that no other takes wide.
    pub narrowed: usize,
}

/// From one block to another.
type Edge = (usize, usize);

struct Supplier<'s> {
    function: &'s Function<'s>,
    together: &'s Together,
    origins: &'s Origins<'s, 's>,
    loads: &'s Loads<'s>,
    predecessors: Vec<SmallVec<[usize; 2]>>,
    planned: Planned,
    /// The wide values that are valid wherever a register has their origins.
    known: FxHashMap<Key, Wide>,
    /// The wide sums that have each origin, its index in them, and the block that makes them.
    homes: FxHashMap<Origin, (Wide, usize, usize)>,
    /// Conversions, which are valid only in their block and from their statement on.
    converted: FxHashMap<(usize, Key), (Wide, usize)>,
    /// Wide values at the start of a block, which its edges do not fill yet.
    unfilled: Vec<(Wide, Key)>,
    fills: FxHashMap<Edge, Vec<(Wide, Supply)>>,
    used: FxHashSet<Wide>,
}

pub fn plan<'s>(
    function: &'s Function<'s>,
    together: &'s Together,
    origins: &'s Origins<'s, 's>,
    loads: &'s Loads<'s>,
    sites: &[Site<'_>],
) -> Planned {
    let (planned, known, homes, converted, unfilled, fills, used) = Default::default();
    let predecessors = together.graph.predecessors();
    let mut supplier = Supplier {
        function,
        together,
        origins,
        loads,
        predecessors,
        planned,
        known,
        homes,
        converted,
        unfilled,
        fills,
        used,
    };
    let block = |site: &Site<'_>| together.block_of(site.at).expect("the whole wave comes to a site");
    let results: Vec<_> = sites.iter().map(|site| supplier.define(site.result(), block(site))).collect();
    let mut deliveries = Vec::new();
    for (site, &result) in sites.iter().zip(&results) {
        let doubled = loads.doubled(site);
        let mut supply =
            |group| supplier.supply(group, site.at, block(site)).expect("a site has each operand wide or narrow");
        let steps = doubled.as_ref().unwrap_or(&site.steps).each_ref().map(|it| it.iter().map(&mut supply).collect());
        let multiply = Action::Multiply { factors: site.products[0].factors, steps, sums: supply(&site.sums), result };
        supplier.planned.before.entry(site.at).or_default().push(multiply);
        let count = if std::ptr::eq(site.products[0], site.products[1]) { 1 } else { 2 };
        for (half, product) in site.products[..count].iter().enumerate() {
            let registers = product.results.iter().map(|result| result.0).zip(half * product.results.len()..);
            deliveries.push((product.statement.max(site.at), Action::Deliver(result, registers.collect())));
        }
    }
    deliveries.into_iter().for_each(|(at, action)| supplier.planned.before.entry(at).or_default().push(action));
    supplier.fill_edges();
    supplier.planned.narrowed = results.iter().filter(|result| !supplier.used.contains(result)).count();
    supplier.planned
}

/// The block at whose start registers have all these origins, and those registers.
fn entry(key: &Key) -> Option<(usize, SmallVec<[Register; 8]>)> {
    let Origin::Entry { block: first, .. } = key.1[0] else { return None };
    let register = |origin: &Origin| match *origin {
        Origin::Entry { block, register } if block == first => Some(register),
        _ => None,
    };
    Some((first, key.1.iter().map(register).collect::<Option<_>>()?))
}

impl Supplier<'_> {
    fn fresh(&mut self, form: Form) -> Wide {
        self.planned.forms.push(form);
        self.planned.forms.len() - 1
    }

    fn define(&mut self, key: Key, block: usize) -> Wide {
        let wide = self.fresh(key.0);
        if let Form::Sums(_) = key.0 {
            self.homes.extend(key.1.iter().enumerate().rev().map(|(index, &origin)| (origin, (wide, index, block))));
        }
        self.known.insert(key, wide);
        wide
    }

    fn supply(&mut self, group: &Group, at: usize, block: usize) -> Option<Wide> {
        let local = (block, group.key.clone());
        let converted = self.converted.get(&local).filter(|(_, since)| *since <= at).map(|&(wide, _)| wide);
        if let Some(wide) = self.find(&group.key).or(converted) {
            return Some(wide);
        }
        let (supply, wide) = (Supply::Narrow(group.registers.clone()?), self.fresh(group.key.0));
        self.planned.before.entry(at).or_default().push(Action::Fill(vec![(wide, supply)]));
        self.converted.insert(local, (wide, at));
        Some(wide)
    }

    /// A wide value with these origins, if one can be had without converting them each time.
    fn find(&mut self, key: &Key) -> Option<Wide> {
        let wide = if let Some(&wide) = self.known.get(key) {
            wide
        } else if let Some(step) = self.loads.step(key) {
            let wide = self.define(key.clone(), 0);
            self.planned.before.entry(step.at).or_default().push(Action::Load(wide, step));
            wide
        } else if let Some(Mapping { at, operands }) = self.mapping(key, &mut FxHashSet::default(), 0) {
            let block = self.together.block_of(at)?;
            let operands = operands
                .iter()
                .map(|(register, group)| Some((*register, self.supply(group, at, block)?)))
                .collect::<Option<_>>()?;
            let wide = self.define(key.clone(), block);
            self.planned.before.entry(at).or_default().push(Action::Map(wide, operands));
            wide
        } else {
            let (block, _) = entry(key).filter(|_| self.comes_wide(key, &mut FxHashSet::default(), 0))?;
            let wide = self.define(key.clone(), block);
            self.unfilled.push((wide, key.clone()));
            wide
        };
        self.used.insert(wide);
        Some(wide)
    }

    /// The arithmetic that gives these origins, if some operand of it is wide and each other can be made so.
    fn mapping(&self, key: &Key, seen: &mut FxHashSet<Key>, depth: usize) -> Option<Mapping> {
        let mapping =
            Mapping::of(self.function, self.together, self.origins, key).filter(|_| depth < DEEPEST_SEARCH)?;
        let groups = || mapping.operands.iter().map(|(_, group)| group);
        let are_wide: Vec<_> = groups().map(|group| self.comes_wide(&group.key, seen, depth + 1)).collect();
        let is_possible = groups().zip(&are_wide).all(|(group, &is_wide)| is_wide || group.registers.is_some());
        (is_possible && are_wide.contains(&true)).then_some(mapping)
    }

    fn comes_wide(&self, key: &Key, seen: &mut FxHashSet<Key>, depth: usize) -> bool {
        if self.known.contains_key(key) || self.loads.step(key).is_some() {
            return true;
        }
        if depth >= DEEPEST_SEARCH || !seen.insert(key.clone()) {
            return false;
        }
        let Some((block, registers)) = entry(key) else { return self.mapping(key, seen, depth).is_some() };
        let (edges, is_loop) = (&self.predecessors[block], self.together.graph.blocks[block].loop_end.is_some());
        let mut deciding = edges.iter().filter(|&&from| !is_loop || from >= block);
        block != 0
            && edges.iter().all(|&from| self.place((from, block)).is_some())
            && deciding.any(|&from| {
                self.at_end(from, key.0, &registers).is_some_and(|it| self.comes_wide(&it, seen, depth + 1))
            })
    }

    fn at_end(&self, block: usize, form: Form, registers: &[Register]) -> Option<Key> {
        let origins = registers.iter().map(|register| self.origins.ends[block].get(register).copied());
        Some((form, origins.collect::<Option<_>>()?))
    }

    /// Where code can go that the whole wave runs just when it takes an edge: whether it is a jump, and the statement.
    fn place(&self, (from, to): Edge) -> Option<(bool, usize)> {
        let [start, end] = [from, to].map(|block| &self.together.graph.blocks[block]);
        let jump =
            start.statements.clone().last().filter(|&last| matches!(self.function.facts[last].flow, Flow::Jump(_)));
        let place = match jump {
            Some(jump) if start.successors.last() == Some(&to) => Some((true, jump)),
            _ => (jump.is_some() || start.condition.is_none()).then_some((false, end.statements.start)),
        };
        place.filter(|&(is_jump, at)| (is_jump || at == start.statements.end) && self.together.goes_whole(from, to))
    }

    fn fill_edges(&mut self) {
        while let Some((wide, key)) = self.unfilled.pop() {
            let (block, registers) = entry(&key).expect("only such values are left to their edges");
            for from in self.predecessors[block].clone() {
                let narrow =
                    |&it: &Register| Some(it).filter(|it| self.origins.ends[from].get(it) != Some(&Origin::Zero));
                let narrow = Supply::Narrow(registers.iter().map(narrow).collect());
                let found = self.at_end(from, key.0, &registers).and_then(|key| self.find(&key));
                self.fills.entry((from, block)).or_default().push((wide, found.map_or(narrow, Supply::Wide)));
            }
        }
        for (from, block) in self.together.graph.blocks.iter().enumerate() {
            for edge in block.successors.iter().map(|&to| (from, to)) {
                let Some((is_jump, at)) = self.place(edge) else { continue };
                let actions = self.leaving(edge).into_iter().chain(self.fills.remove(&edge).map(Action::Fill));
                let planned = if is_jump { &mut self.planned.before } else { &mut self.planned.on_arrival };
                planned.entry(at).or_default().extend(actions);
            }
        }
        self.planned.before.retain(|_, actions| !actions.is_empty());
    }

    /// LLVM cannot move a conversion out of a loop. So the way out converts again, and leaves those inside unused.
    fn leaving(&self, (from, to): Edge) -> Vec<Action> {
        let graph = &self.together.graph;
        let is_left = |blocks: &std::ops::Range<usize>| blocks.contains(&from) && !blocks.contains(&to);
        let Some(left) = graph.loop_around(from).filter(is_left).and_then(|_| graph.loops().find(is_left)) else {
            return Vec::new();
        };
        let mut deliveries = std::collections::BTreeMap::<Wide, Vec<_>>::new();
        for (&register, origin) in &self.origins.ends[from] {
            if let Some(&(wide, index, _)) = self.homes.get(origin).filter(|(.., block)| left.contains(block)) {
                deliveries.entry(wide).or_default().push((register, index));
            }
        }
        deliveries.into_iter().map(|(wide, registers)| Action::Deliver(wide, registers)).collect()
    }
}
