//! Writes one function: its instructions, blocks and variables.
//!
//! A [`Variable`] is a stack slot that LLVM will turn back into registers. Most are read only where the value written
//! is still at hand, and those never reach the text, which keeps it small and the compile short.

mod parts;

use std::cell::{Cell, RefCell};
use std::fmt::{self, Display};

use super::module::append;
use super::{AddressSpace, Module, Role, Ty, Value};

/// A basic block. `Display` prints it as an operand, as in `label %b3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block(pub(super) u32);

impl Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "label %b{}", self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variable(u32);

struct Slot {
    ty: Ty,
    /// Its latest value, and the region in which that was read or written.
    known: Option<(Value, u32)>,
    /// Its address, once something has loaded from it.
    address: Option<Value>,
}

/// A write that becomes a store at byte `position` of the text, if the variable is ever loaded.
struct Write {
    position: usize,
    variable: Variable,
    value: Value,
}

pub struct Builder<'m> {
    pub module: &'m Module,
    allocations: RefCell<String>,
    text: RefCell<String>,
    /// Numbers values, blocks and regions.
    count: Cell<u32>,
    /// `None` after a terminator.
    current: Cell<Option<Block>>,
    /// The regions whose values dominate the current block, outermost first.
    regions: RefCell<Vec<u32>>,
    slots: RefCell<Vec<Slot>>,
    writes: RefCell<Vec<Write>>,
    /// The function's metadata node, and the place in the source of what is being written.
    source: RefCell<Option<(usize, String, u32)>>,
    role: Cell<Role>,
    /// The rest of the function, while [a part](Self::in_part) is being written.
    rest: RefCell<Option<parts::Draft>>,
    /// Set within [`Self::as_written`].
    store_role: Cell<Option<Role>>,
}

impl<'m> Builder<'m> {
    pub fn new(module: &'m Module) -> Self {
        let (allocations, text, slots, writes, source, role, rest, store_role) = Default::default();
        let (count, current, regions) = (Cell::new(1), Cell::new(Some(Block(0))), RefCell::new(vec![0]));
        Self { module, allocations, text, count, current, regions, slots, writes, source, role, rest, store_role }
    }

    fn number(&self) -> u32 {
        self.count.replace(self.count.get() + 1)
    }

    /// A new name, for a parameter or a result.
    pub fn fresh(&self, ty: Ty) -> Value {
        Value::temporary(ty, self.number())
    }

    /// Writes an instruction that has a result of type `ty`, or none if that is [`Ty::Void`].
    pub fn value(&self, ty: Ty, instruction: impl Display) -> Value {
        let result = self.fresh(ty);
        match ty {
            Ty::Void => self.line(instruction),
            _ => self.line(format_args!("{} = {instruction}", result.bare())),
        }
        result
    }

    /// Writes an instruction that has no result.
    pub fn line(&self, instruction: impl Display) {
        self.current_block();
        let text = &mut self.text.borrow_mut();
        match &*self.source.borrow() {
            None => append(text, format_args!("  {instruction}\n")),
            Some((function, file, line)) => {
                let location = self.module.lines.location(*function, file, *line, self.role.get());
                append(text, format_args!("  {instruction}, !dbg !{location}\n"));
            }
        }
    }

    /// Gives the instructions that follow a place in the source. The first call names the function.
    pub fn locate(&self, name: &str, file: &str, line: u32) {
        let function = self.source.take().map_or_else(|| self.module.lines.function(name), |(function, ..)| function);
        self.source.replace(Some((function, file.into(), line)));
    }

    /// Says what the instructions that `body` writes stand for.
    pub fn in_role<T>(&self, role: Role, body: impl FnOnce() -> T) -> T {
        let outer = self.role.replace(role);
        let result = body();
        self.role.set(outer);
        result
    }

    /// The plain loads and stores that `body` makes outside the stack are the program's, and the stores have this role.
    pub fn as_written<T>(&self, store_role: Role, body: impl FnOnce() -> T) -> T {
        self.store_role.set(Some(store_role));
        let result = body();
        self.store_role.set(None);
        result
    }

    pub(super) fn store_role(&self, pointer: Value) -> Option<Role> {
        self.store_role.get().filter(|_| pointer.ty != Ty::Pointer(AddressSpace::Private))
    }

    /// Writes an access that must keep its place in the source, which it would lose if LLVM merged it with its like.
    pub fn apart<T>(&self, role: Role, access: impl FnOnce() -> T) -> T {
        let fence = || self.line("call void asm sideeffect \"\", \"\"() nomerge");
        fence();
        let result = self.in_role(role, access);
        fence();
        result
    }

