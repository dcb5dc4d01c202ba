//! Floating-point arithmetic, comparisons and conversions.

use super::Writer;
use super::code::{Class, Lane};
use super::integer::full_width;
use crate::types::Leaf;
use crate::{Division, Result};

fn name(leaf: Leaf) -> &'static str {
    match leaf {
        Leaf::Half => "f16",
        Leaf::BFloat => "bf16",
        Leaf::Float => "f32",
        _ => "f64",
    }
}

impl Writer<'_, '_> {
    fn ftz(&self, leaf: Leaf) -> &'static str {
        if self.unit.options.flushes && leaf == Leaf::Float { ".ftz" } else { "" }
    }

    /// One instruction. Narrow floats are computed as `f32`, which is precise enough to round twice.
    fn float_op(&mut self, opcode: &str, operands: &[Lane]) -> Lane {
        let leaf = operands[0].leaf;
        let operands: Vec<_> = operands.iter().map(|&lane| self.widened(lane)).collect();
        let (wide, words) = (operands[0], Vec::from_iter(operands.iter().map(|lane| lane.low)));
        let ftz = self.ftz(leaf);
        let result = self.code.plain(format_args!("{opcode}{ftz}.{}", name(wide.leaf)), wide, &words);
        self.float_to_float(result, leaf)
    }

    fn widened(&mut self, lane: Lane) -> Lane {
        if lane.bits() == 16 { self.float_to_float(lane, Leaf::Float) } else { lane }
    }

    /// Without a rounding modifier, PTX may fuse a product with a sum.
    pub fn float_binary(&mut self, opcode: &str, may_fuse: bool, a: Lane, b: Lane) -> Result<Lane> {
        let division =
            if a.leaf == Leaf::Float && !self.is_library { self.unit.options.division } else { Division::Exact };
        Ok(match (opcode, division) {
            ("frem", _) => self.call_library(&format!("fmod_{}", name(a.leaf)), &[a, b], a.leaf)?,
            ("fdiv", Division::FullRange) => self.float_op("div.full", &[a, b]),
            ("fdiv", Division::Approximate) => self.float_op("div.approx", &[a, b]),
            ("fdiv", _) if a.leaf == Leaf::Float && a.known() == Some(1_f32.to_bits().into()) => {
                self.float_op("rcp.rn", &[b])
            }
            _ if may_fuse && opcode != "fdiv" => self.float_op(&opcode[1..], &[a, b]),
            _ => self.float_op(&format!("{}.rn", &opcode[1..]), &[a, b]),
        })
    }

    pub fn negated(&mut self, a: Lane) -> Lane {
        self.float_op("neg", &[a])
    }

    /// `predicate` is one of `fcmp`'s.
    pub fn float_compare(&mut self, predicate: &str, a: Lane, b: Lane) -> Lane {
        let relation = match predicate {
            "true" | "false" => return Lane::int(1, predicate == "true"),
            "ord" => "num".into(),
            "uno" => "nan".into(),
            _ => predicate.strip_prefix('u').map_or_else(|| predicate.replace('o', ""), |rest| format!("{rest}u")),
        };
        let (ftz, a, b) = (self.ftz(a.leaf), self.widened(a), self.widened(b));
        let opcode = format_args!("setp.{relation}{ftz}.{}", name(a.leaf));
        Lane::new(Leaf::Int(1), self.code.op(Class::Pred, opcode, &[a.low, b.low]))
    }

    pub fn float_to_float(&mut self, lane: Lane, to: Leaf) -> Lane {
        match (lane.leaf, to) {
            (from, to) if from == to => lane,
            // PTX has this only from sm_90 on.
            (Leaf::BFloat, _) => {
                let bits = self.code.as_integer(lane);
                let bits = self.code.binary("shl", Lane::new(Leaf::Int(32), bits.low), Lane::int(32, 16_u8));
                let single = self.code.as_leaf(bits, Leaf::Float);
                self.float_to_float(single, to)
            }
            (from, to) => {
                let rounding = if to.bits() < from.bits() { ".rn" } else { "" };
                let ftz = if from.bits() + to.bits() == 96 { self.ftz(Leaf::Float) } else { "" };
                let opcode = format_args!("cvt{rounding}{ftz}.{}.{}", name(to), name(from));
                Lane::new(to, self.code.op(Class::of(to), opcode, &[lane.low]))
            }
        }
    }

    /// As with NVIDIA's compiler, a value that is out of range saturates at 32 or 64 bits, and is then truncated.
    pub fn float_to_integer(&mut self, lane: Lane, bits: u32, sign: char) -> Result<Lane> {
        let (lane, full) = (self.widened(lane), Leaf::Int(full_width(bits)));
        let whole = if bits > 64 {
            let lane = self.float_to_float(lane, Leaf::Double);
            self.call_library(&format!("f64_to_{sign}128"), &[lane], full)?
        } else {
            let (ftz, from) = (self.ftz(lane.leaf), name(lane.leaf));
            Lane::new(
                full,
                self.code.op(Class::of(full), format_args!("cvt.rzi{ftz}.{sign}{}.{from}", full.bits()), &[lane.low]),
            )
        };
        Ok(self.code.resize(whole, bits, false))
    }

    /// For a result of up to 64 bits, which saturates at its own width and is 0 for NaN.
    pub fn saturated(&mut self, lane: Lane, bits: u32, sign: char) -> Result<Lane> {
        let mut whole = self.float_to_integer(lane, full_width(bits), sign)?;
        let most = u128::MAX >> (128 - bits + u32::from(sign == 's'));
        for (beyond, limit) in [("gt", most), ("lt", if sign == 's' { !most } else { 0 })] {
            let is_beyond = self.code.compare(&format!("{sign}{beyond}"), whole, whole.like(limit));
            whole = self.code.select(is_beyond, whole.like(limit), whole);
        }
        let is_number = self.float_compare("ord", lane, lane);
        let whole = self.code.select(is_number, whole, whole.like(0_u8));
        Ok(self.code.resize(whole, bits, false))
    }

    pub fn integer_to_float(&mut self, lane: Lane, to: Leaf, sign: char) -> Result<Lane> {
        let lane = self.code.resize(lane, full_width(lane.bits()), sign == 's');
        if lane.is_wide() {
            return self.call_library(&format!("{sign}128_to_{}", name(to)), &[lane], to);
        }
        Ok(Lane::new(
            to,
            self.code.op(Class::of(to), format_args!("cvt.rn.{}.{sign}{}", name(to), lane.bits()), &[lane.low]),
        ))
    }

    /// `intrinsic` lacks `llvm.` and the types. One that is not known here gives `None`.
    pub fn float_intrinsic(&mut self, intrinsic: &str, arguments: &[Lane]) -> Option<Lane> {
        let &a = arguments.first()?;
        let is_single = a.leaf == Leaf::Float;
        let opcode = match (intrinsic, arguments) {
            ("canonicalize" | "arithmetic.fence", _) => return Some(a),
            ("is.fpclass", &[_, classes]) => return Some(self.is_in_classes(a, classes.known()?)),
            ("copysign", &[_, sign]) if a.bits() > 16 => {
                return Some(self.code.plain(format_args!("copysign.{}", name(a.leaf)), a, &[sign.low, a.low]));
            }
            ("fabs", _) => "abs",
            ("fma" | "fmuladd", _) if a.bits() > 16 => "fma.rn",
            ("minnum" | "minimumnum", _) => "min",
            ("maxnum" | "maximumnum", _) => "max",
            ("sqrt", _) if is_single && self.unit.options.approximates_roots && !self.is_library => "sqrt.approx",
            ("sqrt", _) => "sqrt.rn",
            ("exp2" | "amdgcn.exp2", _) if is_single => "ex2.approx",
            ("log2" | "amdgcn.log", _) if is_single => "lg2.approx",
            ("amdgcn.rcp", _) if !is_single => "rcp.rn",
            ("amdgcn.rcp", _) => "rcp.approx",
            ("amdgcn.rsq", _) => "rsqrt.approx",
            ("amdgcn.sqrt", _) if is_single => "sqrt.approx",
            ("floor", _) => "cvt.rmi",
            ("ceil", _) => "cvt.rpi",
            ("trunc", _) => "cvt.rzi",
            ("rint" | "nearbyint" | "roundeven", _) => "cvt.rni",
            _ => return None,
        };
        Some(if opcode.starts_with("cvt") {
            let (ftz, wide) = (self.ftz(a.leaf), self.widened(a));
            let whole = self.code.plain(format_args!("{opcode}{ftz}.{0}.{0}", name(wide.leaf)), wide, &[wide.low]);
            self.float_to_float(whole, a.leaf)
        } else if is_single && intrinsic.starts_with("amdgcn.") {
            // AMD's instructions flush, and its library allows for that.
            self.code.plain(format_args!("{opcode}.ftz.f32"), a, &[a.low])
        } else {
            self.float_op(opcode, arguments)
        })
    }

    /// The bits of `classes` are, from the lowest: two kinds of NaN, and then the eight kinds of number in rising order.
    fn is_in_classes(&mut self, value: Lane, classes: u128) -> Lane {
        let fraction = match value.leaf {
            Leaf::Half => 10,
            Leaf::BFloat => 7,
            Leaf::Float => 23,
            _ => 52,
        };
        let (sign, normal) = (1_u128 << (value.bits() - 1), 1_u128 << fraction);
        let (infinity, quiet) = (sign - normal, sign - normal / 2);
        let kinds = [
            (0..1, [6, 5]),
            (1..normal, [7, 4]),
            (normal..infinity, [8, 3]),
            (infinity..infinity + 1, [9, 2]),
            (infinity + 1..quiet, [0, 0]),
            (quiet..sign, [1, 1]),
        ];
        let bits = self.code.as_integer(value);
        let (magnitude, mut found) = (self.code.binary("and", bits, bits.like(sign - 1)), Lane::int(1, false));
        for (range, places) in kinds {
            let (tested, start) = match places.map(|place| classes >> place & 1 == 1) {
                [true, true] => (magnitude, range.start),
                [true, false] => (bits, range.start),
                [false, true] => (bits, sign + range.start),
                [false, false] => continue,
            };
            let above = self.code.binary("sub", tested, bits.like(start));
            let is_inside = self.code.compare("ult", above, bits.like(range.end - range.start));
            found = if found.known().is_some() { is_inside } else { self.code.binary("or", found, is_inside) };
        }
        found
    }
}
