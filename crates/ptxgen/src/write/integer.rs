//! Integers of 1 to 128 bits, and moving bits between types.

use super::code::{Class, Code, Lane, Lanes, Word};
use crate::Result;
use crate::types::Leaf;

const ZERO: Word = Word::Constant(Class::B64, 0);

fn small(value: u32) -> Word {
    Word::Constant(Class::B32, value.into())
}

fn sign(is_signed: bool) -> char {
    if is_signed { 's' } else { 'u' }
}

/// The width that an integer is computed in.
pub fn full_width(bits: u32) -> u32 {
    bits.next_power_of_two().max(32)
}

impl Code {
    /// Clears what lies beyond the width.
    pub fn trimmed(&mut self, lane: Lane) -> Lane {
        let mask = lane.like(u128::MAX);
        match lane.bits() {
            1 | 32 | 64 | 128 => lane,
            65.. => Lane { high: self.op(Class::B64, "and.b64", &[lane.high, mask.high]), ..lane },
            _ => self.plain(format_args!("and.{}", lane.low.class()), lane, &[lane.low, mask.low]),
        }
    }

    /// One instruction whose result is of the type of `like`.
    pub fn plain(&mut self, opcode: impl std::fmt::Display, like: Lane, sources: &[Word]) -> Lane {
        Lane::new(like.leaf, self.op(like.low.class(), opcode, sources))
    }

    /// Truncates or extends.
    pub fn resize(&mut self, lane: Lane, bits: u32, is_signed: bool) -> Lane {
        let (from, leaf) = (lane.bits(), Leaf::Int(bits));
        if let Some(known) = if is_signed { lane.known_signed().map(|it| it as u128) } else { lane.known() } {
            return Lane::int(bits, known);
        }
        if from == bits {
            return lane;
        }
        if from == 1 {
            return self.select(lane, Lane::int(bits, if is_signed { u128::MAX } else { 1 }), Lane::int(bits, 0_u8));
        }
        if bits == 1 {
            let bit = self.binary("and", lane, lane.like(1_u8));
            return self.compare("ne", bit, lane.like(0_u8));
        }
        let extends_sign = is_signed && bits > from;
        let Lane { mut low, mut high, .. } = lane;
        if extends_sign && from != full_width(from) {
            let word = if lane.is_wide() { &mut high } else { &mut low };
            let (class, spare) = (word.class(), small(full_width(from) - from));
            let raised = self.op(class, format_args!("shl.{class}"), &[*word, spare]);
            *word = self.op(class, format_args!("shr.s{}", class.bits()), &[raised, spare]);
        }
        let (class, kind) = (Class::of(leaf), sign(extends_sign));
        if class != low.class() {
            low = self.op(class, format_args!("cvt.{kind}{}.{kind}{}", class.bits(), low.class().bits()), &[low]);
        }
        if bits <= 64 {
            high = ZERO;
        } else if extends_sign && from <= 64 {
            high = self.op(Class::B64, "shr.s64", &[low, small(63)]);
        }
        let resized = Lane { high, ..Lane::new(leaf, low) };
        if extends_sign || bits < from { self.trimmed(resized) } else { resized }
    }

    /// Any of LLVM's binary operations on integers, but for dividing those of more than 64 bits.
    pub fn binary(&mut self, opcode: &str, a: Lane, b: Lane) -> Lane {
        let (bits, class) = (a.bits(), a.low.class());
        if let "and" | "or" | "xor" = opcode {
            let low = self.plain(format_args!("{opcode}.{class}"), a, &[a.low, b.low]);
            let high = if a.is_wide() { self.op(class, format_args!("{opcode}.b64"), &[a.high, b.high]) } else { ZERO };
            return Lane { high, ..low };
        }
        let is_shift = matches!(opcode, "shl" | "lshr" | "ashr");
        if is_shift && b.known() == Some(0) {
            return a;
        }
        let (is_signed, width) = (matches!(opcode, "sdiv" | "srem" | "ashr"), full_width(bits));
        let (a, b) = (self.resize(a, width, is_signed), self.resize(b, if is_shift { 32 } else { width }, is_signed));
        let result = match opcode {
            _ if a.is_wide() && is_shift => self.wide_shift(opcode, a, b.low),
            _ if a.is_wide() => self.wide_arithmetic(opcode, a, b),
            "shl" => self.plain(format_args!("shl.b{width}"), a, &[a.low, b.low]),
            "mul" => self.plain(format_args!("mul.lo.s{width}"), a, &[a.low, b.low]),
            "add" | "sub" => self.plain(format_args!("{opcode}.s{width}"), a, &[a.low, b.low]),
            _ => self.plain(format_args!("{}.{}{width}", &opcode[1..], sign(is_signed)), a, &[a.low, b.low]),
        };
        self.resize(result, bits, false)
    }

    fn wide_arithmetic(&mut self, opcode: &str, a: Lane, b: Lane) -> Lane {
        let mut op = |opcode: &str, sources: &[Word]| self.op(Class::B64, format_args!("{opcode}.u64"), sources);
        let (low, high) = if opcode == "mul" {
            let carried = op("mul.hi", &[a.low, b.low]);
            let crossed = op("mad.lo", &[a.low, b.high, carried]);
            (op("mul.lo", &[a.low, b.low]), op("mad.lo", &[a.high, b.low, crossed]))
        } else {
            (op(&format!("{opcode}.cc"), &[a.low, b.low]), op(&format!("{opcode}c"), &[a.high, b.high]))
        };
        Lane { low, high, ..a }
    }

