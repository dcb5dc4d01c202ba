//! Literals and constant expressions, which follow C with 64-bit integers.

use std::cmp::Ordering;

use super::{Parser, TokenKind};
use crate::diagnostic::{Error, Result};
use crate::syntax::Constant::{self, Double, Signed, Single, Unsigned};

/// The binary operators and how tightly each binds. Longer spellings come first.
const OPERATORS: [(&str, u8); 18] = [
    ("||", 1),
    ("&&", 2),
    ("==", 6),
    ("!=", 6),
    ("<=", 7),
    (">=", 7),
    ("<<", 8),
    (">>", 8),
    ("|", 3),
    ("^", 4),
    ("&", 5),
    ("<", 7),
    (">", 7),
    ("+", 9),
    ("-", 9),
    ("*", 10),
    ("/", 10),
    ("%", 10),
];

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Result<Constant> {
        let first = self.unary()?;
        self.expression_after(first)
    }

    /// Reads the rest of an expression that began with `first`.
    pub(super) fn expression_after(&mut self, first: Constant) -> Result<Constant> {
        if matches!(self.token.kind, TokenKind::Symbol(b',' | b';' | b']' | b'}')) {
            return Ok(first);
        }
        let value = self.binary(first, 0)?;
        let at = self.at();
        if !self.eat(b'?') {
            return Ok(value);
        }
        let if_true = self.nested(Self::expression)?;
        self.expect(b':')?;
        let if_false = self.nested(Self::expression)?;
        Ok(if integer(value, at)? != 0 { if_true } else { if_false })
    }

    pub(super) fn integer_expression(&mut self) -> Result<i64> {
        let at = self.at();
        integer(self.expression()?, at)
    }

    /// Reads one integer literal that fits 32 bits.
    pub(super) fn count(&mut self) -> Result<u32> {
        let at = self.at();
        let value = literal(self.token_of(TokenKind::Number, "a number")?).and_then(Constant::integer);
        value.and_then(|value| value.try_into().ok()).ok_or_else(|| Error::invalid(at, "expected a 32-bit count"))
    }

    fn binary(&mut self, mut left: Constant, looser: u8) -> Result<Constant> {
        while let TokenKind::Symbol(_) = self.token.kind {
            let at = self.at();
            let rest = &self.text[at as usize..];
            let found = OPERATORS.iter().find(|(spelling, _)| rest.starts_with(spelling));
            let Some(&(operator, tightness)) = found.filter(|(_, tightness)| *tightness > looser) else { break };
            operator.bytes().for_each(|_| self.skip());
            let first = self.unary()?;
            let right = self.nested(|parser| parser.binary(first, tightness))?;
            left = apply(operator, left, right).map_err(|cause| Error::invalid(at, cause))?;
        }
        Ok(left)
    }

    pub(super) fn unary(&mut self) -> Result<Constant> {
        let at = self.at();
        match self.token.kind {
            TokenKind::Number => {
                let text = self.advance();
                literal(text).ok_or_else(|| Error::invalid(at, "this number is malformed or does not fit 64 bits"))
            }
            TokenKind::Dotted if let Ok(value) = self.token_text().parse() => {
                self.skip();
                Ok(Double(value))
            }
            TokenKind::Word if self.token_text() == "WARP_SZ" => {
                self.skip();
                Ok(Signed(32))
            }
            TokenKind::Symbol(operator @ (b'+' | b'-' | b'!' | b'~')) => {
                self.skip();
                self.prefixed(operator)
            }
            TokenKind::Symbol(b'(') => {
                self.skip();
                self.nested(Self::parenthesised)
            }
            _ => Err(self.expected("a constant")),
        }
    }

    /// Reads the operand of a prefix `operator`, which has been consumed, and applies it.
    pub(super) fn prefixed(&mut self, operator: u8) -> Result<Constant> {
        let at = self.at();
        Ok(match (operator, self.nested(Self::unary)?) {
            (b'-', Signed(value)) => Signed(value.wrapping_neg()),
            (b'-', Unsigned(value)) => Unsigned(value.wrapping_neg()),
            (b'-', Single(bits)) => Single(bits ^ 1 << 31),
            (b'-', Double(value)) => Double(-value),
            (b'!', value) => Signed((integer(value, at)? == 0).into()),
            (b'~', value) => Unsigned(!integer(value, at)? as u64),
            (_, value) => value,
        })
    }

    fn parenthesised(&mut self) -> Result<Constant> {
        let Some(cast @ ("s64" | "u64")) = self.directive() else {
            let value = self.expression()?;
            self.expect(b')')?;
            return Ok(value);
        };
        self.skip();
        self.expect(b')')?;
        let at = self.at();
        let value = integer(self.unary()?, at)?;
        Ok(if cast == "s64" { Signed(value) } else { Unsigned(value as u64) })
    }
}

