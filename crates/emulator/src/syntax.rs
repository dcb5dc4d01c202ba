//! Reads the disassembler's text: a mnemonic, operands and modifiers.

use std::ops::Range;

use crate::value::Type;
use crate::wave::{Context, Scalar, sgpr, vgpr};
use crate::{Arch, PRIVATE_APERTURE, SHARED_APERTURE, names};

/// A decoded thing, or the reason why the emulator cannot execute the instruction.
pub type Decoded<T> = Result<T, String>;

pub fn unsupported<T>(what: &str) -> Decoded<T> {
    Err(format!("`{what}` is not emulated"))
}

/// A constant as written. Its bits depend on the operand's type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant {
    /// Decimal, and sign-extended to any width.
    Inline(i64),
    /// Hexadecimal: a word that follows the instruction.
    Literal(u64),
    Float(f64),
}

impl Constant {
    fn bits(self, ty: Type) -> u64 {
        match (self, ty) {
            (Self::Inline(value), _) => value as u64,
            (Self::Literal(bits), Type::F64) if bits >> 32 == 0 => bits << 32,
            (Self::Literal(bits), Type::I64) if bits >> 32 == 0 => bits as i32 as u64,
            (Self::Literal(bits), _) => bits,
            (Self::Float(value), Type::F16 | Type::RawF16 | Type::PackedF16) => {
                half::f16::from_f64(value).to_bits().into()
            }
            (Self::Float(value), Type::PackedBf16) => ((value as f32).to_bits() >> 16).into(),
            (Self::Float(value), _) if ty.is_wide() => value.to_bits(),
            (Self::Float(value), _) => (value as f32).to_bits().into(),
        }
    }
}

/// Where an operand lives. A range of registers is known by its first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Vector(u16),
    Scalar(u8),
    Constant(Constant),
    /// `null` or `off`.
    Nothing,
}

/// An operand and the modifiers written around it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Operand {
    pub place: Place,
    pub negate: bool,
    pub absolute: bool,
    pub sign_extend: bool,
    /// The `.h` of a 16-bit register.
    pub high_half: bool,
}

impl Operand {
    pub fn plain(place: Place) -> Self {
        Self { place, negate: false, absolute: false, sign_extend: false, high_half: false }
    }

    fn parse(mut text: &str) -> Decoded<Self> {
        let mut unwrap = |prefix: &str, suffix: &str| {
            let inner = text.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(suffix));
            // A minus before a digit is part of the number.
            let inner = inner.filter(|inner| prefix != "-" || !inner.starts_with(|c: char| c.is_ascii_digit()));
            inner.inspect(|inner| text = inner).is_some()
        };
        let negate = unwrap("-", "") || unwrap("neg(", ")");
        let absolute = unwrap("|", "|") || unwrap("abs(", ")");
        let sign_extend = unwrap("sext(", ")");
        unwrap("lit(", ")");
        let high_half = !unwrap("", ".l") && unwrap("", ".h");
        let place = parse_place(text).map_or_else(|| unsupported(text), Ok)?;
        Ok(Self { place, negate, absolute, sign_extend, high_half })
    }

    pub fn vector(self) -> Decoded<u16> {
        match self.place {
            Place::Vector(register) => Ok(register),
            _ => Err("a vector register is expected".into()),
        }
    }

    pub fn scalar(self, ty: Type) -> Decoded<Scalar> {
        match self.place {
            Place::Scalar(register) => Ok(Scalar::register(register)),
            Place::Constant(constant) => Ok(Scalar::constant(constant.bits(ty))),
            Place::Nothing => Ok(Scalar::constant(0)),
            Place::Vector(_) => Err("a scalar operand is expected".into()),
        }
    }

    pub fn scalar_destination(self) -> Decoded<u8> {
        match self.place {
            Place::Scalar(register) => Ok(register),
            Place::Nothing => Ok(sgpr::DISCARD),
            _ => Err("a scalar register is expected".into()),
        }
    }
}

fn parse_place(text: &str) -> Option<Place> {
    let aperture = |address| Place::Constant(Constant::Inline(address as i64));
    Some(match text {
        "null" | "off" => Place::Nothing,
        "vcc" | "vcc_lo" => Place::Scalar(sgpr::VCC),
        "vcc_hi" => Place::Scalar(sgpr::VCC + 1),
        "exec" | "exec_lo" => Place::Scalar(sgpr::EXEC),
        "exec_hi" => Place::Scalar(sgpr::EXEC + 1),
        "flat_scratch" | "flat_scratch_lo" => Place::Scalar(sgpr::FLAT_SCRATCH),
        "flat_scratch_hi" => Place::Scalar(sgpr::FLAT_SCRATCH + 1),
        "m0" => Place::Scalar(sgpr::M0),
        "scc" | "src_scc" => Place::Scalar(sgpr::SCC),
        "src_shared_base" => aperture(SHARED_APERTURE),
        "src_shared_limit" => aperture(SHARED_APERTURE | 0xffff_ffff),
        "src_private_base" => aperture(PRIVATE_APERTURE),
        "src_private_limit" => aperture(PRIVATE_APERTURE | 0xffff_ffff),
        _ => return parse_register(text).or_else(|| parse_constant(text).map(Place::Constant)),
    })
}

