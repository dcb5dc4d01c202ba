//! One activation of a function: its labels, its variables, and the walk over its statements.

use std::cell::{Cell, OnceCell};

use super::schedule::Scheduler;
use super::stretches::Division;
use super::subroutines::Layout;
use super::{Emitter, Viewpoint};
use crate::analysis::{Function, crowding};
use crate::decode::{Effect, Facts, Flow};
use crate::family::matrix::Plan;
use crate::family::ordering::{Order, Scope, write_fence};
use crate::ir::{Block, Builder, Ty, Value, Variable};
use crate::syntax::{Body, Formal, Instruction, Label, Name, Statement};

pub struct Frame<'a> {
    /// The block of each label that something jumps to.
    labels: Vec<Option<Block>>,
    /// Where each of the body's variables is, once it has been used.
    pub(super) variables: Vec<OnceCell<Value>>,
    pub(super) depot: OnceCell<Option<Name>>,
    pub(super) local_element: OnceCell<Option<Ty>>,
    /// Where `ret` goes.
    end: Block,
    /// Where `exit` goes, unless the function cannot tell its caller to.
    pub(super) exit: Option<Block>,
    /// Set if lanes take turns throughout the kernel.
    pub(super) scheduler: Option<&'a Scheduler>,
    /// Set if they do so only in some stretches of it. The index is that of the stretch that is being lowered.
    pub(super) division: Option<&'a Division<'a>>,
    pub(super) stretch: Cell<Option<usize>>,
    /// Whether all lanes of the warp are known to be here together, so that they need not wait for each other.
    pub(super) has_whole_warp: Cell<bool>,
    /// How many inlined calls enclose this one.
    pub(super) depth: usize,
    /// Where its registers and variables lie, if it is a subroutine.
    pub(super) layout: Option<&'a Layout>,
    /// The address of the block's page of far shared memory.
    pub(super) far_page: OnceCell<Variable>,
    /// The end of the memory that `alloca` hands out, and its first free byte.
    pub arena: OnceCell<(Variable, Variable)>,
    /// Set for a kernel whose matrix instructions have one.
    pub(super) plan: Option<&'a Plan>,
    /// The thread whose registers are being read and written, unless it is the lane's own.
    pub(super) viewpoint: Cell<Option<Viewpoint>>,
}

impl<'a> Frame<'a> {
    pub fn new(
        builder: &Builder<'_>,
        function: &Function<'_>,
        exit: Option<Block>,
        scheduler: Option<&'a Scheduler>,
    ) -> Self {
        let body = &function.body;
        let mut labels = vec![None; body.label_count as usize];
        for label in &body.jumps {
            labels[label.0 as usize].get_or_insert_with(|| builder.block());
        }
        let variables = vec![OnceCell::new(); body.variables.len()];
        Self { labels, variables, exit, scheduler, ..Self::empty(builder) }
    }

    /// The frame of a function that has no PTX statements.
    pub fn empty(builder: &Builder<'_>) -> Self {
        let (labels, variables, exit, scheduler, depth, arena, depot, local_element, layout, far_page) =
            Default::default();
        let (division, stretch, plan, viewpoint, has_whole_warp) = Default::default();
        Self {
            labels,
            variables,
            end: builder.block(),
            exit,
            scheduler,
            division,
            stretch,
            plan,
            viewpoint,
            has_whole_warp,
            depth,
            layout,
            far_page,
            arena,
            depot,
            local_element,
        }
    }

    /// In a kernel, `exit` and `ret` are the same.
    pub fn of_kernel(self, division: Option<&'a Division<'a>>, plan: Option<&'a Plan>) -> Self {
        Self { exit: Some(self.end), division, plan, ..self }
    }

    pub fn place_parameters(&self, body: &Body<'_>, pointers: &[Value]) {
        for (formal, &pointer) in body.parameters.iter().zip(pointers) {
            if let &Formal::Variable(index) = formal {
                self.variables[index as usize].get_or_init(|| pointer);
            }
        }
    }
}

