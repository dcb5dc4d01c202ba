//! Functions in which lanes take turns, in a kernel that may recurse and so cannot inline them.
//!
//! Each becomes a function that runs one turn. A call or a return ends the lane's turn, and says where the next
//! one starts. What must outlive a call lies in a frame on a stack of our own.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Emitter;
use super::calls::passed_type;
use super::frame::Frame;
use super::schedule::Scheduler;
use crate::analysis::{Function, Program};
use crate::decode::Flow;
use crate::family::runtime;
use crate::ir::{Block, Builder, Ty, Value, Values, Variable};
use crate::syntax::{Register, Space, Statement, SymbolId};

/// The stack has this much, and twice the context's limit, since our frames are larger than NVIDIA's.
const LEAST_STACK_BYTES: u64 = 14 << 10;

pub struct Subroutines {
    stack: OnceCell<Value>,
    /// The end of the newest frame, in bytes from the start of the stack.
    top: Variable,
    called: RefCell<Vec<Rc<Subroutine>>>,
    indices: RefCell<FxHashMap<SymbolId, usize>>,
    align: Cell<u32>,
}

struct Subroutine {
    id: SymbolId,
    place: Value,
    door: Block,
    layout: Layout,
}

/// Offsets in a frame. It starts with the place to return to.
#[derive(Default)]
pub struct Layout {
    arguments: Vec<(Ty, u64)>,
    results: Vec<(Ty, u64)>,
    registers: FxHashMap<u32, u64>,
    variables: FxHashMap<u32, u64>,
    bytes: u64,
}

impl Subroutines {
    pub fn new(builder: &Builder<'_>) -> Self {
        let (stack, called, indices, align) = Default::default();
        Self { stack, top: builder.variable_from(Value::i32(0)), called, indices, align }
    }
}

fn register_bytes(register: Register) -> u32 {
    register.ty.bits().div_ceil(8)
}

/// The registers whose values may come from before a call or a label.
fn lasting_registers(function: &Function<'_>) -> Vec<Register> {
    let results: FxHashSet<u32> = function.formal_registers(&function.body.results).collect();
    let (mut lasting, mut fresh) = (Vec::new(), FxHashSet::default());
    for (statement, &facts) in function.body.statements.iter().zip(&function.facts) {
        let Statement::Instruction(instruction) = statement else {
            fresh.clear();
            continue;
        };
        let (written, read) = function.registers(instruction, facts);
        lasting.extend(read.into_iter().filter(|register| !fresh.contains(register)));
        if matches!(facts.flow, Flow::Call(_) | Flow::CallIndirect(_)) {
            fresh.clear();
        }
        lasting.extend(written.iter().filter(|register| results.contains(&register.id)));
        fresh.extend(written.into_iter().filter(|_| instruction.guard.is_none()));
    }
    lasting
}

impl Layout {
    fn of(function: &Function<'_>, frame_align: u32) -> Self {
        let mut bytes: u64 = 4;
        let mut take = |size: u64, align: u32| {
            bytes = bytes.next_multiple_of(align.into()) + size;
            bytes - size
        };
        let mut passed = |sizes: &[u32]| {
            sizes.iter().map(|&words| (passed_type(words), take(4 * u64::from(words.max(1)), 4))).collect()
        };
        let (arguments, results) = (passed(&function.signature.parameters), passed(&function.signature.results));
        let mut layout = Self { arguments, results, ..Self::default() };
        for register in lasting_registers(function) {
            let size = register_bytes(register);
            layout.registers.entry(register.id).or_insert_with(|| take(size.into(), size));
        }
        for (index, variable) in (0..).zip(function.body.variables.iter().map(|variable| variable.layout)) {
            if matches!(variable.space, Space::Local | Space::Param) {
                layout.variables.insert(index, take(variable.size.max(1).next_multiple_of(4), variable.align.max(4)));
            }
        }
        Self { bytes: take(0, frame_align), ..layout }
    }
}

fn strictest_alignment(program: &Program<'_>) -> u32 {
    let variables = program.functions[1..].iter().flat_map(|function| &function.body.variables);
    let private = variables.filter(|variable| matches!(variable.layout.space, Space::Local | Space::Param));
    private.fold(16, |align, variable| align.max(variable.layout.align))
}