fn integer(value: Constant, at: u32) -> Result<i64> {
    value.integer().ok_or_else(|| Error::invalid(at, "expected an integer"))
}

fn literal(text: &str) -> Option<Constant> {
    let (digits, radix) = match text.as_bytes() {
        [b'0', b'f' | b'F', bits @ ..] if bits.len() == 8 => {
            return u32::from_str_radix(&text[2..], 16).ok().map(Single);
        }
        [b'0', b'd' | b'D', bits @ ..] if bits.len() == 16 => {
            return u64::from_str_radix(&text[2..], 16).ok().map(|bits| Double(f64::from_bits(bits)));
        }
        [b'0', b'x' | b'X', ..] => (&text[2..], 16),
        [b'0', b'b' | b'B', ..] => (&text[2..], 2),
        bytes if bytes.iter().any(|byte| matches!(byte, b'.' | b'e' | b'E')) => return text.parse().ok().map(Double),
        [b'0', ..] => (text, 8),
        _ => (text, 10),
    };
    let unsigned = digits.strip_suffix('U');
    let value = u64::from_str_radix(unsigned.unwrap_or(digits), radix).ok()?;
    Some(i64::try_from(value).ok().filter(|_| unsigned.is_none()).map_or(Unsigned(value), Signed))
}

type Evaluated = std::result::Result<Constant, &'static str>;

fn apply(operator: &str, left: Constant, right: Constant) -> Evaluated {
    match (left, right, left.integer().zip(right.integer())) {
        (Double(a), Double(b), _) => apply_to_floats(operator, a, b),
        (.., Some((a, b))) => {
            let is_shift = matches!(operator, "<<" | ">>");
            let unsigned = matches!(left, Unsigned(_)) || matches!(right, Unsigned(_)) && !is_shift;
            apply_to_integers(operator, a, b, unsigned)
        }
        _ => Err("the operands must both be integers or both be doubles"),
    }
}

fn apply_to_floats(operator: &str, a: f64, b: f64) -> Evaluated {
    Ok(Double(match operator {
        "+" => a + b,
        "-" => a - b,
        "*" => a * b,
        "/" => a / b,
        _ => return compare(operator, a.partial_cmp(&b)),
    }))
}

fn apply_to_integers(operator: &str, a: i64, b: i64, unsigned: bool) -> Evaluated {
    let (ua, ub) = (a as u64, b as u64);
    let value = match operator {
        "/" | "%" if b == 0 => return Err("division by zero"),
        "||" => return Ok(Signed((a != 0 || b != 0).into())),
        "&&" => return Ok(Signed((a != 0 && b != 0).into())),
        "%" => return Ok(Signed((ua % ub) as i64)),
        "|" => a | b,
        "^" => a ^ b,
        "&" => a & b,
        "+" => a.wrapping_add(b),
        "-" => a.wrapping_sub(b),
        "*" => a.wrapping_mul(b),
        "/" if unsigned => (ua / ub) as i64,
        "/" => a.wrapping_div(b),
        "<<" => a.wrapping_shl(b as u32),
        ">>" if unsigned => ua.wrapping_shr(b as u32) as i64,
        ">>" => a.wrapping_shr(b as u32),
        _ => return compare(operator, Some(if unsigned { ua.cmp(&ub) } else { a.cmp(&b) })),
    };
    Ok(if unsigned { Unsigned(value as u64) } else { Signed(value) })
}

fn compare(operator: &str, order: Option<Ordering>) -> Evaluated {
    let holds = match operator {
        "==" => order.is_some_and(Ordering::is_eq),
        "!=" => order.is_none_or(Ordering::is_ne),
        "<" => order.is_some_and(Ordering::is_lt),
        "<=" => order.is_some_and(Ordering::is_le),
        ">" => order.is_some_and(Ordering::is_gt),
        ">=" => order.is_some_and(Ordering::is_ge),
        _ => return Err("this operator needs integers"),
    };
    Ok(Signed(holds.into()))
}
