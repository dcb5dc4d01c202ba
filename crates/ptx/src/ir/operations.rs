//! LLVM's instructions. What is not here can be written with [`Builder::value`].

use std::fmt::Display;

use super::{AddressSpace, Builder, IntoValue, Role, Ty, Value, Values, comma_separated};

macro_rules! binary_operations {
    ($($name:ident)*) => {$(
        pub fn $name(&self, a: Value, b: impl IntoValue) -> Value {
            self.binary(stringify!($name), a, b)
        }
    )*};
}

impl Builder<'_> {
    binary_operations!(add sub mul and or xor shl lshr ashr);

    /// Any binary instruction, with its flags: `b.binary("fadd contract", x, y)`.
    pub fn binary(&self, operation: &str, a: Value, b: impl IntoValue) -> Value {
        let b = b.into_value(a.ty);
        let constants = a.constant().zip(b.constant()).filter(|_| matches!(a.ty, Ty::Int(..=64)));
        // Rules treat constants with care where LLVM would fold them wrongly, so they must see them as such.
        let bits = match (operation, constants) {
            ("add", Some((a, b))) => a.wrapping_add(b),
            ("sub", Some((a, b))) => a.wrapping_sub(b),
            ("mul", Some((a, b))) => a.wrapping_mul(b),
            ("and", Some((a, b))) => a & b,
            ("or", Some((a, b))) => a | b,
            ("xor", Some((a, b))) => a ^ b,
            _ => return self.value(a.ty, format_args!("{operation} {a}, {}", b.bare())),
        };
        Value::from_bits(a.ty, bits)
    }

    pub fn not(&self, a: Value) -> Value {
        self.xor(a, -1)
    }

    pub fn icmp(&self, condition: &str, a: Value, b: impl IntoValue) -> Value {
        self.value(Ty::I1.vector(a.ty.lanes()), format_args!("icmp {condition} {a}, {}", b.into_value(a.ty).bare()))
    }

    pub fn fcmp(&self, condition: &str, a: Value, b: impl IntoValue) -> Value {
        self.value(Ty::I1.vector(a.ty.lanes()), format_args!("fcmp {condition} {a}, {}", b.into_value(a.ty).bare()))
    }

    pub fn select(&self, condition: Value, if_true: Value, if_false: impl IntoValue) -> Value {
        self.value(if_true.ty, format_args!("select {condition}, {if_true}, {}", if_false.into_value(if_true.ty)))
    }

    /// Any conversion: `b.cast("fpext", x, Ty::F64)`. It does nothing if the value has that type already.
    pub fn cast(&self, operation: &str, value: Value, ty: Ty) -> Value {
        if value.ty == ty { value } else { self.value(ty, format_args!("{operation} {value} to {ty}")) }
    }

    pub fn bitcast(&self, value: Value, ty: Ty) -> Value {
        debug_assert_eq!(value.ty.bits(), ty.bits(), "a {} is cast to a {ty}", value.ty);
        value.constant().map_or_else(|| self.cast("bitcast", value, ty), |bits| Value::from_bits(ty, bits))
    }

    /// The value's bits, as one integer.
    pub fn bits(&self, value: Value) -> Value {
        self.bitcast(value, Ty::Int(value.ty.bits()))
    }

    /// Truncates or extends an integer, or each lane of a vector.
    pub fn resize(&self, value: Value, ty: Ty, signed: bool) -> Value {
        let extension = if signed { "sext" } else { "zext" };
        self.cast(if ty.bits() < value.ty.bits() { "trunc" } else { extension }, value, ty)
    }

    /// Truncates or zero-extends.
    pub fn zext(&self, value: Value, ty: Ty) -> Value {
        self.resize(value, ty, false)
    }

    pub fn extract(&self, vector: Value, lane: impl IntoValue) -> Value {
        self.value(vector.ty.element(), format_args!("extractelement {vector}, {}", lane.into_value(Ty::I32)))
    }

    /// A vector of these scalars, or the scalar itself if there is one.
    pub fn vector(&self, elements: &[Value]) -> Value {
        let ty = elements[0].ty.vector(elements.len() as u32);
        let insert =
            |vector, (lane, element)| self.value(ty, format_args!("insertelement {vector}, {element}, i32 {lane}"));
        if elements.len() == 1 { elements[0] } else { elements.iter().enumerate().fold(Value::undefined(ty), insert) }
    }

    /// The lanes of a vector, or a scalar alone.
    pub fn elements(&self, vector: Value) -> Values {
        match vector.ty.lanes() {
            1 => Values::from_elem(vector, 1),
            lanes => (0..lanes).map(|lane| self.extract(vector, lane)).collect(),
        }
    }

    /// Field `index`, of type `ty`, of a structure.
    pub fn field(&self, structure: Value, index: usize, ty: Ty) -> Value {
        self.value(ty, format_args!("extractvalue {structure}, {index}"))
    }

    /// A value of the type that [`Module::structure`](super::Module::structure) gives for these fields.
    pub fn structure(&self, fields: &[Value]) -> Option<Value> {
        if fields.len() < 2 {
            return fields.first().copied();
        }
        let ty = self.module.structure(&fields.iter().map(|field| field.ty).collect::<Vec<_>>());
        let insert = |whole, (index, field)| self.value(ty, format_args!("insertvalue {whole}, {field}, {index}"));
        Some(fields.iter().enumerate().fold(Value::undefined(ty), insert))
    }

    /// The reverse of [`Self::structure`].
    pub fn fields(&self, structure: Value, types: &[Ty]) -> Values {
        match types {
            [_] => Values::from_elem(structure, 1),
            _ => types.iter().enumerate().map(|(index, &ty)| self.field(structure, index, ty)).collect(),
        }
    }

    /// `pointer` advanced by `bytes`.
    pub fn offset(&self, pointer: Value, bytes: impl IntoValue) -> Value {
        let bytes = bytes.into_value(Ty::Int(pointer.ty.bits()));
        match bytes.constant() {
            Some(0) => pointer,
            _ => self.value(pointer.ty, format_args!("getelementptr i8, {pointer}, {bytes}")),
        }
    }

    pub fn to_pointer(&self, address: Value, space: AddressSpace) -> Value {
        self.cast("inttoptr", self.zext(address, space.integer()), Ty::Pointer(space))
    }

    pub fn to_integer(&self, pointer: Value) -> Value {
        self.cast("ptrtoint", pointer, Ty::Int(pointer.ty.bits()))
    }

    pub fn to_space(&self, pointer: Value, space: AddressSpace) -> Value {
        self.cast("addrspacecast", pointer, Ty::Pointer(space))
    }

    pub fn load(&self, ty: Ty, pointer: Value, align: u32) -> Value {
        match self.store_role(pointer) {
            Some(_) => self.apart(Role::Access, || self.load_volatile(ty, pointer, align)),
            None => self.value(ty, format_args!("load {ty}, {pointer}, align {align}")),
        }
    }

    pub fn load_volatile(&self, ty: Ty, pointer: Value, align: u32) -> Value {
        self.value(ty, format_args!("load volatile {ty}, {pointer}, align {align}"))
    }

    /// A load from memory that does not change while the kernel runs.
    pub fn load_invariant(&self, ty: Ty, pointer: Value, align: u32) -> Value {
        self.value(ty, format_args!("load {ty}, {pointer}, align {align}, !invariant.load !0"))
    }

    pub fn store(&self, value: Value, pointer: Value, align: u32) {
        match self.store_role(pointer) {
            Some(role) => self.apart(role, || self.store_volatile(value, pointer, align)),
            None => self.line(format_args!("store {value}, {pointer}, align {align}")),
        }
    }

    pub fn store_volatile(&self, value: Value, pointer: Value, align: u32) {
        self.line(format_args!("store volatile {value}, {pointer}, align {align}"));
    }

    /// Calls the intrinsic with this full name, and declares it from the types given.
    pub fn call(&self, result: Ty, name: &str, arguments: &[Value]) -> Value {
        if self.module.claim(name) {
            let types = comma_separated(arguments.iter().map(|argument| argument.ty));
            self.module.declare(format_args!("declare {result} @{name}({types})"));
        }
        self.call_defined(result, name, arguments)
    }

    /// Calls a function that the module defines.
    pub fn call_defined(&self, result: Ty, name: impl Display, arguments: &[Value]) -> Value {
        self.value(result, format_args!("call {result} @{name}({})", comma_separated(arguments)))
    }

    /// Calls an intrinsic that is overloaded on, and returns, its first argument's type: `b.intrinsic("fma", ..)`.
    pub fn intrinsic(&self, name: &str, arguments: &[Value]) -> Value {
        let ty = arguments[0].ty;
        self.call(ty, &format!("llvm.{name}.{}", ty.suffix()), arguments)
    }
}
