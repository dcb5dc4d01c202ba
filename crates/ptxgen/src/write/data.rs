//! Variables and their initial values.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::code::Space;
use super::identifier;
use crate::Result;
use crate::read::Module;
use crate::syntax::{Linkage, Operand, Symbol, Value, Variable};
use crate::types::{Layout, Type};

/// Aliases of aliases are followed this far.
const MOST_ALIASES: u32 = 100;
/// The PTX compiler takes no more.
const MOST_INITIAL_BYTES: u64 = 1 << 30;

/// A symbol, if any, and a number that is added to its address.
pub type Address<'a> = (Option<&'a str>, u64);

/// The special register behind a built-in variable.
pub fn built_in(module: &Module<'_>, name: &str) -> Option<&'static str> {
    let names = [("threadIdx", "tid"), ("blockIdx", "ctaid"), ("blockDim", "ntid"), ("gridDim", "nctaid")];
    names.into_iter().find(|pair| pair.0 == name && module.initial_value(name).is_none()).map(|pair| pair.1)
}

/// Clang puts every constant table in constant memory, which is small. Only what says `__constant__` stays there.
pub fn space_of(module: &Module<'_>, name: &str) -> Space {
    match module.symbol(name) {
        _ if built_in(module, name).is_some() => Space::Local,
        Some(Symbol::Variable(variable)) => match variable.address_space {
            3 => Space::Shared,
            4 if variable.is_set_outside || variable.linkage == Linkage::Undefined => Space::Constant,
            _ => Space::Global,
        },
        _ => Space::Generic,
    }
}

impl<'a> Module<'a> {
    /// The value of a constant that needs no instruction.
    pub fn address(&self, operand: &Operand<'a>) -> Result<Address<'a>> {
        self.address_within(&operand.value, MOST_ALIASES)
    }

    pub fn address_of(&self, name: &'a str) -> Result<Address<'a>> {
        self.address_within(&Value::Global(name), MOST_ALIASES)
    }

    fn address_within(&self, value: &Value<'a>, aliases: u32) -> Result<Address<'a>> {
        let not_constant = || "an initial value is not a number, or an address plus a number".to_owned();
        let operation = match *value {
            Value::Global(name) if let Some(Symbol::Alias(target)) = self.symbol(name) => {
                return self.address_within(&target.value, aliases.checked_sub(1).ok_or_else(not_constant)?);
            }
            Value::Global(name) => return Ok((Some(name), 0)),
            Value::Bits(bits) => return Ok((None, bits as u64)),
            Value::Zero | Value::Undefined => return Ok((None, 0)),
            Value::Expression(ref operation) => operation,
            _ => return Err(not_constant()),
        };
        let (first, rest) = operation.operands.split_first().ok_or_else(not_constant)?;
        let (symbol, mut offset) = self.address_within(&first.value, aliases)?;
        let mut ty = Type::Array(0, operation.ty.clone().into());
        for operand in rest {
            let (None, number) = self.address_within(&operand.value, aliases)? else { return Err(not_constant()) };
            let spare = 64 - operand.ty.element()?.bits().min(64);
            let (part, step) = match operation.opcode {
                "getelementptr" => ty.part(((number << spare) as i64 >> spare) as u64)?,
                "add" => (Type::Void, number),
                _ => return Err(not_constant()),
            };
            (ty, offset) = (part, offset.wrapping_add(step));
        }
        let keeps_all = operation.opcode == "getelementptr" || operation.ty.layout().size == 8;
        if keeps_all { Ok((symbol, offset)) } else { Err(not_constant()) }
    }
}

/// An initial value. What follows `bytes` is zero.
#[derive(Default)]
pub struct Image<'a> {
    bytes: Vec<u8>,
    /// By the offset at which each is stored.
    pub addresses: BTreeMap<usize, (&'a str, u64)>,
}

impl<'a> Image<'a> {
    pub fn of(module: &Module<'a>, variable: &Variable<'a>) -> Result<Self> {
        let mut image = Self::default();
        variable.initial.iter().try_for_each(|initial| image.add(module, initial, 0))?;
        Ok(image)
    }

    fn put(&mut self, at: u64, bytes: &[u8]) -> Result<()> {
        if at > MOST_INITIAL_BYTES {
            return Err(format!("an initial value has more than {MOST_INITIAL_BYTES} bytes"));
        }
        let range = at as usize..at as usize + bytes.len();
        self.bytes.resize(self.bytes.len().max(range.end), 0);
        self.bytes[range].copy_from_slice(bytes);
        Ok(())
    }

    fn add(&mut self, module: &Module<'a>, operand: &Operand<'a>, at: u64) -> Result<()> {
        match &operand.value {
            Value::Zero | Value::Undefined => Ok(()),
            Value::Bits(bits) => self.put(at, &bits.to_le_bytes()[..operand.ty.element()?.bytes() as usize]),
            Value::Bytes(bytes) => self.put(at, bytes),
            Value::Parts(parts) => (0..)
                .zip(parts)
                .try_for_each(|(index, part)| self.add(module, part, at.saturating_add(operand.ty.part(index)?.1))),
            _ => {
                let (symbol, offset) = module.address(operand)?;
                self.addresses.extend(symbol.map(|symbol| (at as usize, (symbol, offset))));
                self.put(at, &offset.to_le_bytes())
            }
        }
    }

    /// What follows the declaration. A byte of an address is picked with a mask.
    pub fn initialiser(&self, module: &Module<'a>) -> String {
        if self.bytes.is_empty() {
            return String::new();
        }
        let mut text = String::from(" = {");
        for (at, byte) in self.bytes.iter().enumerate() {
            text += if at % 32 == 0 { "\n\t" } else { " " };
            let _ = match self.addresses.range(at.saturating_sub(7)..=at).next() {
                Some((start, &(symbol, offset))) => {
                    let (mask, name) = (0xFF_u64 << (8 * (at - start)), identifier(symbol));
                    match space_of(module, symbol) {
                        Space::Generic => write!(text, "{mask:#X}({name}),"),
                        _ => write!(text, "{mask:#X}(generic({name})+{}),", offset as i64),
                    }
                }
                None => write!(text, "{byte},"),
            };
        }
        text.pop();
        text + "}"
    }
}

/// What follows the linkage in a variable's declaration, up to its initial value.
pub fn declaration<'a>(module: &Module<'a>, variable: &Variable<'a>, is_managed: bool) -> String {
    let (space, Layout { size, align }) = (space_of(module, variable.name), variable.layout);
    let attribute = if is_managed { " .attribute(.managed)" } else { "" };
    let is_open = variable.linkage == Linkage::Undefined && (size == 0 || space == Space::Shared);
    let size = if is_open { String::new() } else { size.max(1).to_string() };
    format!("{space}{attribute} .align {align} .b8 {}[{size}]", identifier(variable.name))
}
