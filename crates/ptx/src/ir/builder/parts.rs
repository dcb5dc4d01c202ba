//! Moves blocks of a function into a function of their own, since LLVM's time grows with the square of a loop's size.

use rustc_hash::FxHashSet;

use super::{Block, Builder, Write};
use crate::ir::{Ty, Value, comma_separated};

/// What has been written of one function of LLVM's.
#[derive(Default)]
pub(super) struct Draft {
    text: String,
    writes: Vec<Write>,
    source: Option<(usize, String, u32)>,
}

impl Builder<'_> {
    fn swap_drafts(&self) {
        if let Some(Draft { text, writes, source }) = &mut *self.rest.borrow_mut() {
            std::mem::swap(text, &mut self.text.borrow_mut());
            std::mem::swap(writes, &mut self.writes.borrow_mut());
            std::mem::swap(source, &mut self.source.borrow_mut());
        }
    }

    /// Has `body` write whole blocks that stay in the function, even if a part is being written.
    pub fn outside(&self, body: impl FnOnce()) {
        self.swap_drafts();
        body();
        self.swap_drafts();
    }

    /// Has `body` write whole blocks as the function `name`, and name the first. The block `door` calls it. They share
    /// only variables and allocations with the other blocks, and leave only through `exits`.
    pub fn in_part(&self, name: &str, door: Block, exits: [Block; 2], body: impl FnOnce() -> Block) {
        let older_variables = self.slots.borrow().len();
        self.rest.replace(Some(Draft::default()));
        self.swap_drafts();
        let first = body();
        for (exit, is_first) in exits.into_iter().zip([Value::TRUE, Value::FALSE]) {
            self.start(exit);
            self.ret(Some(is_first));
        }
        // What is written later may read these.
        for write in self.writes.borrow().iter() {
            if let Some(slot) = self.slots.borrow_mut()[..older_variables].get_mut(write.variable.0 as usize) {
                slot.address.get_or_insert_with(|| self.allocate(slot.ty, 8));
            }
        }
        let text = self.text_with_stores();
        let (allocations, names) =
            (self.allocations.borrow().clone(), FxHashSet::from_iter(text.split([' ', ',', '\n', ')'])));
        let used =
            allocations.lines().filter_map(|line| line.split_whitespace().next()).filter(|it| names.contains(it));
        let parameters =
            comma_separated(Vec::from_iter(used.map(|name| format!("ptr addrspace(5) {name}")))).to_string();
        self.define(format_args!("internal i1 @{name}({parameters}) #0 noinline"), &format!("  br {first}\n"), &text);
        self.swap_drafts();
        self.rest.take();

        self.start(door);
        self.branch(self.value(Ty::I1, format_args!("call i1 @{name}({parameters})")), exits[0], exits[1]);
    }
}
