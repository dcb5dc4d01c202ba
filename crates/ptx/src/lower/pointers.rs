//! Turns PTX's variables and addresses into pointers.

use super::Emitter;
use crate::decode::Address;
use crate::ir::{AddressSpace, Ty, Value};
use crate::{SLOT_TABLE, Slot};

impl Emitter<'_> {
    /// The pointer that an address operand means. Its type says which address space it is in.
    pub fn pointer(&self, _address: Address) -> Value {
        Value::zero(Ty::Pointer(AddressSpace::Global))
    }

    /// A global pointer to the context's runtime block.
    pub fn runtime_block(&self) -> Value {
        self.slot(Slot::RuntimeBlock, AddressSpace::Global)
    }

    fn slot(&self, slot: Slot, space: AddressSpace) -> Value {
        let (table, index) = (Ty::Pointer(AddressSpace::Constant), self.unit.slot(slot));
        let entry = self.value(table, format_args!("getelementptr i64, {table} @{SLOT_TABLE}, i32 {index}"));
        self.load_invariant(Ty::Pointer(space), entry, 8)
    }
}