fn parse_register(text: &str) -> Option<Place> {
    let (bank, numbers) = text.split_at(text.find(|c: char| !c.is_ascii_lowercase())?);
    let range = numbers.strip_prefix('[').and_then(|range| range.strip_suffix(']')?.split_once(':'));
    let (first, last) = range.unwrap_or((numbers, numbers));
    let (first, last) = (first.parse::<u8>().ok()?, last.parse::<u8>().ok()?);
    match bank {
        "v" => Some(Place::Vector(first.into())),
        "a" => Some(Place::Vector(vgpr::ACCUMULATORS + u16::from(first))),
        "s" if last < sgpr::VCC => Some(Place::Scalar(first)),
        "ttmp" if last < 16 => Some(Place::Scalar(sgpr::TTMP + first)),
        _ => None,
    }
}

fn parse_constant(text: &str) -> Option<Constant> {
    if let Some(digits) = text.strip_prefix("0x") {
        u64::from_str_radix(digits, 16).ok().map(Constant::Literal)
    } else if text.contains('.') {
        text.parse().ok().map(Constant::Float)
    } else {
        parse_integer(text).map(Constant::Inline)
    }
}

fn parse_integer(text: &str) -> Option<i64> {
    match text.split_once("0x") {
        Some(("", digits)) => i64::from_str_radix(digits, 16).ok(),
        Some(("-", digits)) => i64::from_str_radix(digits, 16).ok().map(|value| -value),
        _ => text.parse().ok(),
    }
}

/// One instruction. Decoders take modifiers out of it, and any that is left over makes it unknown.
pub struct Statement<'a> {
    pub arch: Arch,
    pub context: Context,
    /// The mnemonic in RDNA3's spelling, without its encoding suffix.
    pub name: &'a str,
    /// The instruction's first word, for immediates that are printed in many symbolic forms.
    pub word: u32,
    operands: Vec<&'a str>,
    modifiers: Vec<(&'a str, &'a str)>,
}

impl<'a> Statement<'a> {
    pub fn parse(arch: Arch, text: &'a str, word: u32) -> Self {
        let (mnemonic, rest) = text.trim().split_once(' ').unwrap_or((text.trim(), ""));
        let name = names::canonical(arch, mnemonic);
        let mut statement =
            Self { arch, context: Context::USUAL, name, word, operands: Vec::new(), modifiers: Vec::new() };
        let mut depth = 0;
        let tokens = rest.split(|c| {
            depth += i32::from(c == '(' || c == '[') - i32::from(c == ')' || c == ']');
            c == ' ' && depth == 0
        });
        let mut after_comma = true;
        for token in tokens.filter(|token| !token.is_empty()) {
            if after_comma {
                after_comma = token.ends_with(',');
                statement.operands.push(token.trim_end_matches(','));
            } else {
                statement.modifiers.push(token.split_once(':').unwrap_or((token, "")));
            }
        }
        statement
    }

    pub fn operand_count(&self) -> usize {
        self.operands.len()
    }