impl Emitter<'_> {
    pub fn label(&self, label: Label) -> Block {
        let index = label.0 as usize;
        self.door_to(index).or(self.frame.labels[index]).expect("every label that is jumped to has a block")
    }

    /// Returns from the function, as `ret` does.
    pub fn leave(&self) {
        self.jump(self.end_of_stretch().unwrap_or(self.frame.end));
    }

    /// Ends the thread. Unless the instruction has [`Effect::Exits`], this may end the rest of its wave too.
    pub fn exit(&self) {
        match self.end_of_stretch().or(self.frame.exit) {
            Some(exit) => self.jump(exit),
            None => {
                self.call(Ty::Void, "llvm.amdgcn.endpgm", &[]);
                self.terminate("unreachable");
            }
        }
    }

    /// Lowers the whole body, and leaves the builder where the function returns.
    pub(super) fn statements(&self) {
        let function = self.function;
        let (sources, joins) = (self.locate_start(), self.joins());
        self.remember_far_page();
        if function.facts.iter().any(|facts| facts.effects.has(Effect::Allocates)) {
            crate::family::stack::reserve(self);
        }
        let cuts = crowding::cuts(function);
        for (index, (statement, &facts)) in function.body.statements.iter().zip(&function.facts).enumerate() {
            self.frame.plan.into_iter().for_each(|plan| plan.arrive(self, index));
            self.cross_to(index);
            match statement {
                Statement::Label(label) => {
                    if let Some(block) = self.frame.labels[label.0 as usize] {
                        self.frame.has_whole_warp.set(false);
                        self.start(block);
                    }
                    self.note_joins(&joins, index);
                }
                Statement::Instruction(instruction) => {
                    self.note_joins(&joins, index);
                    sources.iter().for_each(|sources| self.locate_instruction(sources, instruction));
                    if cuts.binary_search(&index).is_ok() {
                        self.cut_block();
                    }
                    if function.yield_points.binary_search(&index).is_ok() {
                        self.yield_before(instruction, facts);
                    }
                    let may_part = instruction.guard.is_some() || facts.flow != Flow::Next;
                    self.frame.has_whole_warp.update(|has| has && !may_part);
                    self.guarded(index, instruction, facts);
                    self.frame.has_whole_warp.update(|has| has && !may_part && !facts.effects.has(Effect::Waits));
                }
            }
        }
        self.close_stretches(self.frame.end);
        self.start(self.frame.end);
        if !function.header.is_kernel {
            self.note_return();
        }
    }

    /// Ends the basic block, with a branch that LLVM cannot see is never taken.
    fn cut_block(&self) {
        let zero = self.value(Ty::I32, "call i32 asm sideeffect \"s_mov_b32 $0, 0\", \"=s\"()");
        self.when(self.icmp("ne", zero, 0), || self.line("call void asm sideeffect \"\", \"\"()"));
    }

    fn yield_before(&self, poll: &Instruction<'_>, facts: Facts) {
        let is_within_block = poll.opcode == "mbarrier" || self.function.has_modifier(poll, &["shared", "shared::cta"]);
        self.yield_turn(if is_within_block { Scope::Block } else { Scope::System });
        // A plain load would be moved out of its loop, or be served from a cache for ever.
        if facts.effects.has(Effect::Reads) {
            write_fence(self, Scope::System, Order::Acquire);
        }
    }

    /// Whether writing its code can find a problem that decoding does not.
    fn may_be_refused_late(&self, instruction: &Instruction<'_>, facts: Facts) -> bool {
        let mut modifiers = instruction.modifiers.of(&self.function.body.modifiers).iter();
        matches!(facts.flow, Flow::Call(_) | Flow::CallIndirect(_))
            || facts.effects.has(Effect::Allocates)
            || modifiers.any(|modifier| modifier.name == "const")
    }

    fn guarded(&self, index: usize, instruction: &Instruction<'_>, facts: Facts) {
        if self.unit.only_checks.get() && !self.may_be_refused_late(instruction, facts) {
            let decoded = self.unit.program.context(self.function).decode(instruction, None);
            return decoded.err().into_iter().for_each(|error| self.unit.report(error, self.function));
        }
        let Some(guard) = instruction.guard else { return self.instruction(index, instruction, facts) };
        let predicate = self.register(guard.register);
        let condition = if guard.negated { self.not(predicate) } else { predicate };
        match facts.flow {
            Flow::Jump(label) if !self.frame.plan.is_some_and(|plan| plan.prepares(index)) => {
                self.jump_if(condition, self.label(label))
            }
            _ => self.when(condition, || self.instruction(index, instruction, facts)),
        }
    }

    fn instruction(&self, index: usize, instruction: &Instruction<'_>, facts: Facts) {
        if facts.effects.has(Effect::WarpAligned) && self.scheduler().is_some() && !self.frame.has_whole_warp.get() {
            self.sync_warp(Value::i32(u32::MAX));
            self.frame.has_whole_warp.set(true);
        }
        let context = self.unit.program.context(self.function);
        let lower = || {
            if let Err(error) = self.with_notes(instruction, facts, || context.decode(instruction, Some(self))) {
                self.unit.report(error, self.function);
            }
        };
        let Some(plan) = self.frame.plan else { return lower() };
        if !plan.prepare(self, index) {
            lower();
            plan.echo(self, index, instruction, lower);
        }
    }
}
