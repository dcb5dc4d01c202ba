//! Registers, constants, and the text of one function.

use std::fmt::{self, Write};

use smallvec::SmallVec;

use crate::types::Leaf;

/// The type of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Pred,
    B16,
    B32,
    B64,
    F32,
    F64,
}

/// For each class, its type and the start of its registers' names. Inline PTX declares names such as `%r1` itself.
const CLASSES: [(&str, &str); 6] =
    [("pred", "%_p"), ("b16", "%_h"), ("b32", "%_r"), ("b64", "%_l"), ("f32", "%_f"), ("f64", "%_d")];

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(CLASSES[*self as usize].0)
    }
}

impl Class {
    /// The class of a lane's words.
    pub fn of(leaf: Leaf) -> Self {
        match leaf {
            Leaf::Int(1) => Self::Pred,
            Leaf::Int(..=32) => Self::B32,
            Leaf::Int(_) | Leaf::Pointer => Self::B64,
            Leaf::Half | Leaf::BFloat => Self::B16,
            Leaf::Float => Self::F32,
            Leaf::Double => Self::F64,
        }
    }

    pub fn bits(self) -> u32 {
        [1, 16, 32, 64, 32, 64][self as usize]
    }
}

/// An operand of a PTX instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Word {
    Register(Class, u32),
    Constant(Class, u64),
}

impl Word {
    pub fn class(self) -> Class {
        let (Self::Register(class, _) | Self::Constant(class, _)) = self;
        class
    }
}

impl fmt::Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Register(class, number) => write!(f, "{}{number}", CLASSES[class as usize].1),
            Self::Constant(Class::F32, bits) => write!(f, "0f{bits:08X}"),
            Self::Constant(Class::F64, bits) => write!(f, "0d{bits:016X}"),
            Self::Constant(Class::B32, bits) => write!(f, "{}", bits as i32),
            Self::Constant(_, bits) if bits == 1 << 63 => write!(f, "{bits:#x}"),
            Self::Constant(_, bits) => write!(f, "{}", bits as i64),
        }
    }
}

/// The state space that a pointer's register is an address in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Generic,
    Global,
    Shared,
    Constant,
    Local,
    Parameter,
}

/// As a modifier.
impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["", ".global", ".shared", ".const", ".local", ".param"][*self as usize])
    }
}

/// One scalar of a value. The bits of an integer's words beyond its width are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lane {
    pub leaf: Leaf,
    pub low: Word,
    /// For an integer of more than 64 bits.
    pub high: Word,
    pub space: Space,
}

pub type Lanes = SmallVec<[Lane; 2]>;

impl Lane {
    pub fn new(leaf: Leaf, low: Word) -> Self {
        Self { leaf, low, high: Word::Constant(Class::B64, 0), space: Space::Generic }
    }

    pub fn pointer(space: Space, low: Word) -> Self {
        Self { space, ..Self::new(Leaf::Pointer, low) }
    }

    pub fn constant(leaf: Leaf, bits: u128) -> Self {
        let bits = bits & u128::MAX >> (128 - leaf.bits());
        let high = Word::Constant(Class::B64, (bits >> 64) as u64);
        Self { high, ..Self::new(leaf, Word::Constant(Class::of(leaf), bits as u64)) }
    }

    pub fn int(bits: u32, value: impl Into<u128>) -> Self {
        Self::constant(Leaf::Int(bits), value.into())
    }

    /// A constant of the same type.
    pub fn like(self, bits: impl Into<u128>) -> Self {
        Self::constant(self.leaf, bits.into())
    }

    pub fn bits(self) -> u32 {
        self.leaf.bits()
    }

    pub fn is_wide(self) -> bool {
        self.bits() > 64
    }

    pub fn known(self) -> Option<u128> {
        let (Word::Constant(_, low), Word::Constant(_, high)) = (self.low, self.high) else { return None };
        Some(u128::from(high) << 64 | u128::from(low))
    }

    pub fn known_signed(self) -> Option<i128> {
        let spare = 128 - self.bits();
        Some((self.known()? << spare) as i128 >> spare)
    }
}

#[derive(Default)]
pub struct Code {
    pub text: String,
    counts: [u32; 6],
}

impl Code {
    pub fn line(&mut self, statement: impl fmt::Display) {
        let _ = writeln!(self.text, "\t{statement};");
    }

    pub fn register(&mut self, class: Class) -> Word {
        self.counts[class as usize] += 1;
        Word::Register(class, self.counts[class as usize] - 1)
    }

    pub fn lane(&mut self, leaf: Leaf) -> Lane {
        let lane = Lane::new(leaf, self.register(Class::of(leaf)));
        if lane.is_wide() { Lane { high: self.register(Class::B64), ..lane } } else { lane }
    }

    /// An instruction that writes a new register. Predicates and halves have no immediate form.
    pub fn op(&mut self, class: Class, opcode: impl fmt::Display, sources: &[Word]) -> Word {
        let mut operands = String::new();
        for &source in sources {
            let source = if source.class().bits() < 32 { self.in_register(source) } else { source };
            let _ = write!(operands, ", {source}");
        }
        let result = self.register(class);
        self.line(format_args!("{opcode} {result}{operands}"));
        result
    }

    /// Moves a word, a name or a special register into a new register.
    pub fn moved(&mut self, class: Class, source: impl fmt::Display) -> Word {
        let result = self.register(class);
        self.line(format_args!("mov.{class} {result}, {source}"));
        result
    }

    pub fn in_register(&mut self, word: Word) -> Word {
        if let Word::Constant(class, _) = word { self.moved(class, word) } else { word }
    }

    pub fn copy(&mut self, to: Lane, from: Lane) {
        self.line(format_args!("mov.{} {}, {}", to.low.class(), to.low, from.low));
        if to.is_wide() {
            self.line(format_args!("mov.b64 {}, {}", to.high, from.high));
        }
    }

    /// The same pointer as an address in `space`. Other lanes stay as they are.
    pub fn in_space(&mut self, lane: Lane, space: Space) -> Lane {
        let low = match (lane.space, space) {
            (from, to) if from == to || lane.leaf != Leaf::Pointer => return lane,
            (Space::Generic, to) => self.op(Class::B64, format_args!("cvta.to{to}.u64"), &[lane.low]),
            (from, _) => {
                let generic = self.op(Class::B64, format_args!("cvta{from}.u64"), &[lane.low]);
                return self.in_space(Lane::pointer(Space::Generic, generic), space);
            }
        };
        Lane::pointer(space, low)
    }

    pub fn generic(&mut self, lane: Lane) -> Lane {
        self.in_space(lane, Space::Generic)
    }

    pub fn declarations(&self) -> String {
        let used = CLASSES.iter().zip(self.counts).filter(|&(_, count)| count > 0);
        used.map(|((ty, name), count)| format!("\t.reg .{ty} {name}<{count}>;\n")).collect()
    }
}
