//! Splits a statement into tokens.

use super::Module;
use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    /// A keyword or a number.
    Word(&'a str),
    Local(&'a str),
    Global(&'a str),
    Metadata(&'a str),
    Attributes(&'a str),
    /// With its escapes as they are written.
    Text(&'a str),
    Mark(char),
    End,
}

pub struct Reader<'m, 'a> {
    pub module: &'m Module<'a>,
    pub next: Token<'a>,
    /// How many types and constants enclose the one that is being read.
    pub depth: u32,
    rest: &'a str,
    whole: &'a str,
}

/// A quoted string or a run of the characters of names, and what follows it.
fn name(text: &str) -> (&str, &str) {
    match text.strip_prefix('"') {
        Some(text) => text.split_once('"').unwrap_or((text, "")),
        None => {
            let is_part = |byte: u8| byte.is_ascii_alphanumeric() || b"-+$._".contains(&byte);
            text.split_at(text.bytes().position(|byte| !is_part(byte)).unwrap_or(text.len()))
        }
    }
}

/// The bytes that a string stands for.
pub fn unescaped(text: &str) -> Vec<u8> {
    let (mut bytes, mut rest) = (Vec::with_capacity(text.len()), text);
    while let Some((before, after)) = rest.split_once('\\') {
        let code = after.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.extend(before.bytes().chain([code.unwrap_or(b'\\')]));
        rest = if code.is_some() { &after[2..] } else { after.strip_prefix('\\').unwrap_or(after) };
    }
    bytes.extend(rest.bytes());
    bytes
}

impl<'m, 'a> Reader<'m, 'a> {
    pub fn new(module: &'m Module<'a>, text: &'a str) -> Self {
        let mut reader = Self { module, next: Token::End, depth: 0, rest: text, whole: text };
        reader.take();
        reader
    }

    pub fn take(&mut self) -> Token<'a> {
        let text = self.rest.trim_ascii_start();
        let after_sigil = |make: fn(&'a str) -> Token<'a>| {
            let (name, rest) = name(&text[1..]);
            (make(name), rest)
        };
        let (token, rest) = match text.chars().next() {
            None | Some(';') => (Token::End, ""),
            Some('%') => after_sigil(Token::Local),
            Some('@') => after_sigil(Token::Global),
            Some('!') => after_sigil(Token::Metadata),
            Some('#') => after_sigil(Token::Attributes),
            Some(first) => match name(text) {
                (inside, rest) if first == '"' => (Token::Text(inside), rest),
                ("", _) => (Token::Mark(first), &text[first.len_utf8()..]),
                (word, rest) => (Token::Word(word), rest),
            },
        };
        self.rest = rest;
        std::mem::replace(&mut self.next, token)
    }

    pub fn eat(&mut self, mark: char) -> bool {
        (self.next == Token::Mark(mark)).then(|| self.take()).is_some()
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        (self.next == Token::Word(word)).then(|| self.take()).is_some()
    }

    pub fn expect(&mut self, mark: char) -> Result<()> {
        if self.eat(mark) { Ok(()) } else { self.unexpected() }
    }

    pub fn unexpected<T>(&self) -> Result<T> {
        let start = &self.whole[..self.whole.floor_char_boundary(200)];
        Err(format!("cuhip does not understand {:?} in this output of AMD's compiler: {}", self.next, start.trim()))
    }

    pub fn number(&mut self) -> Result<u64> {
        let Token::Word(word) = self.next else { return self.unexpected() };
        let number = word.parse().or_else(|_| self.unexpected())?;
        self.take();
        Ok(number)
    }

    pub fn local(&mut self) -> Result<&'a str> {
        let Token::Local(name) = self.next else { return self.unexpected() };
        self.take();
        Ok(name)
    }

    pub fn text(&mut self) -> Result<Vec<u8>> {
        let Token::Text(text) = self.next else { return self.unexpected() };
        self.take();
        Ok(unescaped(text))
    }

    /// Items between commas, and then `close`.
    pub fn list<T>(&mut self, close: char, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() {
                self.expect(',')?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Passes what is in parentheses, if that comes next.
    pub fn skip_parentheses(&mut self) {
        let mut depth = u32::from(self.eat('('));
        while depth > 0 {
            match self.take() {
                Token::Mark('(') => depth += 1,
                Token::Mark(')') => depth -= 1,
                Token::End => break,
                _ => {}
            }
        }
    }
}