    /// PTX clamps a count, so a difference that is negative shifts everything out.
    fn wide_shift(&mut self, opcode: &str, a: Lane, count: Word) -> Lane {
        let (leading, trailing, [within, back, across]) = match opcode {
            "shl" => (a.high, a.low, ["shl.b64", "shr.u64", "shl.b64"]),
            "lshr" => (a.low, a.high, ["shr.u64", "shl.b64", "shr.u64"]),
            _ => (a.low, a.high, ["shr.u64", "shl.b64", "shr.s64"]),
        };
        let rest = self.op(Class::B32, "sub.s32", &[small(64), count]);
        let beyond = self.op(Class::B32, "sub.s32", &[count, small(64)]);
        let is_near = self.op(Class::Pred, "setp.lt.u32", &[count, small(64)]);
        let mut op = |opcode, sources: &[Word]| self.op(Class::B64, opcode, sources);
        let parts = [op(within, &[leading, count]), op(back, &[trailing, rest])];
        let choices = [op("or.b64", &parts), op(across, &[trailing, beyond]), is_near];
        let (leading, trailing) = (op("selp.b64", &choices), op(across, &[trailing, count]));
        if opcode == "shl" {
            Lane { low: trailing, high: leading, ..a }
        } else {
            Lane { low: leading, high: trailing, ..a }
        }
    }

    /// `predicate` is one of `icmp`'s.
    pub fn compare(&mut self, predicate: &str, a: Lane, b: Lane) -> Lane {
        let (is_signed, relation) = (predicate.starts_with('s'), predicate.trim_start_matches(['s', 'u']));
        let [a, b] = [a, b].map(|lane| {
            let lane = self.as_integer(lane);
            self.resize(lane, full_width(lane.bits()), is_signed)
        });
        let mut test = |relation: &str, is_signed, a: Word, b| {
            let opcode = format_args!("setp.{relation}.{}{}", sign(is_signed), a.class().bits());
            Lane::new(Leaf::Int(1), self.op(Class::Pred, opcode, &[a, b]))
        };
        if !a.is_wide() {
            return test(relation, is_signed, a.low, b.low);
        }
        let (low, high) = (test(relation, false, a.low, b.low), test(relation, is_signed, a.high, b.high));
        let is_tie = test("eq", false, a.high, b.high);
        self.select(is_tie, low, high)
    }

    pub fn not(&mut self, condition: Lane) -> Lane {
        self.plain("not.pred", condition, &[condition.low])
    }

    pub fn select(&mut self, condition: Lane, a: Lane, b: Lane) -> Lane {
        let (a, b) = if a.space == b.space { (a, b) } else { (self.generic(a), self.generic(b)) };
        match (a.low.class(), a.known(), b.known()) {
            (Class::Pred, _, Some(0)) => self.binary("and", condition, a),
            (Class::Pred, Some(1), _) => self.binary("or", condition, b),
            (Class::Pred, ..) => {
                let otherwise = self.not(condition);
                let (a, b) = (self.binary("and", condition, a), self.binary("and", otherwise, b));
                self.binary("or", a, b)
            }
            (class, ..) => {
                let mut choose = |a, b| self.op(class, format_args!("selp.{class}"), &[a, b, condition.low]);
                Lane { low: choose(a.low, b.low), high: if a.is_wide() { choose(a.high, b.high) } else { ZERO }, ..a }
            }
        }
    }

    /// The encoding of a float, or the generic address of a pointer.
    pub fn as_integer(&mut self, lane: Lane) -> Lane {
        let (lane, leaf) = (self.generic(lane), Leaf::Int(lane.bits()));
        match (lane.leaf, lane.known()) {
            (Leaf::Int(_) | Leaf::Pointer, _) => Lane { leaf, ..lane },
            (_, Some(bits)) => Lane::constant(leaf, bits),
            (Leaf::Half | Leaf::BFloat, _) => Lane::new(leaf, self.op(Class::B32, "cvt.u32.u16", &[lane.low])),
            _ => Lane::new(leaf, self.moved(Class::of(leaf), lane.low)),
        }
    }

    /// The reverse, for an integer of the same width.
    pub fn as_leaf(&mut self, lane: Lane, leaf: Leaf) -> Lane {
        match (leaf, lane.known()) {
            (Leaf::Int(_) | Leaf::Pointer, _) => Lane { leaf, ..lane },
            (_, Some(bits)) => Lane::constant(leaf, bits),
            (Leaf::Half | Leaf::BFloat, _) => Lane::new(leaf, self.op(Class::B16, "cvt.u16.u32", &[lane.low])),
            _ => Lane::new(leaf, self.moved(Class::of(leaf), lane.low)),
        }
    }

    /// Cuts the bits of `from` anew. The first lane has the lowest.
    pub fn repack(&mut self, from: &[Lane], to: impl IntoIterator<Item = Leaf>) -> Result<Lanes> {
        let (mut sources, mut source, mut used) = (from.iter(), Lane::int(1, 0_u8), 1);
        let mut lanes = Lanes::new();
        for leaf in to {
            let (mut whole, mut filled) = (Lane::int(leaf.bits(), 0_u8), 0);
            while filled < leaf.bits() {
                if used == source.bits() {
                    (source, used) = (self.as_integer(*sources.next().ok_or("a cast changes the size")?), 0);
                }
                let piece = self.binary("lshr", source, source.like(used));
                let piece = self.resize(piece, leaf.bits(), false);
                let piece = self.binary("shl", piece, piece.like(filled));
                whole = if filled == 0 { piece } else { self.binary("or", whole, piece) };
                let taken = (source.bits() - used).min(leaf.bits() - filled);
                (used, filled) = (used + taken, filled + taken);
            }
            lanes.push(self.as_leaf(whole, leaf));
        }
        Ok(lanes)
    }
}
