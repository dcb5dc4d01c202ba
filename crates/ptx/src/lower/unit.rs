//! What the functions of one kernel share while they are lowered.

use std::cell::{Cell, OnceCell, RefCell};

use rustc_hash::{FxHashMap, FxHashSet};

use super::sources::SourceMap;
use super::{IN_ORDER, Seats};
use crate::analysis::{Function, Program};
use crate::decode::Effect;
use crate::diagnostic::Error;
use crate::ir::{self, AddressSpace, Value};
use crate::syntax::SymbolId;
use crate::{LaunchBounds, LaunchNeeds, Lowered, SLOT_TABLE, Slot, Target, Variant, limits};

/// In code for a debugger, unused bytes follow each shared variable, so that an overrun lands in no other. They must fit
/// in what a page of far shared memory has to spare, so only the first few gaps are wide.
const SHARED_GAP: u64 = 16;
const WIDE_SHARED_GAP: u64 = 256;
const WIDE_SHARED_GAPS: usize = 8;

pub struct Unit<'a> {
    pub module: ir::Module,
    pub text: &'a str,
    pub program: &'a Program<'a>,
    pub target: Target<'a>,
    pub bounds: LaunchBounds,
    /// Whether only the errors are wanted.
    pub(super) only_checks: Cell<bool>,
    pub variant: Variant,
    pub reads_shared_size: Cell<bool>,
    pub seats: Cell<Seats>,
    /// Whether ordinary instructions read most results of AMD's matrix instructions.
    pub reads_most_sums: Cell<bool>,
    /// Whether the code is only for launches that fill their waves.
    pub(super) assumes_whole_waves: Cell<bool>,
    pub(super) source_map: SourceMap,
    slots: RefCell<FxHashMap<Slot, usize>>,
    errors: RefCell<Vec<Error>>,
    /// The device functions that are called, and those among them that are not written yet.
    called: RefCell<(FxHashSet<SymbolId>, Vec<SymbolId>)>,
    inlined_statements: Cell<usize>,
    dynamic_shared: OnceCell<Value>,
    zeros: OnceCell<Value>,
    shared: RefCell<FxHashMap<Box<str>, Value>>,
}

impl<'a> Unit<'a> {
    pub(super) fn new(
        text: &'a str,
        program: &'a Program<'a>,
        target: Target<'a>,
        bounds: LaunchBounds,
        variant: Variant,
    ) -> Self {
        let (module, slots, errors, called, inlined_statements, dynamic_shared, shared, reads_shared_size) =
            Default::default();
        Self {
            module,
            text,
            program,
            target,
            bounds,
            only_checks: Cell::new(false),
            variant,
            reads_shared_size,
            seats: Cell::new(IN_ORDER),
            reads_most_sums: Cell::new(false),
            assumes_whole_waves: Cell::new(false),
            source_map: SourceMap::default(),
            slots,
            errors,
            called,
            inlined_statements,
            dynamic_shared,
            zeros: OnceCell::new(),
            shared,
        }
    }

    /// Whether any instruction that the kernel can reach has this effect.
    pub fn has(&self, effect: Effect) -> bool {
        self.program.kernel().effects.has(effect)
    }

    /// Whether the hardware flushes f32 subnormals throughout this kernel, so that `.ftz` needs no code.
    pub fn flushes_subnormals(&self) -> bool {
        self.has(Effect::FlushesSubnormals) && !self.has(Effect::KeepsSubnormals)
    }

    pub fn may_assume_whole_waves(&self) -> bool {
        let needs = LaunchNeeds { whole_wave: self.target.wave_size, ..LaunchNeeds::default() };
        !self.variant.has_any_shape
            && self.bounds.max_threads().is_multiple_of(self.target.wave_size)
            && self.bounds.required_block.is_none_or(|block| needs.suits(block))
    }

    /// The processor's generation: 9 for gfx906 and gfx942, 11 for gfx1100.
    pub fn generation(&self) -> u32 {
        let name = self.target.gfx.trim_start_matches("gfx");
        if name.starts_with('9') { 9 } else { name.get(..2).and_then(|digits| digits.parse().ok()).unwrap_or(9) }
    }

    /// Whether the processor is an MI300 or one of its successors.
    pub fn is_cdna3(&self) -> bool {
        ["gfx94", "gfx95", "gfx9-4"].iter().any(|family| self.target.gfx.starts_with(family))
    }

    /// The most private memory that the processor can give a thread.
    pub fn private_bytes(&self) -> u64 {
        let for_wave: u64 = match self.generation() {
            ..=10 => 8191 * 1024,
            11 => 32767 * 256,
            _ => 262_143 * 256,
        };
        for_wave / u64::from(self.target.wave_size)
    }

