//! What the functions of one kernel share while they are lowered.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use crate::analysis::Program;
use crate::decode::Effect;
use crate::diagnostic::Error;
use crate::ir::{self, AddressSpace, Value};
use crate::{LaunchBounds, Slot, Target};

pub struct Unit<'a> {
    pub module: ir::Module,
    pub program: &'a Program<'a>,
    pub target: Target<'a>,
    pub bounds: LaunchBounds,
    pub(super) slots: RefCell<FxHashMap<Slot, usize>>,
    pub(super) errors: RefCell<Vec<Error>>,
    shared: RefCell<FxHashMap<Box<str>, Value>>,
}

impl<'a> Unit<'a> {
    pub(super) fn new(program: &'a Program<'a>, target: Target<'a>, bounds: LaunchBounds) -> Self {
        let (module, slots, errors, shared) = Default::default();
        Self { module, program, target, bounds, slots, errors, shared }
    }

    /// Whether any instruction that the kernel can reach has this effect.
    pub fn has(&self, effect: Effect) -> bool {
        self.program.kernel().effects.has(effect)
    }

    /// Whether the hardware flushes f32 subnormals throughout this kernel, so that `.ftz` needs no code.
    pub fn flushes_subnormals(&self) -> bool {
        self.has(Effect::FlushesSubnormals) && !self.has(Effect::KeepsSubnormals)
    }

    /// The processor's generation: 9 for gfx906 and gfx942, 11 for gfx1100.
    pub fn generation(&self) -> u32 {
        let name = self.target.gfx.trim_start_matches("gfx");
        if name.starts_with('9') { 9 } else { name.get(..2).and_then(|digits| digits.parse().ok()).unwrap_or(9) }
    }

    /// Uninitialised shared memory, allocated once for each `name`. A name that PTX can spell is that variable's.
    pub fn shared_memory(&self, name: &str, bytes: u64, align: u32) -> Value {
        *self.shared.borrow_mut().entry(name.into()).or_insert_with(|| {
            let definition = format_args!("internal addrspace(3) global [{bytes} x i8] undef, align {align}");
            self.module.global(AddressSpace::Shared, definition)
        })
    }

    pub(super) fn slot(&self, slot: Slot) -> usize {
        let mut slots = self.slots.borrow_mut();
        let next = slots.len();
        *slots.entry(slot).or_insert(next)
    }
}