impl Emitter<'_> {
    fn stack_bytes(&self) -> u64 {
        (LEAST_STACK_BYTES + 2 * u64::from(self.unit.variant.stack_bytes.max(1024)))
            .min(self.unit.private_bytes() * 3 / 4)
    }

    /// The address `offset` bytes into the frame that starts `below` bytes under the top of the stack.
    fn on_stack(&self, subroutines: &Subroutines, below: u64, offset: u64) -> Value {
        let words = Ty::Words((self.stack_bytes() / 4) as u32);
        let stack = *subroutines.stack.get_or_init(|| self.allocate(words, subroutines.align.get()));
        self.offset(self.offset(stack, self.sub(self.read(subroutines.top), below)), offset)
    }

    fn in_own_frame(&self, find: impl FnOnce(&Layout) -> Option<&u64>) -> Option<Value> {
        let (layout, scheduler) = self.frame.layout.zip(self.frame.scheduler)?;
        Some(self.on_stack(&scheduler.subroutines, layout.bytes, *find(layout)?))
    }

    /// The address and alignment of a register that lies in this subroutine's frame.
    pub(super) fn register_on_stack(&self, register: Register) -> Option<(Value, u32)> {
        Some((self.in_own_frame(|layout| layout.registers.get(&register.id))?, register_bytes(register)))
    }

    pub(super) fn variable_on_stack(&self, index: u32) -> Option<Value> {
        self.in_own_frame(|layout| layout.variables.get(&index))
    }

    fn subroutine(&self, scheduler: &Scheduler, callee: &Function<'_>) -> Rc<Subroutine> {
        let Subroutines { called, indices, align, .. } = &scheduler.subroutines;
        let mut called = called.borrow_mut();
        if called.is_empty() {
            align.set(strictest_alignment(self.unit.program));
        }
        let index = *indices.borrow_mut().entry(callee.id).or_insert_with(|| {
            let (door, layout) = (self.block(), Layout::of(callee, align.get()));
            called.push(Rc::new(Subroutine { id: callee.id, place: scheduler.place_at(door), door, layout }));
            called.len() - 1
        });
        called[index].clone()
    }

    pub(super) fn call_subroutine(&self, scheduler: &Scheduler, callee: &Function<'_>, arguments: &[Value]) -> Values {
        let (subroutine, subroutines) = (self.subroutine(scheduler, callee), &scheduler.subroutines);
        let (layout, (return_place, resume)) = (&subroutine.layout, scheduler.new_place(self));
        let end = self.add(self.zext(self.read(subroutines.top), Ty::I64), layout.bytes);
        self.when(self.icmp("ugt", end, self.stack_bytes()), || runtime::trap(self));
        self.store(return_place, self.on_stack(subroutines, 0, 0), 4);
        for (&argument, &(_, offset)) in arguments.iter().zip(&layout.arguments) {
            self.store(argument, self.on_stack(subroutines, 0, offset), 4);
        }
        scheduler.go_to(self, subroutine.place);
        self.start(resume);
        layout.results.iter().map(|&(ty, offset)| self.load(ty, self.on_stack(subroutines, 0, offset), 4)).collect()
    }

    /// Writes all that the kernel has called, and all that they call.
    pub(super) fn define_subroutines(&self, scheduler: &Scheduler) {
        let subroutines = &scheduler.subroutines;
        for subroutine in (0..).map_while(|index| subroutines.called.borrow().get(index).cloned()) {
            let Subroutine { id, door, ref layout, .. } = *subroutine;
            let function = self.unit.program.function(id).expect("only functions of the program are called");
            let (name, exit) = (format!("\"turn.{}\"", function.header.name), self.frame.exit.expect("a kernel exits"));
            scheduler.in_part(self, &name, door, exit, || {
                let mut frame = Frame::new(self, function, Some(exit), Some(scheduler));
                frame.layout = Some(layout);
                Emitter::new(self, self.unit, function, frame).subroutine_body(scheduler, layout);
            });
        }
    }

    fn subroutine_body(&self, scheduler: &Scheduler, layout: &Layout) {
        let subroutines = &scheduler.subroutines;
        let in_frame = |offset| self.on_stack(subroutines, layout.bytes, offset);
        self.write(subroutines.top, self.add(self.read(subroutines.top), layout.bytes));
        let arguments: Values = layout.arguments.iter().map(|&(ty, at)| self.load(ty, in_frame(at), 4)).collect();
        for (result, &(_, offset)) in self.run_body(&arguments).into_iter().zip(&layout.results) {
            self.store(result, in_frame(offset), 4);
        }
        let return_place = self.load(Ty::I32, in_frame(0), 4);
        self.write(subroutines.top, self.sub(self.read(subroutines.top), layout.bytes));
        scheduler.go_to(self, return_place);
    }
}
