//! Adds up the memory that a kernel's variables take.

use rustc_hash::FxHashSet;

use super::Function;
use crate::load::static_name;
use crate::symbols::Symbols;
use crate::syntax::{Layout, Name, Space};

#[derive(Default)]
pub struct Footprint {
    pub static_shared_bytes: u64,
    /// The strictest alignment of an `.extern .shared` array.
    pub dynamic_shared_align: u32,
    pub local_bytes: u64,
    pub largest_local_bytes: u64,
    /// One of the `.const` variables, if the kernel names any.
    pub constant: Option<Box<str>>,
}

impl Footprint {
    /// Counts only the variables that some instruction names, as NVIDIA's compiler does.
    pub fn of(symbols: &Symbols, functions: &[Function<'_>]) -> Self {
        let (mut footprint, mut seen) = (Self::default(), FxHashSet::default());
        for function in functions {
            for &id in function.body.uses.iter().filter(|&&id| seen.insert(id)) {
                let symbol = &symbols[id];
                symbol
                    .layout()
                    .into_iter()
                    .for_each(|layout| footprint.add(layout, symbol.defined, || symbol.name.clone()));
            }
            let mut is_named = vec![false; function.body.variables.len()];
            for operand in function.body.operands.iter().chain(&function.body.parts) {
                if let Some(Name::Local(index)) = operand.kind.name() {
                    is_named[index as usize] = true;
                }
            }
            for (index, variable) in (0..).zip(&function.body.variables).filter(|&(index, _)| is_named[index as usize])
            {
                footprint.add(&variable.layout, true, || static_name(function.header.name, index));
            }
        }
        footprint
    }

    fn add(&mut self, layout: &Layout, is_defined: bool, name: impl FnOnce() -> Box<str>) {
        let append = |total: &mut u64| *total = total.next_multiple_of(layout.align.into()).saturating_add(layout.size);
        match layout.space {
            Space::Shared if layout.size == 0 || !is_defined => {
                self.dynamic_shared_align = self.dynamic_shared_align.max(layout.align)
            }
            Space::Shared => append(&mut self.static_shared_bytes),
            Space::Local => {
                append(&mut self.local_bytes);
                self.largest_local_bytes = self.largest_local_bytes.max(layout.size);
            }
            Space::Const => _ = self.constant.get_or_insert_with(name),
            _ => {}
        }
    }
}
