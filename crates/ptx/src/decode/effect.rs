//! What an instruction tells the passes about itself, beyond its operands.

use crate::syntax::{Label, SymbolId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It flushes f32 subnormals. If no instruction keeps them, the whole kernel runs in flushing mode.
    FlushesSubnormals,
    /// It would give another result in flushing mode.
    KeepsSubnormals,
    /// It is an `mma` that would, but only if a sum that it starts from is subnormal.
    PassesSubnormals,
    /// Its result can differ between threads whose operands are equal.
    Varying,
    /// It reads memory in a way that sees other threads' writes, so a loop around it may be waiting for one.
    Polls,
    /// It waits for the lanes of a mask, through [`Emitter::meet`](crate::lower::Emitter::meet).
    WarpSync,
    /// All lanes of the warp execute it together, as with `mma.sync.aligned`.
    WarpAligned,
    /// It waits for the whole block, through [`Emitter::meet`](crate::lower::Emitter::meet).
    BlockBarrier,
    /// It is a barrier for only some of the block's threads.
    NamedBarrier,
    /// It waits for other threads of the block through [`Emitter::wait_until`](crate::lower::Emitter::wait_until).
    Waits,
    /// It reads the address of the barrier for the whole grid.
    GridSync,
    /// It is a plain load from memory that other threads can write.
    Reads,
    /// It changes memory that other threads can read.
    Writes,
    /// It may end the thread with a fault, after which others must stop waiting for it.
    Faults,
    /// It calls `malloc`.
    UsesHeap,
    /// It stores where the same thread may read the value back, as unoptimised code does with its variables.
    Stashes,
    /// It takes stack memory at run time, or gives it back.
    Allocates,
    /// It ends the thread, and no other.
    Exits,
    /// It needs the lanes of a wave to advance independently. Only the analysis gives this, and to whole functions.
    TakesTurns,
    /// Its result is the same in all threads of the block, whatever its operands are.
    Uniform,
    /// It makes a generic address for shared or local memory.
    GenericWindow,
    /// It loads through a generic address, which may be a local one.
    GenericLoad,
    /// It names the `.local` space.
    LocalSpace,
}

/// A set of [`Effect`]s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effects(u32);

impl Effects {
    pub fn has(self, effect: Effect) -> bool {
        self.0 & 1 << effect as u32 != 0
    }

    pub fn has_meeting(self) -> bool {
        self.has(Effect::WarpSync) || self.has(Effect::BlockBarrier)
    }

    pub fn add(&mut self, effect: Effect) {
        self.0 |= 1 << effect as u32;
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// Where control goes when an instruction executes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Flow {
    #[default]
    Next,
    Jump(Label),
    /// To a label of the table with this index.
    JumpIndirect(u32),
    Call(SymbolId),
    /// To a function that the table with this index allows.
    CallIndirect(u32),
    Return,
    Exit,
}

/// What decoding learns about one instruction.
#[derive(Clone, Copy, Debug, Default)]
pub struct Facts {
    pub effects: Effects,
    pub flow: Flow,
    /// Whether the registers of the first operand are written. PTX writes no other operand.
    pub writes: bool,
}
