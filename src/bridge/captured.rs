//! A library's call in a stream that is being captured.

use std::cell::RefCell;
use std::sync::Weak;

use cuhip_bridge::table::Work;
use parking_lot::Mutex;

use super::gpu::{Lender, Visit};
use super::scratch::BLOCK_BYTES;
use crate::allocation::Scratch;
use crate::graph::capture::Member;
use crate::graph::foreign;
use crate::prelude::*;

/// Scratch memory that graphs keep. The calls of one captured stream follow each other, so they share it.
struct Block {
    memory: Arc<Scratch>,
    bytes: usize,
    user: Weak<Member>,
}

#[derive(Default)]
struct Blocks(Mutex<Vec<Block>>);

struct Loans<'a> {
    member: &'a Arc<Member>,
    taken: RefCell<Vec<Arc<Scratch>>>,
}

impl Lender for Loans<'_> {
    fn take(&self, context: &Context, bytes: usize) -> Result<u64> {
        let (pool, user, mut taken) = (context.state::<Blocks>(), Arc::downgrade(self.member), self.taken.borrow_mut());
        let mut blocks = pool.0.lock();
        let is_free = |block: &Block| {
            let is_ours = block.user.ptr_eq(&user) && !taken.iter().any(|other| Arc::ptr_eq(other, &block.memory));
            block.bytes >= bytes && (is_ours || Arc::strong_count(&block.memory) == 1)
        };
        let index = match blocks.iter().position(is_free) {
            Some(index) => index,
            None => {
                let bytes = bytes.checked_next_multiple_of(BLOCK_BYTES).unwrap_or(bytes).max(BLOCK_BYTES);
                blocks.push(Block { memory: Arc::new(Scratch::new(bytes)?), bytes, user: Weak::new() });
                blocks.len() - 1
            }
        };
        blocks[index].user = user;
        taken.push(blocks[index].memory.clone());
        Ok(blocks[index].memory.address())
    }
}

#[cold]
pub fn run(member: &Arc<Member>, work: &mut Work) -> Result {
    foreign::capture(member, &mut |stream| {
        let loans = Loans { member, taken: RefCell::default() };
        Visit { context: &member.context, stream, loans: &loans }.run(work).then(|| loans.taken.take())
    })
}
