//! Turns PTX's variables and addresses into pointers.
//!
//! A `.global`, `.const` or kernel `.param` address is the 64-bit address of the memory, and so is its generic form. A
//! `.shared` or `.local` address is AMD's 32-bit offset, and its generic form lies in the hardware's aperture.

use super::Emitter;
use crate::decode::{Address, Effect};
use crate::ir::{AddressSpace, Ty, Value};
use crate::load::static_name;
use crate::syntax::{Base, Layout, Name, Space};
use crate::{SLOT_TABLE, Slot};

impl Emitter<'_> {
    /// The pointer that an address operand means. Its type says which address space it is in.
    pub fn pointer(&self, address: Address) -> Value {
        let Address { space, base, offset } = address;
        let base = match base {
            Base::Zero => self.as_pointer(Value::i64(0), space),
            Base::Register(register) => self.as_pointer(self.bits(self.register(register)), space),
            Base::Name(name) => self.address_of(name),
            Base::Indexed(name, index) => {
                let array = self.address_of(name);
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
        match name {
            Name::Module(id) => {
                let symbol = &self.unit.program.contents.symbols[id];
                let layout = symbol.layout().expect("the decoder admits only variables as addresses");
                self.static_address(symbol.name.clone(), layout, symbol.defined)
            }
            Name::Local(index) => {
                let layout = &self.function.body.variables[index as usize].layout;
                match layout.space {
                    Space::Local | Space::Param => *self.frame.variables[index as usize].get_or_init(|| {
                        self.allocate(Ty::Words(layout.size.div_ceil(4).max(1) as u32), layout.align.max(4))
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
