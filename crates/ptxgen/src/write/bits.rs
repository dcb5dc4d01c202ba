//! LLVM's intrinsics on integers.

use smallvec::smallvec;

use super::code::{Class, Code, Lane, Lanes, Word};
use super::integer::full_width;
use crate::types::Leaf;

impl Code {
    /// `name` lacks `llvm.` and the types. One that is not known here gives `None`.
    pub fn integer_intrinsic(&mut self, name: &str, result: Leaf, arguments: &[Lane]) -> Option<Lanes> {
        let is_signed = name.starts_with('s');
        let less = if is_signed { "slt" } else { "ult" };
        Some(smallvec![match (name, arguments) {
            ("smin" | "umin" | "smax" | "umax", &[a, b]) if matches!(a.bits(), 32 | 64) => {
                self.plain(format_args!("{}.{}{}", &name[1..], &name[..1], a.bits()), a, &[a.low, b.low])
            }
            ("smin" | "umin" | "smax" | "umax", &[a, b]) => {
                let is_less = self.compare(less, a, b);
                if name.ends_with("min") { self.select(is_less, a, b) } else { self.select(is_less, b, a) }
            }
            ("scmp" | "ucmp", &[a, b]) => {
                let (below, above) = (self.compare(less, a, b), self.compare(less, b, a));
                let above = self.resize(above, result.bits(), false);
                self.select(below, above.like(u128::MAX), above)
            }
            ("abs", &[a, _]) => {
                let (is_negative, negated) = (self.is_negative(a), self.binary("sub", a.like(0_u8), a));
                self.select(is_negative, negated, a)
            }
            ("ctpop" | "ctlz", &[a, ..]) => self.count(name == "ctlz", a),
            ("cttz", &[a, _]) => {
                let reversed = self.reversed(a);
                self.count(true, reversed)
            }
            ("bitreverse", &[a]) => self.reversed(a),
            ("bswap", &[a]) if a.bits() == 32 => {
                self.plain("prmt.b32", a, &[a.low, a.low, Word::Constant(Class::B32, 0x0123)])
            }
            ("bswap", &[a]) => {
                let mut bytes = self.repack(&[a], (0..a.bits() / 8).map(|_| Leaf::Int(8))).ok()?;
                bytes.reverse();
                return self.repack(&bytes, [a.leaf]).ok();
            }
            ("fshl" | "fshr", &[high, low, count]) => self.funnel(name == "fshl", high, low, count)?,
            ("uadd.sat" | "usub.sat" | "sadd.sat" | "ssub.sat", &[a, b]) => {
                let [wrapped, overflows] = self.checked(&name[1..4], is_signed, a, b)?;
                let limit = if is_signed {
                    let (is_negative, least) = (self.is_negative(a), 1_u128 << (a.bits() - 1));
                    self.select(is_negative, a.like(least), a.like(least - 1))
                } else {
                    a.like(if name == "uadd.sat" { u128::MAX } else { 0 })
                };
                self.select(overflows, limit, wrapped)
            }
            (_, &[a, b])
                if let Some(opcode @ ("add" | "sub" | "mul")) = name.strip_suffix(".with.overflow")?.get(1..) =>
            {
                return Some(Lanes::from_buf(self.checked(opcode, is_signed, a, b)?));
            }
            _ => return None,
        }])
    }

    fn is_negative(&mut self, a: Lane) -> Lane {
        self.compare("slt", a, a.like(0_u8))
    }

    /// The wrapped result, and whether it differs from the true one.
    fn checked(&mut self, opcode: &str, is_signed: bool, a: Lane, b: Lane) -> Option<[Lane; 2]> {
        let wrapped = self.binary(opcode, a, b);
        let overflows = match (opcode, is_signed) {
            ("add", false) => self.compare("ult", wrapped, a),
            ("sub", false) => self.compare("ult", a, b),
            ("add" | "sub", true) => {
                let moved = self.compare(if opcode == "add" { "slt" } else { "sgt" }, wrapped, a);
                let should = self.is_negative(b);
                self.binary("xor", moved, should)
            }
            _ if a.is_wide() => return None,
            _ => {
                let [a, b, wrapped] = [a, b, wrapped].map(|lane| self.resize(lane, 2 * lane.bits(), is_signed));
                let exact = self.binary("mul", a, b);
                self.compare("ne", exact, wrapped)
            }
        };
        Some([wrapped, overflows])
    }

    /// Counts the leading zeros, or else the ones.
    fn count(&mut self, is_leading: bool, a: Lane) -> Lane {
        let (full, opcode) = (self.resize(a, full_width(a.bits()), false), if is_leading { "clz" } else { "popc" });
        let mut of = |word: Word| {
            Lane::new(Leaf::Int(32), self.op(Class::B32, format_args!("{opcode}.{}", word.class()), &[word]))
        };
        let mut count = of(full.low);
        if full.is_wide() {
            let upper = of(full.high);
            count = self.binary("add", count, upper);
            if is_leading {
                let is_empty = self.compare("eq", upper, upper.like(64_u8));
                count = self.select(is_empty, count, upper);
            }
        }
        if is_leading && full.bits() > a.bits() {
            count = self.binary("sub", count, count.like(full.bits() - a.bits()));
        }
        self.resize(count, a.bits(), false)
    }

    fn reversed(&mut self, a: Lane) -> Lane {
        let full = self.resize(a, full_width(a.bits()), false);
        let mut of = |word: Word| self.op(word.class(), format_args!("brev.{}", word.class()), &[word]);
        let reversed = if a.is_wide() {
            Lane { low: of(full.high), high: of(full.low), ..full }
        } else {
            Lane { low: of(full.low), ..full }
        };
        let lowered = self.binary("lshr", reversed, full.like(full.bits() - a.bits()));
        self.resize(lowered, a.bits(), false)
    }

    fn funnel(&mut self, is_left: bool, high: Lane, low: Lane, count: Lane) -> Option<Lane> {
        let bits = high.bits();
        if bits == 32 {
            let opcode = if is_left { "shf.l.wrap.b32" } else { "shf.r.wrap.b32" };
            return Some(self.plain(opcode, high, &[low.low, high.low, count.low]));
        }
        let count = match count.known() {
            Some(known) => count.like(known % u128::from(bits)),
            None if bits.is_power_of_two() => self.binary("and", count, count.like(bits - 1)),
            None if count.is_wide() => return None,
            None => self.binary("urem", count, count.like(bits)),
        };
        // A shift by the whole width gives zero here, as in PTX.
        let rest = match count.known() {
            Some(known) => count.like(u128::from(bits) - known),
            None => self.binary("sub", count.like(bits), count),
        };
        let (up, down) = if is_left { (count, rest) } else { (rest, count) };
        let (high, low) = (self.binary("shl", high, up), self.binary("lshr", low, down));
        Some(self.binary("or", high, low))
    }
}