    /// Uninitialised shared memory, allocated once for each `name`. A name that PTX can spell is that variable's.
    pub fn shared_memory(&self, name: &str, bytes: u64, align: u32) -> Value {
        let gap = if self.shared.borrow().len() < WIDE_SHARED_GAPS { WIDE_SHARED_GAP } else { SHARED_GAP };
        let bytes = bytes + if self.variant.is_debug { gap } else { 0 };
        *self.shared.borrow_mut().entry(name.into()).or_insert_with(|| {
            let definition = format_args!("internal addrspace(3) global [{bytes} x i8] undef, align {align}");
            self.module.global(AddressSpace::Shared, definition)
        })
    }

    /// The shared memory whose size the launch gives, where every `.extern .shared` array starts.
    pub fn dynamic_shared_memory(&self) -> Value {
        *self.dynamic_shared.get_or_init(|| {
            let align = self.program.footprint.dynamic_shared_align.max(16);
            self.module
                .global(AddressSpace::Shared, format_args!("external addrspace(3) global [0 x i8], align {align}"))
        })
    }

    /// Sixteen bytes of zeros in global memory.
    pub fn zeros(&self) -> Value {
        let definition = "internal addrspace(1) constant [16 x i8] zeroinitializer, align 16";
        *self.zeros.get_or_init(|| self.module.global(AddressSpace::Global, definition))
    }

    pub(super) fn report(&self, error: Error, function: &Function<'_>) {
        self.errors.borrow_mut().push(self.program.blame(error, function));
    }

    pub(super) fn request_function(&self, id: SymbolId) {
        let (seen, pending) = &mut *self.called.borrow_mut();
        pending.extend(seen.insert(id).then_some(id));
    }

    pub(super) fn next_function(&self) -> Option<&'a Function<'a>> {
        self.program.function(self.called.borrow_mut().1.pop()?)
    }

    pub(super) fn may_inline(&self, statements: usize) -> bool {
        self.inlined_statements.update(|total| total + statements + 1);
        self.inlined_statements.get() <= limits::INLINED_STATEMENTS
    }

    /// The hardware finds a flat access's address space before it adds the offset, and LLVM folds none if it is told of
    /// this bug. From RDNA3 on, the dot product of halves is inexact, so LLVM must not fuse sums into it.
    fn features(&self) -> String {
        let dot_products = if self.generation() >= 11 { ",-dot5-insts,-dot7-insts,-dot10-insts" } else { "" };
        format!("+flat-segment-offset-bug{dot_products}")
    }

    pub(super) fn finish(self) -> (Lowered, Vec<Error>) {
        let mut slots: Vec<_> = self.slots.take().into_iter().collect();
        slots.sort_by_key(|&(_, index)| index);
        if !slots.is_empty() {
            let table = format_args!("[{} x i64] zeroinitializer, align 8", slots.len());
            self.module.declare(format_args!(
                "@{SLOT_TABLE} = protected addrspace(4) externally_initialized constant {table}"
            ));
        }
        let relies_on_launch = self.assumes_whole_waves.get() && self.bounds.required_block.is_none();
        let needs = LaunchNeeds {
            static_shared_bytes: self.program.footprint.static_shared_bytes as u32,
            local_bytes: self.program.footprint.local_bytes as u32,
            max_threads: self.bounds.max_threads(),
            dynamic_stack: self.program.kernel().reaches_recursion,
            most_private_bytes: self.private_bytes() as u32,
            own_stack: self.has(Effect::TakesTurns) && self.program.kernel().reaches_recursion,
            // The note of a page of far shared memory has its size.
            reads_shared_size: self.reads_shared_size.get() || self.variant.is_debug,
            grid_sync: self.has(Effect::GridSync),
            whole_wave: if relies_on_launch { self.target.wave_size } else { 0 },
            heap: self.has(Effect::UsesHeap),
        };
        let mode = if self.flushes_subnormals() { "preserve-sign" } else { "ieee" };
        let features = self.features();
        let attributes = format_args!(
            "convergent nounwind \"uniform-work-group-size\"=\"true\" \"denormal-fp-math-f32\"=\"{mode},{mode}\" \
             \"target-features\"=\"{features}\""
        );
        let slots = slots.into_iter().map(|(slot, _)| slot).collect();
        (Lowered { ir: self.module.finish(attributes), slots, needs }, self.errors.into_inner())
    }

    pub(super) fn slot(&self, slot: Slot) -> usize {
        let mut slots = self.slots.borrow_mut();
        let next = slots.len();
        *slots.entry(slot).or_insert(next)
    }
}
