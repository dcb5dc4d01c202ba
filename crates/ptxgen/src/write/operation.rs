//! Operands, and the operations that only compute.

use smallvec::smallvec;

use super::Writer;
use super::code::{Class, Lane, Lanes, Space};
use super::data::{built_in, space_of};
use crate::Result;
use crate::syntax::{Operand, Operation, Value};
use crate::types::{Layout, Leaf, Type};

fn one(lane: Lane) -> Lanes {
    smallvec![lane]
}

impl<'a> Writer<'_, 'a> {
    pub fn value(&mut self, Operand { ty, value, .. }: &Operand<'a>) -> Result<Lanes> {
        let lanes = match value {
            Value::Local(name) => self.values.get(name).cloned().ok_or_else(|| format!("`%{name}` has no value"))?,
            Value::Global(name) => one(self.address_of(name)?),
            Value::Bits(bits) => one(Lane::constant(ty.element()?, *bits)),
            Value::Zero | Value::Undefined => ty.leaves()?.iter().map(|&(leaf, _)| Lane::constant(leaf, 0)).collect(),
            Value::Bytes(bytes) => bytes.iter().map(|&byte| Lane::int(8, byte)).collect(),
            Value::Parts(parts) => {
                parts.iter().map(|part| self.value(part)).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect()
            }
            Value::Expression(operation) => self.operation(operation)?,
        };
        let fits = lanes.len() as u64 == ty.leaf_count()
            && ty.element().ok().is_none_or(|leaf| lanes.iter().all(|lane| lane.leaf == leaf));
        if fits { Ok(lanes) } else { Err("a value is used with another type than it has".into()) }
    }

    pub fn lanes(&mut self, operation: &Operation<'a>, position: usize) -> Result<Lanes> {
        self.value(operation.operands.get(position).ok_or_else(|| format!("`{}` lacks an operand", operation.opcode))?)
    }

    pub fn scalar(&mut self, operation: &Operation<'a>, position: usize) -> Result<Lane> {
        match self.lanes(operation, position)?[..] {
            [lane] => Ok(lane),
            _ => Err(format!("cuhip cannot translate `{}` on vectors", operation.opcode)),
        }
    }

    fn address_of(&mut self, name: &'a str) -> Result<Lane> {
        // A built-in variable has no memory, so a pointer to it gets a copy.
        if let Some(register) = built_in(self.module, name) {
            let copy = self.reserve(Layout { size: 12, align: 4 });
            let axes = ['x', 'y', 'z'].map(|axis| self.special(register, axis));
            let place = self.code.place(copy, 4);
            return self.code.store(&place, &Type::Vector(3, Leaf::Int(32)), &axes).map(|()| copy);
        }
        let (Some(name), offset) = self.module.address_of(name)? else {
            return Err(format!("`{name}` has no address"));
        };
        let (identifier, _) = self.reach(name)?;
        let start = Lane::pointer(space_of(self.module, name), self.code.moved(Class::B64, identifier));
        Ok(self.code.advanced(start, Lane::int(64, offset)))
    }

    fn special(&mut self, register: &str, axis: char) -> Lane {
        Lane::new(Leaf::Int(32), self.code.moved(Class::B32, format_args!("%{register}.{axis}")))
    }

    /// The special register, if `load` reads one field of a built-in variable.
    pub fn built_in_field(&mut self, load: &Operation<'a>) -> Option<Lane> {
        let (name, offset) = self.module.address(load.operands.first()?).ok()?;
        let axis = [(0, 'x'), (4, 'y'), (8, 'z')].into_iter().find(|axis| axis.0 == offset)?.1;
        let register = built_in(self.module, name?).filter(|_| matches!(load.ty, Type::Leaf(Leaf::Int(32))))?;
        Some(self.special(register, axis))
    }

    /// Anything but what ends a block.
    pub fn operation(&mut self, operation: &Operation<'a>) -> Result<Lanes> {
        Ok(match operation.opcode {
            "phi" => self.phi(operation)?,
            "call" => self.call(operation)?,
            "alloca" => one(self.allocate(operation)?),
            "getelementptr" => one(self.element_address(operation)?),
            "load" => self.load(operation)?,
            "store" => self.store(operation).map(|()| Lanes::new())?,
            "atomicrmw" | "cmpxchg" => self.atomic(operation)?,
            "fence" => {
                self.code.line("membar.sys");
                Lanes::new()
            }
            "freeze" | "addrspacecast" => self.lanes(operation, 0)?,
            "bitcast" => {
                let lanes = self.lanes(operation, 0)?;
                self.code.repack(&lanes, operation.ty.leaves()?.into_iter().map(|(leaf, _)| leaf))?
            }
            "extractvalue" | "insertvalue" => self.field(operation)?,
            "extractelement" | "insertelement" | "shufflevector" => self.element(operation)?,
            _ => {
                let operands =
                    operation.operands.iter().map(|operand| self.value(operand)).collect::<Result<Vec<_>>>()?;
                let each = |index| {
                    let lanes: Lanes =
                        operands.iter().filter_map(|lanes| lanes.get(index).or(lanes.first())).copied().collect();
                    self.on_lanes(operation, &lanes)
                };
                (0..operands.last().map_or(1, Lanes::len)).map(each).collect::<Result<_>>()?
            }
        })
    }

    fn on_lanes(&mut self, operation: &Operation<'a>, lanes: &[Lane]) -> Result<Lane> {
        let (opcode, predicate) = (operation.opcode, operation.words.last().copied().unwrap_or_default());
        let to = || operation.ty.element();
        Ok(match (opcode, lanes) {
            ("udiv" | "sdiv" | "urem" | "srem", &[a, b]) if a.is_wide() => {
                let operands = [a, b].map(|lane| self.code.resize(lane, 128, opcode.starts_with('s')));
                let result = self.call_library(&format!("{opcode}_128"), &operands, Leaf::Int(128))?;
                self.code.resize(result, a.bits(), false)
            }
            ("add" | "sub" | "mul" | "udiv" | "sdiv" | "urem" | "srem", &[a, b])
            | ("shl" | "lshr" | "ashr" | "and" | "or" | "xor", &[a, b]) => self.code.binary(opcode, a, b),
            ("fadd" | "fsub" | "fmul" | "fdiv" | "frem", &[a, b]) => {
                self.float_binary(opcode, operation.has("contract") || operation.has("fast"), a, b)?
            }
            ("fneg", &[a]) => self.negated(a),
            ("icmp", &[a, b]) if a.space == b.space && a.leaf == Leaf::Pointer => {
                // Shared and local memory may start at 0, and a pointer that counts down must still compare as lower.
                let is_offset = matches!(a.space, Space::Shared | Space::Local);
                let predicate = &predicate.replace('u', if is_offset { "s" } else { "u" });
                self.code.compare(predicate, Lane { space: Space::Generic, ..a }, Lane { space: Space::Generic, ..b })
            }
            ("icmp", &[a, b]) => self.code.compare(predicate, a, b),
            ("fcmp", &[a, b]) => self.float_compare(predicate, a, b),
            ("select", &[condition, a, b]) => self.code.select(condition, a, b),
            ("trunc" | "zext" | "sext" | "ptrtoint" | "ptrtoaddr" | "inttoptr", &[a]) => {
                let bits = self.code.as_integer(a);
                Lane { leaf: to()?, ..self.code.resize(bits, to()?.bits(), opcode == "sext") }
            }
            ("fptrunc" | "fpext", &[a]) => self.float_to_float(a, to()?),
            ("fptosi", &[a]) => self.float_to_integer(a, to()?.bits(), 's')?,
            ("fptoui", &[a]) => self.float_to_integer(a, to()?.bits(), 'u')?,
            ("sitofp", &[a]) => self.integer_to_float(a, to()?, 's')?,
            ("uitofp", &[a]) => self.integer_to_float(a, to()?, 'u')?,
            _ => {
                return Err(format!("cuhip cannot translate LLVM's `{opcode}`, which AMD's compiler has made of this"));
            }
        })
    }

    fn field(&mut self, operation: &Operation<'a>) -> Result<Lanes> {
        let mut whole = self.lanes(operation, 0)?;
        let (mut ty, mut start) = (operation.operands[0].ty.clone(), 0_usize);
        for &index in &operation.indices {
            (start, ty) = (start.saturating_add(ty.leaves_before(index)? as usize), ty.part(index)?.0);
        }
        let part =
            whole.get_mut(start..start.saturating_add(ty.leaf_count() as usize)).ok_or("there is no such field")?;
        if operation.opcode == "extractvalue" {
            return Ok(Lanes::from_slice(part));
        }
        part.iter_mut().zip(self.lanes(operation, 1)?).for_each(|(old, new)| *old = new);
        Ok(whole)
    }

    fn element(&mut self, operation: &Operation<'a>) -> Result<Lanes> {
        let mut vector = self.lanes(operation, 0)?;
        let &first = vector.first().ok_or("a vector is empty")?;
        if operation.opcode == "shufflevector" {
            vector.extend(self.lanes(operation, 1)?);
            let chosen = |index: &Lane| index.known().and_then(|index| vector.get(index as usize).copied());
            return Ok(self.lanes(operation, 2)?.iter().map(|index| chosen(index).unwrap_or(first)).collect());
        }
        let (index, mut result) = (self.scalar(operation, operation.operands.len() - 1)?, first);
        let new = (operation.opcode == "insertelement").then(|| self.scalar(operation, 1)).transpose()?;
        for (position, lane) in (0_u128..).zip(&mut vector) {
            let (target, source) = match new {
                Some(new) => (lane, new),
                None => (&mut result, *lane),
            };
            if index.known().is_none() {
                let is_here = self.code.compare("eq", index, index.like(position));
                *target = self.code.select(is_here, source, *target);
            } else if index.known() == Some(position) {
                *target = source;
            }
        }
        Ok(if new.is_some() { vector } else { one(result) })
    }
}
