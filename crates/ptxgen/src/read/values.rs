//! Types, constants and operands.

use std::rc::Rc;

use super::tokens::{Reader, Token};
use crate::Result;
use crate::syntax::{Operand, Passing, Value};
use crate::types::{Layout, Leaf, Type};

const DEEPEST: u32 = 200;
const CONSTANTS: [&str; 8] = ["true", "false", "null", "undef", "poison", "zeroinitializer", "c", "splat"];
const EXPRESSIONS: &str = "getelementptr addrspacecast bitcast inttoptr ptrtoint ptrtoaddr trunc zext sext add sub mul \
    shl lshr ashr and or xor icmp select";

fn named_type(word: &str) -> Option<Type> {
    Some(Type::Leaf(match word {
        "void" | "opaque" | "metadata" | "token" => return Some(Type::Void),
        "half" => Leaf::Half,
        "bfloat" => Leaf::BFloat,
        "float" => Leaf::Float,
        "double" => Leaf::Double,
        "ptr" => Leaf::Pointer,
        _ => Leaf::Int(word.strip_prefix('i')?.parse().ok().filter(|&bits| bits > 0)?),
    }))
}

fn starts_value(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_digit() || first == '-')
        || CONSTANTS.contains(&word)
        || EXPRESSIONS.split(' ').any(|opcode| opcode == word)
}

/// A `float` is written as the `double` of the same value, which keeps the payload of a NaN in its upper bits.
fn narrowed(double: u64) -> u32 {
    match f64::from_bits(double) {
        value if value.is_nan() => (double >> 32) as u32 & 1 << 31 | 0x7F80_0000 | (double >> 29) as u32 & 0x7F_FFFF,
        value => (value as f32).to_bits(),
    }
}

fn number(word: &str, leaf: Leaf) -> Option<u128> {
    let hexadecimal = |digits| u64::from_str_radix(digits, 16).ok();
    let double = || word.strip_prefix("0x").map_or_else(|| word.parse().ok().map(f64::to_bits), hexadecimal);
    Some(match leaf {
        Leaf::Int(bits @ ..=128) => word.parse::<i128>().ok()? as u128 & u128::MAX >> (128 - bits),
        Leaf::Half => hexadecimal(word.strip_prefix("0xH")?)?.into(),
        Leaf::BFloat => hexadecimal(word.strip_prefix("0xR")?)?.into(),
        Leaf::Float => narrowed(double()?).into(),
        Leaf::Double => double()?.into(),
        Leaf::Int(_) | Leaf::Pointer => return None,
    })
}

impl<'a> Reader<'_, 'a> {
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= DEEPEST {
            return Err(format!("types or constants are nested more than {DEEPEST} deep"));
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    pub fn ty(&mut self) -> Result<Type> {
        let next = self.next;
        self.nested(|this| match next {
            Token::Word(word) if let Some(ty) = named_type(word) => {
                this.take();
                if this.eat_word("addrspace") {
                    this.skip_parentheses();
                }
                Ok(ty)
            }
            Token::Local(_) => this.module.named_type(this.local()?, this.depth),
            _ if this.eat('{') => Ok(Type::record(this.list('}', Self::ty)?, false)),
            _ if this.eat('[') => this.sequence(']').map(|(count, element)| Type::Array(count, Rc::new(element))),
            _ if !this.eat('<') => this.unexpected(),
            _ if this.eat('{') => {
                let fields = this.list('}', Self::ty)?;
                this.expect('>').map(|()| Type::record(fields, true))
            }
            _ => match this.sequence('>')? {
                (count @ 1..=1024, element) => Ok(Type::Vector(count, element.element()?)),
                _ => this.unexpected(),
            },
        })
    }

    fn sequence(&mut self, close: char) -> Result<(u64, Type)> {
        let count = self.number()?;
        self.eat_word("x");
        let element = self.ty()?;
        self.expect(close).map(|()| (count, element))
    }

    /// The keywords that stand before a type, and what they say of passing it.
    pub fn words(&mut self) -> Result<(Vec<&'a str>, Passing)> {
        self.attributes(|word| named_type(word).is_some())
    }

    fn attributes(&mut self, ends: impl Fn(&str) -> bool) -> Result<(Vec<&'a str>, Passing)> {
        let (mut words, mut passing) = (Vec::new(), Passing::default());
        while let Token::Word(word) = self.next
            && !ends(word)
        {
            self.take();
            match word {
                "align" => passing.align = self.number()?,
                "signext" => passing.is_signed = true,
                "byval" | "byref" => {
                    self.expect('(')?;
                    passing.by_value = Some(self.ty()?.layout());
                    self.expect(')')?;
                }
                _ => self.skip_parentheses(),
            }
            words.push(word);
        }
        if let Some(Layout { align, .. }) = &mut passing.by_value {
            *align = passing.align.max(*align);
        }
        Ok((words, passing))
    }

    /// A type, attributes and a value. A parameter of a declaration has no value.
    pub fn operand(&mut self) -> Result<Operand<'a>> {
        let is_metadata = self.next == Token::Word("metadata");
        let (ty, (_, passing)) = (self.ty()?, self.attributes(starts_value)?);
        while is_metadata && !matches!(self.next, Token::Mark(',' | ')') | Token::End) {
            self.take();
            self.skip_parentheses();
        }
        let value = if matches!(self.next, Token::Mark(',' | ')')) { Value::Undefined } else { self.value(&ty)? };
        Ok(Operand { ty, value, passing })
    }

    /// A value whose type was given before.
    pub fn operand_of(&mut self, ty: &Type) -> Result<Operand<'a>> {
        Ok(Operand { ty: ty.clone(), value: self.value(ty)?, passing: Passing::default() })
    }

    fn value(&mut self, ty: &Type) -> Result<Value<'a>> {
        self.nested(|this| {
            let value = match this.next {
                Token::Local(name) => Value::Local(name),
                Token::Global(name) => Value::Global(name),
                Token::Word("true") => Value::Bits(1),
                Token::Word("false") => Value::Bits(0),
                Token::Word("null" | "zeroinitializer") => Value::Zero,
                Token::Word("undef" | "poison") => Value::Undefined,
                Token::Word(word) if let Some(bits) = ty.element().ok().and_then(|leaf| number(word, leaf)) => {
                    Value::Bits(bits)
                }
                _ => return this.compound(ty),
            };
            this.take();
            Ok(value)
        })
    }

    fn compound(&mut self, ty: &Type) -> Result<Value<'a>> {
        let next = self.next;
        Ok(match next {
            _ if self.eat_word("c") => Value::Bytes(self.text()?.into()),
            Token::Word("splat") if let Type::Vector(count, _) = *ty => {
                self.take();
                self.expect('(')?;
                let parts = vec![self.operand()?; count as usize];
                self.expect(')').map(|()| Value::Parts(parts))?
            }
            Token::Word(word) if starts_value(word) => Value::Expression(Rc::new(self.expression(ty)?)),
            _ if self.eat('[') => Value::Parts(self.list(']', Self::operand)?),
            _ if self.eat('{') => Value::Parts(self.list('}', Self::operand)?),
            _ if !self.eat('<') => return self.unexpected(),
            _ if self.eat('{') => {
                let parts = self.list('}', Self::operand)?;
                self.expect('>').map(|()| Value::Parts(parts))?
            }
            _ => Value::Parts(self.list('>', Self::operand)?),
        })
    }
}
