//! Values in a kernel that is being written. Each operation on them appends PTX to this thread's text.

use std::cell::RefCell;
use std::fmt::{self, Display};

use crate::prelude::*;

#[derive(Default)]
pub(super) struct Writer {
    pub text: String,
    /// Registers and labels are numbered together.
    pub names: usize,
    pub is_double: bool,
}

thread_local!(pub(super) static WRITER: RefCell<Writer> = RefCell::default());

pub(super) fn is_double() -> bool {
    WRITER.with_borrow(|writer| writer.is_double)
}

/// Appends one statement, in which `REAL` stands for the type of the arithmetic.
pub(super) fn emit(statement: impl Display) {
    let statement = format!("{statement};\n").replace("REAL", if is_double() { "f64" } else { "f32" });
    WRITER.with_borrow_mut(|writer| writer.text += &statement);
}

fn new_name() -> usize {
    WRITER.with_borrow_mut(|writer| {
        writer.names += 1;
        writer.names - 1
    })
}

macro_rules! registers {
    ($($(#[$about:meta])* $name:ident: $ty:literal;)*) => {$(
        $(#[$about])*
        #[derive(Clone, Copy)]
        pub struct $name(pub(super) usize);

        impl Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                write!(f, "%v{}", self.0)
            }
        }

        impl $name {
            /// The result of an instruction.
            pub(super) fn of(instruction: &str, operands: impl Display) -> Self {
                let result = Self(new_name());
                emit(format!(".reg .{} {result}; {instruction} {result}, {operands}", $ty));
                result
            }
        }
    )*};
}

registers! {
    /// An integer of 64 bits.
    Int: "s64";
    /// A number in the type of the kernel's arithmetic.
    Real: "REAL";
    Flag: "pred";
}

impl From<i64> for Int {
    fn from(number: i64) -> Self {
        Self::of("mov.s64", number)
    }
}

impl From<f64> for Real {
    fn from(number: f64) -> Self {
        let (double, single) = (number.to_bits(), (number as f32).to_bits());
        Self::of("mov.REAL", if is_double() { format!("0d{double:016X}") } else { format!("0f{single:08X}") })
    }
}

macro_rules! operators {
    ($name:ident: $($operator:ident $method:ident $instruction:literal),*) => {$(
        impl<T: Into<Self>> std::ops::$operator<T> for $name {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                Self::of($instruction, format!("{self}, {}", other.into()))
            }
        }
    )*};
}

operators!(Int: Add add "add.s64", Sub sub "sub.s64", Mul mul "mul.lo.s64", Div div "div.s64", BitXor bitxor "xor.b64");
operators!(Real: Add add "add.REAL", Sub sub "sub.REAL", Mul mul "mul.REAL", Div div "div.rn.REAL");
operators!(Flag: BitAnd bitand "and.pred");

macro_rules! numbers {
    ($($name:ident: $ty:literal),*) => {$(
        impl $name {
            pub fn is_below(self, other: impl Into<Self>) -> Flag {
                Flag::of(concat!("setp.lt.", $ty), format!("{self}, {}", other.into()))
            }

            pub fn equals(self, other: impl Into<Self>) -> Flag {
                Flag::of(concat!("setp.eq.", $ty), format!("{self}, {}", other.into()))
            }

            /// Changes the register, so that a value can be carried through a loop.
            pub fn set(self, value: Self) {
                emit(format!("mov.{} {self}, {value}", $ty));
            }

            /// This value where `flag` holds.
            pub fn or_unless(self, flag: Flag, other: impl Into<Self>) -> Self {
                Self::of(concat!("selp.", $ty), format!("{self}, {}, {flag}", other.into()))
            }
        }
    )*};
}

numbers!(Int: "s64", Real: "REAL");

impl Int {
    /// Whether it is an index of something with this size.
    pub fn is_within(self, size: Int) -> Flag {
        Flag::of("setp.lt.u64", format!("{self}, {size}"))
    }

    /// Zeros come in.
    pub fn shifted_right(self, bits: u32) -> Self {
        Self::of("shr.u64", format!("{self}, {bits}"))
    }

