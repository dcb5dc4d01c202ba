//! Loads and stores.

use super::ordering::{Order, Scope, write_fence};
use super::{Rule, hint};
use crate::decode::{Address, Decoder, Done, Effect};
use crate::diagnostic::Result;
use crate::ir::{AddressSpace, Role, Ty, Value};
use crate::lower::{Emitter, ir_type};
use crate::syntax::Type::{self, *};
use crate::syntax::{Base, Name, Space};

const TYPES: &[Type] = &[B8, B16, B32, B64, B128, U8, U16, U32, U64, S8, S16, S32, S64, F32, F64];
const SPACES: &[Space] = &[Space::Global, Space::Shared, Space::Local, Space::Param, Space::Const];

/// How an access relates to those of other threads.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Strength {
    Weak,
    /// The memory does not change while the kernel runs.
    Invariant,
    Volatile,
    Atomic(Scope, Order),
}

/// What loads and stores have in common.
#[derive(Clone, Copy)]
struct Access {
    ty: Type,
    lanes: usize,
    space: Space,
    strength: Strength,
}

pub fn rule(opcode: &str) -> Option<Rule> {
    Some(match opcode {
        "ld" => load,
        "st" => store,
        "ldu" => uniform_load,
        _ => return None,
    })
}

impl Access {
    fn take(d: &mut Decoder<'_>, spaces: &[Space]) -> Result<Self> {
        let (space, ty) = (d.space(spaces), d.ty(TYPES)?);
        let lanes = d.choice(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1);
        let access = Self { ty, lanes, space, strength: Strength::Weak };
        if ty == B128 {
            d.since(70)?;
            d.ensure(lanes == 1, "a vector cannot have .b128 elements")?;
        } else if access.bytes() > 16 || lanes == 8 {
            d.since(100)?;
            d.ensure(access.bytes() == 32 && access.is_far(), "this vector is too long")?;
        }
        Ok(access)
    }

    fn bytes(self) -> u32 {
        self.ty.bytes() * self.lanes as u32
    }

    fn is_far(self) -> bool {
        matches!(self.space, Space::Global | Space::Generic)
    }

    /// Takes the qualifiers of the memory model, or else a cache operator, and any hints.
    fn qualify(&mut self, d: &mut Decoder<'_>, order: (&str, Order), operators: &[(&str, Strength)]) -> Result<()> {
        if !d.has_untaken_modifiers() {
            return Ok(());
        }
        let has_priority = hint::eviction_priority(d)?;
        d.ensure(!has_priority || self.is_far(), "an eviction priority needs global memory")?;
        let is_shareable = is_shareable(self.space);
        if let Some(order) = d.choice(&[("relaxed", Order::Relaxed), order]) {
            d.since(70)?;
            d.ensure(is_shareable, "a memory order needs global or shared memory")?;
            let scope = Scope::take(d)?.ok_or_else(|| d.invalid("needs a scope"))?;
            let is_mmio = (scope, order) == (Scope::System, Order::Relaxed) && self.is_far() && d.flag("mmio");
            self.strength = if is_mmio { Strength::Volatile } else { Strength::Atomic(scope, order) };
        } else if !has_priority && d.flag("volatile") {
            d.ensure(is_shareable, "`.volatile` needs global or shared memory")?;
            self.strength = Strength::Volatile;
        } else {
            if d.flag("weak") {
                d.since(70)?;
            }
            let strength = if has_priority { None } else { d.choice(operators) };
            self.strength = strength.filter(|_| self.is_far()).unwrap_or(Strength::Weak);
        }
        Ok(())
    }

    fn take_policy(self, d: &mut Decoder<'_>) -> Result<()> {
        let has_policy = hint::cache_policy(d)?;
        d.ensure(!has_policy || self.is_far(), "a cache policy needs global memory")
    }

    fn ir_type(self) -> Ty {
        ir_type(self.ty).vector(self.lanes as u32)
    }

    /// The type of an atomic access, if LLVM has one so wide. PTX promises atomicity only for each element anyway.
    fn atomic_type(self) -> Option<Ty> {
        (self.bytes() <= 8).then(|| Ty::Int(8 * self.bytes()))
    }

    /// What it is to a debugger, for which LLVM may neither merge, move nor drop it.
    fn role(self, e: &Emitter<'_>) -> Option<Role> {
        let is_atomic = matches!(self.strength, Strength::Atomic(..));
        (e.unit.variant.is_debug && self.space != Space::Param).then_some(if is_atomic {
            Role::Atomic
        } else {
            Role::Access
        })
    }

    fn read(self, e: &Emitter<'_>, pointer: Value) -> Value {
        // A constant would be loaded for the whole wave at once, with its neighbours.
        let plain = || match pointer.ty {
            Ty::Pointer(AddressSpace::Constant) => e.to_pointer(e.to_integer(pointer), AddressSpace::Global),
            _ => pointer,
        };
        match self.role(e) {
            Some(Role::Access) => e.apart(Role::Access, || e.load_volatile(self.ir_type(), plain(), self.bytes())),
            Some(role) => e.apart(role, || self.load(e, pointer)),
            None => self.load(e, pointer),
        }
    }