    pub fn operand_text(&self, position: usize) -> Decoded<&'a str> {
        self.operands.get(position).copied().ok_or_else(|| "an operand is missing".into())
    }

    pub fn operand(&self, position: usize) -> Decoded<Operand> {
        Operand::parse(self.operand_text(position)?)
    }

    pub fn operands(&self) -> Decoded<Vec<Operand>> {
        self.operands.iter().map(|text| Operand::parse(text)).collect()
    }

    /// For each operand, the numbered registers that it names. Scalar ones come after all vector ones.
    pub fn register_ranges(&self) -> impl Iterator<Item = Range<u16>> {
        self.operands.iter().map(|text| {
            let first = match Operand::parse(text).map(|operand| operand.place) {
                Ok(Place::Vector(register)) => register,
                Ok(Place::Scalar(register)) => vgpr::COUNT as u16 + u16::from(register),
                _ => return 0..0,
            };
            let bounds = text.split_once('[').and_then(|(_, rest)| rest.split_once(']')?.0.split_once(':'));
            let more = bounds.and_then(|(low, high)| high.parse::<u16>().ok()?.checked_sub(low.parse().ok()?));
            first..first + 1 + more.unwrap_or((*text == "vcc").into())
        })
    }

    /// Takes `name:value`, or a bare `name` with an empty value.
    pub fn take(&mut self, name: &str) -> Option<&'a str> {
        let position = self.modifiers.iter().position(|modifier| modifier.0 == name)?;
        Some(self.modifiers.swap_remove(position).1)
    }

    pub fn has(&self, name: &str) -> bool {
        self.modifiers.iter().any(|modifier| modifier.0 == name)
    }

    pub fn take_flag(&mut self, name: &str) -> bool {
        self.take(name).is_some()
    }

    pub fn take_integer(&mut self, name: &str) -> Decoded<Option<i64>> {
        self.take(name).map(|text| parse_integer(text).map_or_else(|| unsupported(text), Ok)).transpose()
    }

    /// Takes `name:[1,0,…]`.
    pub fn take_list(&mut self, name: &str) -> Decoded<Option<Vec<u8>>> {
        let parse = |text: &str| -> Decoded<Vec<u8>> {
            text.trim_matches(['[', ']']).split(',').map(|item| item.parse().or_else(|_| unsupported(text))).collect()
        };
        self.take(name).map(parse).transpose()
    }

    /// Takes a list with one bit for each operand.
    pub fn take_bits(&mut self, name: &str, default: bool) -> Decoded<[bool; 4]> {
        let list = self.take_list(name)?.unwrap_or_default();
        Ok(std::array::from_fn(|position| list.get(position).map_or(default, |bit| *bit != 0)))
    }

    /// Takes the cache controls, and says whether they make a load see other threads' writes.
    pub fn take_cache_policy(&mut self) -> bool {
        let [glc, sc0, sc1, ..] = ["glc", "sc0", "sc1", "slc", "dlc", "nt"].map(|name| self.take_flag(name));
        self.take("th");
        glc || sc0 || sc1 || self.take("scope").is_some_and(|scope| scope != "SCOPE_CU")
    }

    /// For an atomic.
    pub fn returns_old_value(&self) -> bool {
        self.has("glc") || self.has("sc0") || self.modifiers.iter().any(|modifier| modifier.1.ends_with("_RETURN"))
    }

    pub fn finish(&self) -> Decoded<()> {
        self.modifiers.first().map_or(Ok(()), |modifier| unsupported(modifier.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_comgr_versions_give_the_same_operands() {
        let old = Statement::parse(Arch::Gfx1100, "\tv_and_b16 v3, 0xffff, -|v2|", 0);
        let new = Statement::parse(Arch::Gfx1100, "\tv_and_b16 v3.l, lit(0xffff), -|v2.l|", 0);
        assert_eq!(old.operands().unwrap(), new.operands().unwrap());
        assert!(Operand::parse("-v7.h").is_ok_and(|operand| operand.high_half && operand.negate));
    }

    #[test]
    fn a_constant_takes_the_type_of_its_operand() {
        let bits = |text, ty| Operand::parse(text).unwrap().scalar(ty).unwrap().constant;
        assert_eq!(bits("-1.0", Type::F16), 0xbc00);
        assert_eq!(bits("0.15915494", Type::B32), 0x3e22_f983);
        assert_eq!(bits("0x40080000", Type::F64), 3f64.to_bits());
        assert_eq!(bits("0x80000000", Type::U64), 0x8000_0000);
        assert_eq!(bits("0x80000000", Type::I64), 0xffff_ffff_8000_0000);
        assert_eq!(bits("-2", Type::U64), u64::MAX - 1);
    }

    #[test]
    fn a_modifier_that_nobody_takes_is_an_error() {
        let mut statement = Statement::parse(Arch::Gfx942, "ds_read_b32 v0, v1 offset:8 gds", 0);
        assert_eq!(statement.take_integer("offset"), Ok(Some(8)));
        assert_eq!(statement.finish(), unsupported("gds"));
    }

    #[test]
    fn mangled_text_never_panics() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces = ["v", "s", "a", "[", "]", ":", "(", ")", "-", "|", "0x", "1", "255", ".h", ", ", " ", "neg(", "é"];
        for _ in 0..20_000 {
            let text: String = (0..8).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let text = format!("v_mov_b32 {text}");
            let statement = Statement::parse(Arch::Gfx1100, &text, 0);
            assert!(statement.operands().map_or(true, |operands| operands.len() == statement.operand_count()));
        }
    }
}
