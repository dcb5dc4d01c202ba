//! A graph as it is run: a list of steps, with each child graph's steps in its place.

use rustc_hash::FxHashMap;

use super::structure::Vertex;
use super::user_object::Reference;
use super::{Graph, Work};
use crate::prelude::*;

pub struct Step {
    /// The node that it comes from.
    pub source: CUgraphNode,
    pub work: Arc<Work>,
    /// Indices of steps.
    pub after: Vec<usize>,
    /// A child graph is an empty step, then its own steps, then an empty step that has their number here.
    pub child_steps: Option<usize>,
    pub is_enabled: bool,
    pub is_cooperative: bool,
}

#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    pub user_objects: Vec<Reference>,
}

impl Plan {
    pub fn of(graph: &Graph) -> Self {
        let mut plan = Self::default();
        plan.append(graph);
        plan
    }

    fn push(&mut self, source: CUgraphNode, work: Arc<Work>) -> usize {
        self.steps.push(Step {
            source,
            work,
            after: Vec::new(),
            child_steps: None,
            is_enabled: true,
            is_cooperative: false,
        });
        self.steps.len() - 1
    }

    fn append(&mut self, graph: &Graph) {
        self.user_objects.extend(graph.user_objects.lock().iter().cloned());
        let structure = graph.structure.lock();
        let (vertices, mut spans) = (structure.vertices(), FxHashMap::default());
        for Vertex { node, .. } in &vertices {
            let work = node.work();
            let span = match &*work {
                Work::Child(child) => self.append_child(node.handle, &child.0),
                _ => [self.push(node.handle, work.clone()); 2],
            };
            self.steps[span[0]].is_cooperative = node.attributes.lock().is_cooperative;
            spans.insert(node.handle, span);
        }
        for Vertex { node, dependencies, .. } in vertices {
            self.steps[spans[&node.handle][0]].after = dependencies.iter().map(|earlier| spans[earlier][1]).collect();
        }
    }

    /// Returns the first and the last step.
    fn append_child(&mut self, source: CUgraphNode, child: &Graph) -> [usize; 2] {
        let first = self.push(source, Arc::new(Work::Empty));
        self.append(child);
        let last = self.push(source, Arc::new(Work::Empty));
        let mut is_awaited = vec![false; last - first];
        for step in &mut self.steps[first + 1..last] {
            step.after.extend(step.after.is_empty().then_some(first));
            step.after.iter().for_each(|&earlier| is_awaited[earlier - first] = true);
        }
        self.steps[last].after = (first..last).filter(|&step| !is_awaited[step - first]).collect();
        self.steps[last].child_steps = Some(last - first - 1);
        [first, last]
    }

    /// The steps in an order in which each follows those that it waits for.
    pub fn order(&self) -> Result<Vec<usize>> {
        let mut dependents = vec![Vec::new(); self.steps.len()];
        for (index, step) in self.steps.iter().enumerate() {
            step.after.iter().for_each(|&earlier| dependents[earlier].push(index));
        }
        let mut waiting: Vec<usize> = self.steps.iter().map(|step| step.after.len()).collect();
        let (mut order, mut done): (Vec<usize>, _) =
            ((0..waiting.len()).filter(|&index| waiting[index] == 0).collect(), 0);
        while let Some(&step) = order.get(done) {
            for &dependent in &dependents[step] {
                waiting[dependent] -= 1;
                order.extend((waiting[dependent] == 0).then_some(dependent));
            }
            done += 1;
        }
        require(order.len() == self.steps.len(), "the graph has a cycle").map(|()| order)
    }
}
