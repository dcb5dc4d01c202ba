//! Turns PTX's variables and addresses into pointers.
//!
//! A `.global`, `.const` or kernel `.param` address is the 64-bit address of the memory, and so is its generic form. A
//! `.shared` or `.local` address is AMD's 32-bit offset, and its generic form lies in the hardware's aperture.

use super::Emitter;
use crate::analysis::Function;
use crate::decode::{Address, Effect};
use crate::ir::{AddressSpace, Ty, Value};
use crate::load::static_name;
use crate::syntax::{Base, Formal, Layout, Name, Space};
use crate::{SLOT_TABLE, Slot};

impl Emitter<'_> {
    /// The pointer that an address operand means. Its type says which address space it is in.
    pub fn pointer(&self, address: Address) -> Value {
        self.pointer_from(address, address.space != Space::Param)
    }

    /// The same for an address that the program takes, and may then use as any other.
    pub fn taken_pointer(&self, address: Address) -> Value {
        self.pointer_from(address, true)
    }

    fn pointer_from(&self, Address { space, base, offset }: Address, is_noted: bool) -> Value {
        let address_of = |name| if is_noted { self.noted_address_of(name) } else { self.address_of(name) };
        if let (Space::Local, Base::Register(register)) = (space, base)
            && let Some((depot, element)) = self.depot().zip(self.local_element())
        {
            // LLVM keeps an array in registers only if it is indexed by whole elements.
            let bytes = self.add(self.zext(self.bits(self.register(register)), Ty::I32), offset);
            let (depot, index) = (self.address_of(depot), self.lshr(bytes, (element.bits() / 8).ilog2()));
            return self.value(depot.ty, format_args!("getelementptr {element}, {depot}, {index}"));
        }
        let base = match base {
            Base::Zero => self.as_pointer(Value::i64(0), space),
            Base::Register(register) => self.as_pointer(self.bits(self.register(register)), space),
            Base::Name(name) => address_of(name),
            Base::Indexed(name, index) => {
                let array = address_of(name);
                let stride = self.unit.program.context(self.function).layout(name).map_or(1, Layout::stride);
                let index = self.resize(self.bits(self.register(index)), Ty::Int(array.ty.bits()), true);
                self.offset(array, self.mul(index, stride))
            }
        };
        self.offset(base, offset)
    }

    /// The pointer that an integer address in `space` means.
    pub fn as_pointer(&self, address: Value, space: Space) -> Value {
        match space {
            Space::Shared => self.to_pointer(address, AddressSpace::Shared),
            Space::Local if let Some(depot) = self.depot() => {
                self.offset(self.address_of(depot), self.zext(address, Ty::I32))
            }
            Space::Local | Space::Register => self.to_pointer(address, AddressSpace::Private),
            Space::Param if !self.function.header.is_kernel => self.to_pointer(address, AddressSpace::Private),
            Space::Generic if self.unit.has(Effect::GenericWindow) => self.to_pointer(address, AddressSpace::Flat),
            Space::Generic | Space::Global => self.to_pointer(address, AddressSpace::Global),
            Space::Const | Space::Param if address.ty == Ty::I64 => self.to_pointer(address, AddressSpace::Constant),
            Space::Param => self.nearest(self.kernel_arguments(), address),
            Space::Const => match self.unit.program.footprint.constant.clone() {
                Some(variable) => self.nearest(self.slot(Slot::Variable(variable), AddressSpace::Constant), address),
                None => {
                    self.refuse("it has a 32-bit .const address, but the kernel names no .const variable");
                    Value::undefined(Ty::Pointer(AddressSpace::Constant))
                }
            },
        }
    }

    /// The kernel's only `.local` variable, if all local addresses can be offsets into it. Then LLVM sees every access
    /// to it, and may keep it in registers.
    fn depot(&self) -> Option<Name> {
        *self.frame.depot.get_or_init(|| self.find_depot())
    }

    fn find_depot(&self) -> Option<Name> {
        let program = self.unit.program;
        let is_alone = self.function.header.is_kernel && program.functions.len() == 1 && !self.unit.variant.is_debug;
        let mut locals =
            (0..).zip(&self.function.body.variables).filter(|(_, variable)| variable.layout.space == Space::Local);
        let in_module = self
            .function
            .body
            .uses
            .iter()
            .any(|&id| program.contents.symbols[id].layout().is_some_and(|layout| layout.space == Space::Local));
        let stays_local =
            is_alone && !in_module && !self.unit.has(Effect::GenericWindow) && !self.unit.has(Effect::Allocates);
        locals.next().filter(|_| stays_local && locals.next().is_none()).map(|(index, _)| Name::Local(index))
    }

    /// The type of all the function's accesses to local memory, if they agree on its width.
    fn local_element(&self) -> Option<Ty> {
        *self.frame.local_element.get_or_init(|| {
            let all = self.function.instructions_in(0..self.function.facts.len());
            let accesses = all.filter(|(_, instruction, facts)| {
                facts.effects.has(Effect::LocalSpace) && matches!(instruction.opcode, "ld" | "st")
            });
            let mut widths = accesses.map(|(_, access, _)| {
                let modifiers = access.modifiers.of(&self.function.body.modifiers);
                let is_vector = modifiers.iter().any(|modifier| matches!(modifier.name, "v2" | "v4"));
                modifiers.iter().find_map(|modifier| modifier.ty).filter(|_| !is_vector).map(|ty| ty.bits())
            });
            let first = widths.next()??;
            widths.all(|width| width == Some(first)).then_some(Ty::Int(first))
        })
    }

    /// The integer that `mov` gives for an address.
    pub fn integer_address(&self, address: Address) -> Value {
        let pointer = self.to_integer(self.taken_pointer(address));
        match (address.base, (address.space == Space::Local).then(|| self.depot()).flatten()) {
            (Base::Name(_), Some(_)) => Value::from_bits(Ty::I32, address.offset as u64),
            (_, Some(depot)) => self.sub(pointer, self.to_integer(self.address_of(depot))),
            (_, None) => pointer,
        }
    }

    /// The pointer within 2 GiB of `anchor` whose low bits are `address`.
    fn nearest(&self, anchor: Value, address: Value) -> Value {
        let distance = self.sub(self.zext(address, Ty::I32), self.zext(self.to_integer(anchor), Ty::I32));
        self.offset(anchor, self.resize(distance, Ty::I64, true))
    }

    /// Only a kernel is given the address of its parameters, but any function can find the hidden ones after them.
    pub fn kernel_arguments(&self) -> Value {
        self.offset(self.hidden_arguments(), -i64::from(self.unit.program.parameter_bytes.next_multiple_of(8)))
    }

    /// The arguments that the runtime adds after the kernel's own, in the layout of code object version 5.
    pub fn hidden_arguments(&self) -> Value {
        self.call(Ty::Pointer(AddressSpace::Constant), "llvm.amdgcn.implicitarg.ptr", &[])
    }

    /// A pointer to a variable, in the variable's own address space.
    pub fn address_of(&self, name: Name) -> Value {
        let (storage, Function { header, body, .. }) = (self.storage_of(name), self.function);
        let is_variadic = |index: u32| {
            let is_last = matches!(body.parameters.last(), Some(&Formal::Variable(last)) if last == index);
            is_last && !header.is_kernel && body.variables[index as usize].layout.size == 0
        };
        match name {
            Name::Local(index) if is_variadic(index) => {
                self.to_pointer(self.load(Ty::I32, storage, 4), AddressSpace::Private)
            }
            _ => storage,
        }
    }

    /// The same, except that a parameter of no size holds only the address of the caller's arguments.
    pub(super) fn storage_of(&self, name: Name) -> Value {
        match name {
            Name::Module(id) => {
                let symbol = &self.unit.program.contents.symbols[id];
                let layout = symbol.layout().expect("the decoder admits only variables as addresses");
                self.static_address(symbol.name.clone(), layout, symbol.defined)
            }
            Name::Local(index) => {
                let layout = &self.function.body.variables[index as usize].layout;
                match layout.space {
                    Space::Local | Space::Param if let Some(place) = self.variable_on_stack(index) => place,
                    Space::Local | Space::Param => *self.frame.variables[index as usize].get_or_init(|| {
                        let element = self
                            .depot()
                            .filter(|&depot| depot == name)
                            .and_then(|_| self.local_element())
                            .unwrap_or(Ty::I32);
                        let count = (layout.size + self.stack_gap()).div_ceil(u64::from(element.bits() / 8)).max(1);
                        self.allocate(format_args!("[{count} x {element}]"), layout.align.max(4))
                    }),
                    _ => self.static_address(static_name(self.function.header.name, index), layout, true),
                }
            }
        }
    }

    fn static_address(&self, name: Box<str>, layout: &Layout, is_defined: bool) -> Value {
        match layout.space {
            Space::Shared if layout.size == 0 || !is_defined => self.unit.dynamic_shared_memory(),
            Space::Shared => self.unit.shared_memory(&name, layout.size, layout.align),
            Space::Const => self.slot(Slot::Variable(name), AddressSpace::Constant),
            _ => self.slot(Slot::Variable(name), AddressSpace::Global),
        }
    }

    /// A global pointer to the context's runtime block.
    pub fn runtime_block(&self) -> Value {
        self.slot(Slot::RuntimeBlock, AddressSpace::Global)
    }

    /// The pointer that the driver writes into the slot table.
    pub fn slot(&self, slot: Slot, space: AddressSpace) -> Value {
        let (table, index) = (Ty::Pointer(AddressSpace::Constant), self.unit.slot(slot));
        let entry = self.value(table, format_args!("getelementptr i64, {table} @{SLOT_TABLE}, i32 {index}"));
        self.load_invariant(Ty::Pointer(space), entry, 8)
    }

    /// Whether a generic pointer is in `space`, which is shared or private.
    pub fn is_in_space(&self, pointer: Value, space: AddressSpace) -> Value {
        let name = if space == AddressSpace::Shared { "llvm.amdgcn.is.shared" } else { "llvm.amdgcn.is.private" };
        match pointer.ty {
            Ty::Pointer(AddressSpace::Flat) => self.call(Ty::I1, name, &[pointer]),
            ty => Value::from_bits(Ty::I1, (ty == Ty::Pointer(space)).into()),
        }
    }
}
