//! Addresses as values: `mov` of a name, `cvta` and `isspacep`.

use super::Rule;
use crate::Slot;
use crate::decode::{Address, Decoder, Done, Effect};
use crate::diagnostic::Result;
use crate::ir::{AddressSpace, Ty, Value};
use crate::lower::{Emitter, ir_type};
use crate::syntax::Type::{self, Pred, U32, U64};
use crate::syntax::{Base, Name, Operand, OperandKind, Space};

const SPACES: &[Space] = &[Space::Global, Space::Shared, Space::Local, Space::Const, Space::Param];

pub fn rule(opcode: &str) -> Option<Rule> {
    Some(match opcode {
        "cvta" => cvta,
        "isspacep" => isspacep,
        _ => return None,
    })
}

/// The rest of a `mov` whose source is a variable or a function.
pub fn take(d: &mut Decoder<'_>, ty: Type) -> Result<Done> {
    d.ensure(ty.is_integer() && ty.bits() <= 64, "an address needs an integer type")?;
    let (result, operand) = (d.destination(ty)?, d.operand()?);
    if let OperandKind::Name(name @ Name::Module(id), offset) = operand.kind
        && d.context.layout(name).is_none()
    {
        d.ensure(ty.bits() == 64, "a function's address needs 64 bits")?;
        return d.emit(|e| {
            e.set(result, Value::i64(e.unit.program.contents.symbols.address_of(id).wrapping_add_signed(offset)))
        });
    }
    let address = variable(d, operand, Space::Generic)?;
    d.emit(|e| e.set(result, e.zext(e.integer_address(address), ir_type(ty))))
}

fn variable(d: &mut Decoder<'_>, operand: &Operand<'_>, space: Space) -> Result<Address> {
    let (base, offset) = match operand.kind {
        OperandKind::Name(name, offset) => (Base::Name(name), offset),
        OperandKind::Element(base, offset) => (base, offset),
        _ => return Err(d.expected(operand, "a variable")),
    };
    d.as_address(operand, Address { space, base, offset })
}

fn named_space(d: &mut Decoder<'_>) -> Result<Space> {
    match d.space(SPACES) {
        Space::Generic => Err(d.invalid("needs a state space")),
        Space::Param => d.since(70).map(|()| Space::Param),
        space => Ok(space),
    }
}

fn cvta(d: &mut Decoder<'_>) -> Result<Done> {
    let (to_space, space) = (d.flag("to"), named_space(d)?);
    let ty = d.ty(&[U32, U64])?;
    d.ensure(ty == U64, "a generic address needs 64 bits")?;
    let has_window = matches!(space, Space::Shared | Space::Local);
    if has_window && !to_space {
        d.effect(Effect::GenericWindow);
    }
    let (result, operand) = (d.destination(ty)?, d.operand()?);
    if !to_space && operand.kind.name().is_some() {
        // The address of a device function's parameter is a local one.
        let is_parameter = |name| d.context.layout(name).is_some_and(|layout| layout.space == Space::Param);
        let is_local_parameter = !d.context.in_kernel && operand.kind.name().is_some_and(is_parameter);
        if is_local_parameter {
            d.effect(Effect::GenericWindow);
        }
        let address = variable(d, operand, if is_local_parameter { Space::Param } else { space })?;
        return d.emit(|e| e.set(result, generic(e, e.taken_pointer(address))));
    }
    let address = d.as_source(operand, ty)?;
    d.emit(|e| {
        let address = e.get(address);
        let converted = match space {
            _ if !has_window => address,
            _ if to_space => e.resize(e.zext(address, Ty::I32), Ty::I64, true),
            // An address below the window must come back into it when an offset is added later.
            Space::Shared => e.add(generic(e, Value::zero(Ty::Pointer(AddressSpace::Shared))), address),
            _ => generic(e, e.as_pointer(address, space)),
        };
        e.set(result, converted);
    })
}

fn generic(e: &Emitter<'_>, pointer: Value) -> Value {
    e.to_integer(if pointer.ty.bits() == 64 { pointer } else { e.to_space(pointer, AddressSpace::Flat) })
}

fn isspacep(d: &mut Decoder<'_>) -> Result<Done> {
    let space = named_space(d)?;
    let (result, address) = (d.destination(Pred)?, d.source(U64)?);
    d.emit(|e| {
        let address = e.get(address);
        let is_in = |window| e.is_in_space(e.as_pointer(address, Space::Generic), window);
        let is_within = |start, bytes: u64| e.icmp("ult", e.sub(address, e.to_integer(start)), bytes);
        let holds = match space {
            Space::Shared => is_in(AddressSpace::Shared),
            Space::Local => is_in(AddressSpace::Private),
            Space::Param => is_within(e.kernel_arguments(), e.unit.program.parameter_bytes.into()),
            Space::Const => {
                let constants = e.unit.program.contents.variables.iter().filter(|variable| variable.constant);
                constants.fold(Value::FALSE, |holds, variable| {
                    let start = e.slot(Slot::Variable(variable.name.clone()), AddressSpace::Constant);
                    e.or(holds, is_within(start, variable.size))
                })
            }
            _ => e.not(e.or(is_in(AddressSpace::Shared), is_in(AddressSpace::Private))),
        };
        e.set(result, holds);
    })
}