    /// Writes the last instruction of a block. Any that follow before the next block are unreachable.
    pub fn terminate(&self, instruction: impl Display) {
        self.line(instruction);
        self.current.set(None);
    }

    pub fn is_terminated(&self) -> bool {
        self.current.get().is_none()
    }

    pub fn block(&self) -> Block {
        Block(self.number())
    }

    pub(super) fn current_block(&self) -> Block {
        self.current.get().unwrap_or_else(|| {
            let unreachable = self.block();
            self.start(unreachable);
            unreachable
        })
    }

    /// Starts a block that may be entered from anywhere. An open block falls through to it.
    pub fn start(&self, block: Block) {
        self.regions.replace(vec![self.number()]);
        self.start_dominated(block);
    }

    /// Starts a block in which the variables still have the values last seen.
    pub(super) fn start_dominated(&self, block: Block) {
        if !self.is_terminated() {
            self.jump(block);
        }
        append(&mut self.text.borrow_mut(), format_args!("b{}:\n", block.0));
        self.current.set(Some(block));
    }

    /// Runs `body` for code that is not always executed, so that what it reads and writes is forgotten afterwards.
    pub(super) fn region<T>(&self, body: impl FnOnce() -> T) -> T {
        let region = self.number();
        self.regions.borrow_mut().push(region);
        let result = body();
        let mut regions = self.regions.borrow_mut();
        if regions.pop() != Some(region) {
            *regions = vec![self.number()];
        }
        result
    }

    /// Stack memory for one `ty`, allocated at the function's entry.
    pub fn allocate(&self, ty: impl Display, align: u32) -> Value {
        let address = self.fresh(Ty::Pointer(AddressSpace::Private));
        let line = format_args!("  {} = alloca {ty}, align {align}, addrspace(5)\n", address.bare());
        append(&mut self.allocations.borrow_mut(), line);
        address
    }

    pub fn variable(&self, ty: Ty) -> Variable {
        let mut slots = self.slots.borrow_mut();
        slots.push(Slot { ty, known: None, address: None });
        Variable(slots.len() as u32 - 1)
    }

    /// A variable that starts with `value`.
    pub fn variable_from(&self, value: Value) -> Variable {
        let variable = self.variable(value.ty);
        self.write(variable, value);
        variable
    }

    /// The variable's value. Its type is the variable's, or another of that width in which it was just written.
    pub fn read(&self, variable: Variable) -> Value {
        self.current_block();
        let slot = &mut self.slots.borrow_mut()[variable.0 as usize];
        if let Some((value, region)) = slot.known
            && self.regions.borrow().contains(&region)
        {
            return value;
        }
        let address = *slot.address.get_or_insert_with(|| self.allocate(slot.ty, 8));
        let value = self.value(slot.ty, format_args!("load {}, {address}", slot.ty));
        slot.known = self.regions.borrow().last().map(|&region| (value, region));
        value
    }

    /// Gives the variable a value of its own width.
    pub fn write(&self, variable: Variable, value: Value) {
        self.current_block();
        let slot = &mut self.slots.borrow_mut()[variable.0 as usize];
        debug_assert_eq!(slot.ty.bits(), value.ty.bits(), "a {} is written to a {}", value.ty, slot.ty);
        slot.known = self.regions.borrow().last().map(|&region| (value, region));
        self.writes.borrow_mut().push(Write { position: self.text.borrow().len(), variable, value });
    }

    /// Says that nothing will read the variable's present value.
    pub fn forget(&self, variable: Variable) {
        let ty = self.slots.borrow()[variable.0 as usize].ty;
        self.write(variable, Value::undefined(ty));
    }

    /// Adds the function to the module. `header` is what stands between `define` and the brace.
    pub fn finish(&self, header: impl Display) {
        self.define(header, &self.allocations.borrow(), &self.text_with_stores());
    }

    fn define(&self, header: impl Display, entry: &str, text: &str) {
        let node = self.source.borrow().as_ref().map(|(function, ..)| format!(" !dbg !{function}")).unwrap_or_default();
        self.module.define(&format!("define {header}{node} {{\nb0:\n{entry}{text}}}\n"));
    }

    fn text_with_stores(&self) -> String {
        let (text, slots) = (self.text.borrow(), self.slots.borrow());
        let (mut whole, mut copied) = (String::new(), 0);
        for Write { position, variable, value } in self.writes.take() {
            if let Some(address) = slots[variable.0 as usize].address {
                append(&mut whole, format_args!("{}  store {value}, {address}\n", &text[copied..position]));
                copied = position;
            }
        }
        whole + &text[copied..]
    }
}
