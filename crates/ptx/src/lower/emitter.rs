//! What an instruction's rule writes its IR with: a [`Builder`] that also knows PTX's registers.

use std::cell::{Cell, OnceCell, RefCell};
use std::fmt::Display;
use std::ops::Deref;

use rustc_hash::FxHashMap;

use super::frame::Frame;
use super::{Unit, Viewpoint};
use crate::analysis::Function;
use crate::decode::{Destination, Source, SourceKind};
use crate::family::special;
use crate::ir::{Builder, Ty, Value, Values, Variable, comma_separated};
use crate::syntax::{OperandKind, Register, Type};

/// The type in which [`Emitter::get`] gives an operand. LLVM's `bfloat` is avoided, as old versions lack most of it.
pub fn ir_type(ty: Type) -> Ty {
    match ty {
        Type::F16 | Type::F32 | Type::F64 => Ty::Float(ty.bits()),
        Type::F16x2 => Ty::FloatVector(2, 16),
        Type::BF16x2 | Type::U16x2 | Type::S16x2 => Ty::IntVector(2, 16),
        _ => Ty::Int(ty.bits()),
    }
}

pub struct Emitter<'a> {
    builder: &'a Builder<'a>,
    pub unit: &'a Unit<'a>,
    pub function: &'a Function<'a>,
    pub frame: Frame<'a>,
    registers: RefCell<FxHashMap<(u32, Option<Viewpoint>), Variable>>,
    carry: OnceCell<Variable>,
    refusal: Cell<Option<String>>,
}

impl<'a> Deref for Emitter<'a> {
    type Target = Builder<'a>;

    fn deref(&self) -> &Builder<'a> {
        self.builder
    }
}

impl<'a> Emitter<'a> {
    pub(super) fn new(
        builder: &'a Builder<'a>,
        unit: &'a Unit<'a>,
        function: &'a Function<'a>,
        frame: Frame<'a>,
    ) -> Self {
        let (registers, carry, refusal) = Default::default();
        Self { builder, unit, function, frame, registers, carry, refusal }
    }

    /// The value of an operand, in the [`ir_type`] of its type.
    pub fn get(&self, source: Source) -> Value {
        let ty = ir_type(source.ty);
        match source.kind {
            SourceKind::Register(register) => self.low_bits(self.register(register), ty),
            SourceKind::Not(register) => self.not(self.register(register)),
            SourceKind::Offset(register, offset) => self.add(self.low_bits(self.register(register), ty), offset),
            SourceKind::Bits(bits) => Value::from_bits(ty, bits),
            SourceKind::Special(register) => self.low_bits(special::read(self, register), ty),
        }
    }

    /// The value of an integer operand, if it is always the same.
    pub fn constant(&self, source: Source) -> Option<u64> {
        let SourceKind::Register(register) = source.kind else { return source.constant() };
        match self.function.original(OperandKind::Register(register)) {
            OperandKind::Constant(constant) => constant.integer().map(|number| number as u64),
            _ => None,
        }
    }

    pub fn get_all(&self, sources: &[Source]) -> Values {
        sources.iter().map(|&source| self.get(source)).collect()
    }

    /// Writes a value of any type that is as wide as the destination's. Read all sources first.
    pub fn set(&self, destination: Destination, value: Value) {
        debug_assert_eq!(value.ty.bits(), destination.ty.bits(), "a {} is written as {}", value.ty, destination.ty);
        let Some(register) = destination.register else { return };
        let value = match register.ty.bits() {
            bits if bits == value.ty.bits() => value,
            bits => self.resize(self.bits(value), Ty::Int(bits), destination.ty.is_signed()),
        };
        match self.register_on_stack(register) {
            Some((place, align)) => self.store(value, place, align),
            None => self.write(self.storage(register), value),
        }
    }

    pub fn set_all(&self, destinations: &[Destination], values: &[Value]) {
        debug_assert_eq!(destinations.len(), values.len());
        destinations.iter().zip(values).for_each(|(&destination, &value)| self.set(destination, value));
    }

    /// A register's value, in any type of its width.
    pub fn register(&self, register: Register) -> Value {
        if let Some((viewpoint, plan)) = self.frame.viewpoint.get().zip(self.frame.plan)
            && !plan.has_echo(register)
        {
            let own = self.read(self.storage_for(register, None));
            return if plan.is_shared(register) { own } else { self.of_thread(own, viewpoint) };
        }
        match self.register_on_stack(register) {
            Some((place, align)) => self.load(ir_type(register.ty), place, align),
            None => self.read(self.storage(register)),
        }
    }

    pub fn storage(&self, register: Register) -> Variable {
        self.storage_for(register, self.frame.viewpoint.get())
    }

    fn storage_for(&self, register: Register, viewpoint: Option<Viewpoint>) -> Variable {
        *self
            .registers
            .borrow_mut()
            .entry((register.id, viewpoint))
            .or_insert_with(|| self.variable(ir_type(register.ty)))
    }

    /// The low bits of a value, as type `ty`. A narrower value is extended with zeros.
    pub fn low_bits(&self, value: Value, ty: Ty) -> Value {
        let fitted = if value.ty.bits() == ty.bits() { value } else { self.zext(self.bits(value), Ty::Int(ty.bits())) };
        self.bitcast(fitted, ty)
    }

    /// The carry flag, an `i1`.
    pub fn carry(&self) -> Variable {
        *self.carry.get_or_init(|| self.variable(Ty::I1))
    }

    /// Marks the instruction as not supported, for a reason that shows only while lowering.
    pub fn refuse(&self, reason: impl Display) {
        self.refusal.set(Some(reason.to_string()));
    }

    pub fn take_refusal(&self) -> Option<String> {
        self.refusal.take()
    }

    /// Calls a function that `body` writes, once for each `name`. It cannot use the caller's registers, or wait.
    pub fn helper(
        &self,
        name: &str,
        result: Ty,
        arguments: &[Value],
        body: impl FnOnce(&Emitter<'_>, &[Value]) -> Value,
    ) -> Value {
        self.call_helper(name, "", result, arguments, body)
    }

    /// The same for a function that is too long to copy into each caller.
    pub fn rare_helper(
        &self,
        name: &str,
        result: Ty,
        arguments: &[Value],
        body: impl FnOnce(&Emitter<'_>, &[Value]) -> Value,
    ) -> Value {
        self.call_helper(name, " noinline", result, arguments, body)
    }

    fn call_helper(
        &self,
        name: &str,
        attributes: &str,
        result: Ty,
        arguments: &[Value],
        body: impl FnOnce(&Emitter<'_>, &[Value]) -> Value,
    ) -> Value {
        let name = format!("cuhip.{name}");
        if self.module.claim(&name) {
            let builder = Builder::new(self.module);
            let parameters: Values = arguments.iter().map(|argument| builder.fresh(argument.ty)).collect();
            let value = body(&Emitter::new(&builder, self.unit, self.function, Frame::empty(&builder)), &parameters);
            builder.ret((result != Ty::Void).then_some(value));
            builder.finish(format_args!("internal {result} @{name}({}) #0{attributes}", comma_separated(&parameters)));
        }
        self.call_defined(result, name, arguments)
    }
}