    fn write(self, e: &Emitter<'_>, value: Value, pointer: Value) {
        match self.role(e) {
            Some(Role::Access) => e.apart(Role::Access, || e.store_volatile(value, pointer, self.bytes())),
            Some(role) => e.apart(role, || self.store(e, value, pointer)),
            None => self.store(e, value, pointer),
        }
    }

    fn load(self, e: &Emitter<'_>, pointer: Value) -> Value {
        let (ty, align) = (self.ir_type(), self.bytes());
        let volatile = || e.load_volatile(ty, pointer, align);
        match (self.strength, self.atomic_type()) {
            _ if pointer.ty == Ty::Pointer(AddressSpace::Constant) => e.load_invariant(ty, pointer, align),
            (Strength::Weak, _) => e.load(ty, pointer, align),
            (Strength::Invariant, _) => e.load_invariant(ty, pointer, align),
            (Strength::Volatile, _) => volatile(),
            (Strength::Atomic(scope, order), Some(bits)) => e.bitcast(e.load_atomic(bits, pointer, scope, order), ty),
            (Strength::Atomic(scope, order), None) => {
                let value = volatile();
                write_fence(e, scope, order);
                value
            }
        }
    }

    fn store(self, e: &Emitter<'_>, value: Value, pointer: Value) {
        let align = self.bytes();
        let volatile = || e.store_volatile(value, pointer, align);
        match (self.strength, self.atomic_type()) {
            (Strength::Weak | Strength::Invariant, _) => e.store(value, pointer, align),
            (Strength::Volatile, _) => volatile(),
            (Strength::Atomic(scope, order), Some(_)) => {
                e.store_atomic(e.bits(value), pointer, scope, order);
            }
            (Strength::Atomic(scope, order), None) => {
                write_fence(e, scope, order);
                volatile();
            }
        }
    }
}

fn is_shareable(space: Space) -> bool {
    matches!(space, Space::Global | Space::Generic | Space::Shared)
}

/// `.cg` skips NVIDIA's first-level cache, and programs rely on that to see the writes of other blocks.
const PAST_L1: Strength = Strength::Atomic(Scope::Device, Order::Relaxed);

fn load(d: &mut Decoder<'_>) -> Result<Done> {
    let mut access = Access::take(d, SPACES)?;
    if access.space == Space::Global && d.flag("nc") {
        d.since(32)?;
        if !hint::eviction_priority(d)? {
            d.any(&["ca", "cg", "cs"]);
        }
        access.strength = Strength::Invariant;
    } else {
        let weak = Strength::Weak;
        let operators = [("ca", weak), ("cs", weak), ("lu", weak), ("cg", PAST_L1), ("cv", Strength::Volatile)];
        access.qualify(d, ("acquire", Order::Acquire), &operators)?;
    }
    if access.is_far() {
        hint::prefetch_size(d)?;
    }
    finish_load(d, access)
}

fn uniform_load(d: &mut Decoder<'_>) -> Result<Done> {
    let access = Access::take(d, &[Space::Global])?;
    finish_load(d, access)
}

fn finish_load(d: &mut Decoder<'_>, access: Access) -> Result<Done> {
    let (results, mut address) = (d.loaded_vector(access.ty, access.lanes)?, d.address(access.space)?);
    access.take_policy(d)?;
    if matches!(access.strength, Strength::Volatile | Strength::Atomic(..)) {
        d.effect(Effect::Polls);
    } else if access.strength == Strength::Weak && is_shareable(address.space) {
        d.effect(Effect::Reads);
    }
    match address.space {
        Space::Generic => d.effect(Effect::GenericLoad),
        // A kernel may pass the address of one of its parameters to a device function.
        Space::Param if d.has("param::entry") && !d.context.in_kernel => address.space = Space::Const,
        Space::Param if !is_kernel_parameter(d, address) => d.effect(Effect::Varying),
        _ => {}
    }
    d.emit(|e| e.set_all(&results, &e.elements(access.read(e, e.reach(e.pointer(address))))))
}

fn store(d: &mut Decoder<'_>) -> Result<Done> {
    let mut access = Access::take(d, &SPACES[..4])?;
    let operators = [("wb", Strength::Weak), ("cs", Strength::Weak), ("cg", PAST_L1), ("wt", Strength::Volatile)];
    access.qualify(d, ("release", Order::Release), &operators)?;
    let (address, values) = (d.address(access.space)?, d.stored_vector(access.ty, access.lanes)?);
    access.take_policy(d)?;
    let is_read_only =
        address.space == Space::Const || address.space == Space::Param && is_kernel_parameter(d, address);
    d.ensure(!is_read_only, "this memory cannot be written")?;
    if matches!(address.space, Space::Local | Space::Param | Space::Generic) {
        d.effect(Effect::Stashes);
    }
    if is_shareable(address.space) {
        d.effect(Effect::Writes);
    }
    d.emit(|e| access.write(e, e.vector(&e.get_all(&values)), e.reach(e.pointer(address))))
}

/// Whether a `.param` address is in the kernel's own parameters, rather than in those of a call.
fn is_kernel_parameter(d: &Decoder<'_>, address: Address) -> bool {
    d.context.in_kernel
        && match address.base {
            Base::Name(Name::Local(index)) | Base::Indexed(Name::Local(index), _) => {
                (index as usize) < d.context.body.parameters.len()
            }
            _ => true,
        }
}