    pub fn to_real(self) -> Real {
        Real::of("cvt.rn.REAL.s64", self)
    }
}

impl Real {
    pub fn floor(self) -> Int {
        Int::of("cvt.rmi.s64.REAL", self)
    }
}

impl std::ops::Not for Flag {
    type Output = Self;

    fn not(self) -> Self {
        Self::of("not.pred", self)
    }
}

pub fn when(flag: Flag, body: impl FnOnce()) {
    let end = new_name();
    emit(format!("@!{flag} bra L{end}"));
    body();
    WRITER.with_borrow_mut(|writer| writer.text += &format!("L{end}:\n"));
}

/// Runs `body` for `start`, `start + step` and so on, below `end`.
pub fn repeat_from(start: Int, step: Int, end: Int, body: impl FnOnce(Int)) {
    let (index, top) = (Int::of("mov.s64", start), new_name());
    WRITER.with_borrow_mut(|writer| writer.text += &format!("L{top}:\n"));
    when(index.is_below(end), || {
        body(index);
        emit(format!("add.s64 {index}, {index}, {step}; bra L{top}"));
    });
}

pub fn repeat(count: Int, body: impl FnOnce(Int)) {
    repeat_from(0.into(), 1.into(), count, body);
}

/// An element in device memory. It has no type if its tensor is absent.
#[derive(Clone, Copy)]
pub struct Cell {
    pub(super) address: Int,
    pub(super) element: Option<Element>,
}

impl Cell {
    /// The one that lies `offset` elements further.
    pub fn at(self, offset: impl Into<Int>) -> Self {
        let bytes = self.element.map_or(0, Element::bytes) as i64;
        Self { address: self.address + offset.into() * bytes, ..self }
    }

    pub fn load(self) -> Real {
        let (address, is_double) = (self.address, is_double());
        match self.element {
            None => return 0.0.into(),
            Some(F64) => {
                emit(format!("ld.global.f64 %double, [{address}]"));
                return Real::of(if is_double { "mov.f64" } else { "cvt.rn.f32.f64" }, "%double");
            }
            Some(F16) => emit(format!("ld.global.b16 %short, [{address}]; cvt.f32.f16 %single, %short")),
            Some(BF16) => emit(format!("ld.global.b16 %short, [{address}]; cvt.f32.bf16 %single, %short")),
            Some(_) => emit(format!("ld.global.f32 %single, [{address}]")),
        }
        Real::of(if is_double { "cvt.f64.f32" } else { "mov.f32" }, "%single")
    }

    pub fn store(self, value: impl Into<Real>) {
        let (address, value, is_double) = (self.address, value.into(), is_double());
        emit(format!("{} %single, {value}", if is_double { "cvt.rn.f32.f64" } else { "mov.f32" }));
        emit(match self.element {
            None => return,
            Some(F64) if is_double => format!("st.global.f64 [{address}], {value}"),
            Some(F64) => format!("cvt.f64.f32 %double, {value}; st.global.f64 [{address}], %double"),
            Some(F16) => format!("cvt.rn.f16.f32 %short, %single; st.global.b16 [{address}], %short"),
            Some(BF16) => format!("cvt.rn.bf16.f32 %short, %single; st.global.b16 [{address}], %short"),
            Some(_) => format!("st.global.f32 [{address}], %single"),
        });
    }

    /// It must have the type of the arithmetic.
    pub fn add_atomically(self, value: Real) {
        emit(format!("red.global.add.REAL [{}], {value}", self.address));
    }

    /// An element of 8 bytes holds an integer of that size.
    fn int_type(self) -> &'static str {
        if self.element == Some(I32) { "s32" } else { "s64" }
    }

    pub fn load_int(self) -> Int {
        if self.element.is_none() {
            return 0.into();
        }
        Int::of(&format!("ld.global.{}", self.int_type()), format!("[{}]", self.address))
    }

    pub fn store_int(self, value: Int) {
        emit(format!("st.global.{} [{}], {value}", self.int_type(), self.address));
    }
}
